package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// HTTPAuthWindow is how far a NIP-98 signature's date may be from the server's clock.
const HTTPAuthWindow = time.Minute

// HTTPRequest is what a NIP-98 signature covers.
type HTTPRequest struct {
	Method string
	URL    string
	Body   []byte
}

func (r HTTPRequest) payload() string { return Hash(sha256.Sum256(r.Body)).String() }

// SignHTTPAuth returns the value of a NIP-98 Authorization header.
func SignHTTPAuth(request HTTPRequest, secretKey string, now time.Time, extra ...nostr.Tag) (string, error) {
	// The nonce keeps two equal requests in one second from looking like a replay.
	tags := nostr.Tags{{"u", request.URL}, {"method", request.Method}, {"nonce", rand.Text()}}
	if len(request.Body) > 0 {
		tags = append(tags, nostr.Tag{"payload", request.payload()})
	}
	event := &nostr.Event{Kind: KindHTTPAuth, CreatedAt: timestamp(now), Tags: append(tags, extra...)}
	if err := Sign(event, secretKey); err != nil {
		return "", err
	}
	return "Nostr " + base64.StdEncoding.EncodeToString([]byte(event.String())), nil
}

// IsHTTPAuth reports whether an Authorization header uses NIP-98's scheme.
func IsHTTPAuth(header string) bool {
	scheme, _, _ := strings.Cut(header, " ")
	return strings.EqualFold(scheme, "Nostr")
}

// VerifyHTTPAuth checks a NIP-98 Authorization header and returns its event.
// A caller that must refuse replays remembers the event's id for twice HTTPAuthWindow.
func VerifyHTTPAuth(header string, request HTTPRequest, now time.Time) (*nostr.Event, error) {
	_, encoded, _ := strings.Cut(header, " ")
	decoded, notBase64 := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	event, notEvent := DecodeEvent(decoded)
	if !IsHTTPAuth(header) || notBase64 != nil || notEvent != nil {
		return nil, errors.New(`the Authorization header is not "Nostr" and an event in base64`)
	}
	if err := wantKind(event, KindHTTPAuth); err != nil {
		return nil, err
	}
	tags := &tagReader{tags: event.Tags}
	address, method := tags.text("u"), tags.text("method")
	payload, hasPayload := tags.optional("payload")
	switch {
	case tags.err != nil:
		return nil, tags.err
	case now.Sub(event.CreatedAt.Time()).Abs() > HTTPAuthWindow:
		return nil, fmt.Errorf("the signature's date is more than %v from the server's clock", HTTPAuthWindow)
	case strings.TrimSuffix(address, "/") != strings.TrimSuffix(request.URL, "/"):
		return nil, errors.New("the signature is for another URL")
	case !strings.EqualFold(method, request.Method):
		return nil, errors.New("the signature is for another method")
	case (hasPayload || len(request.Body) > 0) && !strings.EqualFold(payload, request.payload()):
		return nil, errors.New("the signature is for another body")
	}
	if err := CheckEvent(event); err != nil {
		return nil, err
	}
	return event, nil
}
