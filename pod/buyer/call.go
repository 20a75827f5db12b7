package buyer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

const (
	// callTimeout leaves time for the largest result on a slow link.
	callTimeout = 2 * time.Minute
	maxRemark   = 500
)

var errTooLarge = fmt.Errorf("the provider's reply is larger than %d MiB", job.MaxResult>>20)

// reply is a provider's whole answer.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) payload() job.Payload {
	return job.Payload{ContentType: fmt.Sprintf("%.255s", r.header.Get("Content-Type")), Body: r.body}
}

// refusal is empty unless a pod wrote the reply; a proxy in front of one may have.
func (r reply) refusal() (refusal l402.Refusal) {
	_ = json.Unmarshal(r.body, &refusal)
	return refusal
}

// unreachable is a failed call, told in words that name no address.
type unreachable struct {
	cause  job.Cause
	reason string
	// lasting means that trying again now would not help.
	lasting bool
}

func (u unreachable) Error() string { return u.reason }

// call sends a job's request: with the token if there is one, and signed otherwise.
func (b *Buyer) call(ctx context.Context, j *job.Job, token *l402.Token) (reply, error) {
	input, err := b.ledger.Payload(ctx, j, ledger.Input)
	if err != nil {
		return reply{}, err
	}
	calling, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := b.exchange(calling, j, input, token)
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return answer, errors.Join(err, ctx.Err())
	}
	if j.Counterparty != "" {
		b.market.Forget(j.Counterparty)
	}
	return reply{}, describe(err)
}

func (b *Buyer) exchange(ctx context.Context, j *job.Job, input job.Payload, token *l402.Token) (reply, error) {
	transport, method, address := b.options.Web, http.MethodPost, j.Target
	if j.Counterparty != "" {
		endpoint, err := b.market.Resolve(ctx, j.Counterparty)
		if err != nil {
			return reply{}, err
		}
		transport, address = b.options.Providers(endpoint), l402.JobURL(endpoint.URL, serviceOf(j))
	} else if len(input.Body) == 0 {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(input.Body))
	if err != nil {
		return reply{}, err
	}
	if input.ContentType != "" {
		request.Header.Set("Content-Type", input.ContentType)
	}
	if err := b.authorize(request, j, input, token); err != nil {
		return reply{}, err
	}
	response, err := transport.RoundTrip(request) // unlike a Client, it follows no redirect
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, job.MaxResult+1))
	if len(body) > job.MaxResult {
		return reply{}, errTooLarge
	}
	return reply{response.StatusCode, response.Header, body}, err
}

func serviceOf(j *job.Job) string {
	return strings.TrimPrefix(j.Target, protocol.Address{Provider: j.Counterparty}.String())
}

func (b *Buyer) authorize(request *http.Request, j *job.Job, input job.Payload, token *l402.Token) error {
	if token != nil {
		request.Header.Set("Authorization", token.Header())
	}
	if j.Counterparty == "" {
		return nil // an ordinary L402 service has no use for our identity
	}
	request.Header.Set(l402.HeaderIdempotencyKey, j.RequestKey)
	if token != nil {
		return nil
	}
	if !j.Preimage.IsZero() {
		request.Header.Set(l402.HeaderPaymentHash, j.Preimage.Hash().String())
	}
	covered := protocol.HTTPRequest{Method: request.Method, URL: request.URL.String(), Body: input.Body}
	signature, err := protocol.SignHTTPAuth(covered, b.options.SecretKey, b.ledger.Now(), nostr.Tag{l402.TagIdempotencyKey, j.RequestKey})
	request.Header.Set("Authorization", signature)
	return err
}

// describe replaces a network error, whose text would give the endpoint away.
func describe(err error) unreachable {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, errWrongKey):
		return unreachable{job.CauseUnreachable, errWrongKey.Error(), false}
	case errors.Is(err, sdk.ErrNoReply):
		return unreachable{job.CauseUnreachable, sdk.ErrNoReply.Error(), true}
	case errors.Is(err, errTooLarge):
		return unreachable{job.CauseNoResult, errTooLarge.Error(), true}
	case errors.Is(err, sdk.ErrNoRelay):
		return unreachable{job.CauseUnavailable, "none of this pod's relays answered", false}
	case errors.Is(err, netguard.ErrForbidden):
		return unreachable{job.CauseUnreachable, "the provider's address is a private one, or an onion one, and the owner has not allowed those", true}
	case badCertificate:
		return unreachable{job.CauseUnreachable, "the provider's TLS certificate is not valid", false}
	case errors.Is(err, context.DeadlineExceeded):
		return unreachable{job.CauseUnreachable, "the provider did not answer in time", true}
	default:
		return unreachable{job.CauseUnreachable, "the connection to the provider failed", false}
	}
}
