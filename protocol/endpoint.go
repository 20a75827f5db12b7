package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

const maxNonceLength = 64

// Endpoint says where a provider takes jobs. It is only ever sent inside a gift wrap.
type Endpoint struct {
	URL       string // jobs go to URL/v1/jobs/<service>
	Pin       string // KeyPin of the TLS key; empty if the certificate is validated as usual
	ExpiresAt time.Time
}

// KeyPin is the SHA-256 of a certificate's public key (its SubjectPublicKeyInfo), in hex.
func KeyPin(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// CheckEndpointURL refuses an address to which a job could not be sent in private.
func CheckEndpointURL(address string) error {
	// The errors leave the address out: it must not reach an agent.
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("the address is not an https:// URL")
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.ForceQuery || parsed.Fragment != "" {
		return errors.New("the address has a user name, a query or a fragment")
	}
	return nil
}

// EndpointRequest asks a provider for its endpoint.
type EndpointRequest struct {
	Nonce string
}

// NewEndpointRequest returns a request with a fresh nonce.
func NewEndpointRequest() EndpointRequest { return EndpointRequest{Nonce: rand.Text()} }

// Event builds the kind 21991 event, for Wrap.
func (r EndpointRequest) Event(now time.Time) *nostr.Event {
	return &nostr.Event{Kind: KindEndpointRequest, CreatedAt: timestamp(now), Tags: nostr.Tags{{"nonce", r.Nonce}}}
}

// ParseEndpointRequest reads an event that Unwrap returned.
func ParseEndpointRequest(rumor *nostr.Event) (EndpointRequest, error) {
	if err := wantKind(rumor, KindEndpointRequest); err != nil {
		return EndpointRequest{}, err
	}
	tags := &tagReader{tags: rumor.Tags}
	request := EndpointRequest{Nonce: tags.text("nonce")}
	if len(request.Nonce) > maxNonceLength {
		tags.fail("the nonce is longer than %d bytes", maxNonceLength)
	}
	return request, tags.err
}

// EndpointReply answers the request with the same nonce.
type EndpointReply struct {
	Endpoint
	Nonce string
}

// Event builds the kind 21992 event, for Wrap.
func (r EndpointReply) Event(now time.Time) *nostr.Event {
	tags := nostr.Tags{{"nonce", r.Nonce}, {"public_url", r.URL}, {"expires_at", strconv.FormatInt(r.ExpiresAt.Unix(), 10)}}
	if r.Pin != "" {
		tags = append(tags, nostr.Tag{"pin", r.Pin})
	}
	return &nostr.Event{Kind: KindEndpointReply, CreatedAt: timestamp(now), Tags: tags}
}

// ParseEndpointReply reads an event that Unwrap returned.
func ParseEndpointReply(rumor *nostr.Event) (EndpointReply, error) {
	if err := wantKind(rumor, KindEndpointReply); err != nil {
		return EndpointReply{}, err
	}
	tags := &tagReader{tags: rumor.Tags}
	reply := EndpointReply{Nonce: tags.text("nonce")}
	reply.URL = readTag(tags, "public_url", func(address string) (string, error) { return address, CheckEndpointURL(address) })
	reply.ExpiresAt = time.Unix(tags.number("expires_at", 0, math.MaxUint32), 0)
	if _, pinned := tags.optional("pin"); pinned {
		reply.Pin = readTag(tags, "pin", ParseHash).String()
	}
	return reply, tags.err
}
