package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

const maxHeaderValue = 255

// request is one call to a service.
type request struct {
	listing protocol.Address
	input   job.Payload
	binding l402.Request
	network string // the caller's, to tell floods apart

	buyer       string // empty unless the request is signed
	key         string
	paymentHash protocol.Hash // if the buyer holds the preimage
}

func (s *Seller) serveJob(w http.ResponseWriter, r *http.Request) {
	if err := s.answer(w, r); err != nil {
		s.refuse(w, r, err)
	}
}

func (s *Seller) answer(w http.ResponseWriter, r *http.Request) error {
	call, err := s.read(w, r)
	if err != nil {
		return err
	}
	if answered, err := s.redeem(w, r, call); answered || err != nil {
		return err
	}
	if err := s.authenticate(r, call); err != nil {
		return err
	}
	id, err := s.findOrCreate(r.Context(), call)
	if err != nil {
		return err
	}
	return s.replyWhen(w, r, id, func(j job.Job) bool { return j.State == job.Invoiced || hasOutcome(j) })
}

func (s *Seller) read(w http.ResponseWriter, r *http.Request) (*request, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, job.MaxInput))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"Content-Type", l402.HeaderIdempotencyKey} {
		if len(r.Header.Get(name)) > maxHeaderValue {
			return nil, l402.Refusal{Cause: job.CauseInvalidInput, Message: fmt.Sprintf("%s is longer than %d bytes", name, maxHeaderValue)}
		}
	}
	input := job.Payload{ContentType: r.Header.Get("Content-Type"), Body: body}
	return &request{
		listing: s.address(r.PathValue("service")),
		input:   input,
		binding: l402.Request{Method: r.Method, Path: r.URL.Path, BodyHash: input.Hash()},
		network: networkOf(r.RemoteAddr),
	}, nil
}

// networkOf treats an IPv6 /48 as one caller, since one caller usually has that many addresses.
func networkOf(remote string) string {
	address, _ := netip.ParseAddrPort(remote)
	ip := address.Addr().Unmap()
	prefix, _ := ip.Prefix(min(ip.BitLen(), 48))
	return prefix.String()
}

// redeem answers a request that carries a token for it. Any other request is left to get a fresh challenge:
// some clients attach their last token to everything, and never recover from a refusal.
func (s *Seller) redeem(w http.ResponseWriter, r *http.Request, call *request) (answered bool, err error) {
	var id string
	token, err := l402.ParseToken(r.Header)
	if err == nil {
		id, err = s.options.Mint.Redeem(token, call.binding)
	}
	if errors.Is(err, l402.ErrNoToken) || errors.Is(err, l402.ErrOtherRequest) {
		return false, nil
	} else if err != nil {
		return false, l402.Refusal{Cause: job.CauseUnauthorized, Message: err.Error()}
	}
	select {
	case s.roster.revelation(id) <- token.Preimage:
	default:
	}
	err = s.replyWhen(w, r, id, func(j job.Job) bool {
		// Only a settlement can have shown the buyer our own preimage, whatever the ledger knows so far.
		return hasOutcome(j) || j.State == job.Settling && j.Proof.IsZero()
	})
	if errors.Is(err, errResultGone) || errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// authenticate learns who signed the request, if anyone did, and whether they may buy.
func (s *Seller) authenticate(r *http.Request, call *request) error {
	headers := r.Header.Values("Authorization")
	if signed := slices.IndexFunc(headers, protocol.IsHTTPAuth); signed >= 0 {
		covered := protocol.HTTPRequest{Method: r.Method, URL: l402.JobURL(s.options.PublicURL, call.listing.Service), Body: call.input.Body}
		event, err := protocol.VerifyHTTPAuth(headers[signed], covered, s.ledger.Now())
		if err != nil {
			return l402.Refusal{Cause: job.CauseUnauthorized, Message: err.Error()}
		}
		key := r.Header.Get(l402.HeaderIdempotencyKey)
		if signedKey := event.Tags.Find(l402.TagIdempotencyKey); signedKey != nil && signedKey[1] != key {
			return l402.Refusal{Cause: job.CauseUnauthorized, Message: "the signature is for another " + l402.HeaderIdempotencyKey}
		}
		// Without a key, the signature stands in for one, so a replay is no new job.
		call.buyer, call.key = event.PubKey, cmp.Or(key, event.ID)
	}
	if !s.options.Allows(call.buyer) {
		return l402.Refusal{Cause: job.CauseForbidden, Message: "this provider sells only to buyers it knows"}
	}
	// A seller that has not turned the flow on answers in the default one, which costs the buyer nothing.
	if offered := r.Header.Get(l402.HeaderPaymentHash); offered != "" && s.options.BuyerPreimage {
		var err error
		if call.paymentHash, err = protocol.ParseHash(offered); err != nil {
			return l402.Refusal{Cause: job.CauseInvalidInput, Message: l402.HeaderPaymentHash + ": " + err.Error()}
		}
	}
	return nil
}

// findOrCreate returns the job that a request is about. Unsigned requests are
// always new jobs: nothing shows that two of them come from one buyer.
func (s *Seller) findOrCreate(ctx context.Context, call *request) (id string, err error) {
	if call.buyer == "" {
		id = job.ID("", protocol.NewPreimage().Hex())
		_, err = s.create(ctx, id, call)
		return id, err
	}
	id = job.ID(call.buyer, call.key)
	found, err, _ := s.creating.Do(id, func() (any, error) {
		ctx := context.WithoutCancel(ctx) // a retry may be sharing this call
		existing, err := s.ledger.Job(ctx, id)
		if errors.Is(err, ledger.ErrNotFound) {
			return s.create(ctx, id, call)
		}
		return existing, err
	})
	if err != nil {
		return "", err
	}
	if j := found.(job.Job); j.Direction != job.Incoming || j.Target != call.listing.String() || j.InputHash != call.binding.BodyHash {
		return "", l402.Refusal{Cause: job.CauseConflict, Message: "this Idempotency-Key was used for another request"}
	}
	return id, nil
}
