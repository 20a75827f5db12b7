package client

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrClosed is returned once Close has been called.
	ErrClosed = errors.New("the relay client is closed")
	// ErrNoAnswer means that a pool went on without waiting any longer for a relay.
	ErrNoAnswer = errors.New("no answer in time")
	// ErrIncomplete means that a download left events out, because more share
	// one second than fit in the relay's page and it offers no way to list them.
	ErrIncomplete = errors.New("the relay holds more events from one second than it will send")
	// ErrFlooded means that the answer to one request passed 16 MiB.
	ErrFlooded = errors.New("the relay sent more than can be held")
)

// Refusal is a relay's "no" to an event or a request.
type Refusal struct {
	// Reason is the relay's own text, cut to a bounded length.
	Reason string
}

const maxReasonLength = 300

func newRefusal(reason string) *Refusal {
	return &Refusal{Reason: strings.ToValidUTF8(reason[:min(len(reason), maxReasonLength)], "")}
}

func (r *Refusal) Error() string { return fmt.Sprintf("refused: %q", r.Reason) }

// prefix is the reason's machine-readable start. strfry puts a word of its own before that.
func (r *Refusal) prefix() string {
	prefix, _, _ := strings.Cut(strings.TrimPrefix(r.Reason, "ERROR: "), ":")
	return prefix
}

// IsFinal reports whether err is a refusal that asking again will not change.
func IsFinal(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return false
	}
	switch refusal.prefix() {
	case "rate-limited", "error", "auth-required", "Write error": // the last is strfry's
		return false
	}
	return true
}

func refusedAs(err error, prefix string) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.prefix() == prefix
}
