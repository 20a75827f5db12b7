// Package job defines a paid job and the one table of moves that both its
// buyer and its seller follow. It does no I/O.
package job

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/souk-market/souk/protocol"
)

// Limits on every job.
const (
	MaxInput   = 1 << 20
	MaxResult  = 4 << 20
	MaxTimeout = 6 * time.Hour
)

// Direction says which way the money goes.
type Direction string

// A purchase is outgoing and a sale incoming.
const (
	Outgoing Direction = "outgoing"
	Incoming Direction = "incoming"
)

// Job is one pod's record of one purchase or sale. It holds secrets: show a View instead.
type Job struct {
	Seq          int64 // its place in the ledger
	ID           string
	Direction    Direction
	State        State
	Counterparty string // public key; empty for a stock client or a plain URL
	Target       string // the listing's address, or the URL

	Amount   protocol.Msat
	FeeLimit protocol.Msat
	Fee      protocol.Msat
	Timeout  time.Duration // for the work, once the payment is held

	RequestKey string        // the Idempotency-Key that a purchase sends
	InputHash  protocol.Hash // of the request's body
	Intent     string        // what the gate decided on, as JSON

	Invoice     string
	PaymentHash protocol.Hash
	Preimage    protocol.Preimage // of PaymentHash, once known
	Proof       protocol.Preimage // of the quote's proof_hash, when the buyer holds Preimage
	Macaroon    string            // in base64
	MacaroonID  string
	Quote       string // signed, as JSON

	Cause  Cause  // why it did not succeed
	Reason string // the cause or the wait in our own words; safe to show an agent
	Remark string // what the provider said of it; a stranger's text

	CreatedAt time.Time
	UpdatedAt time.Time
	SettledAt time.Time
	Deadline  time.Time // for the present state
}

// Payload is a job's input or result.
type Payload struct {
	ContentType string
	Body        []byte
}

// Hash identifies the body.
func (p Payload) Hash() protocol.Hash { return sha256.Sum256(p.Body) }

// ID names a job alike in both ledgers. Since it covers the buyer's key, no
// buyer can reach or block another's job by guessing an Idempotency-Key.
func ID(buyer, idempotencyKey string) string {
	sum := sha256.Sum256([]byte(buyer + ":" + idempotencyKey))
	return hex.EncodeToString(sum[:16])
}

// AsStored returns the job as the ledger would. Its times lose Go's monotonic clock, which stands still while a laptop sleeps.
func (j *Job) AsStored() Job {
	stored := *j
	for _, t := range []*time.Time{&stored.CreatedAt, &stored.UpdatedAt, &stored.SettledAt, &stored.Deadline} {
		*t = t.Truncate(time.Millisecond).UTC()
	}
	return stored
}

// IsOverdue reports whether a provider is sitting on a payment or on a paid result.
func (j *Job) IsOverdue(now time.Time) bool {
	return (j.State == Paying || j.State == Collecting) && now.After(j.Deadline)
}

// Explain records why the job is not going to succeed, and returns the event that says so.
func (j *Job) Explain(event Event, cause Cause, reason string) Event {
	j.Cause, j.Reason = cause, reason
	return event
}

// Cause is a short code for why a job did not succeed. Sellers send these in their refusals.
type Cause string

// Causes that a seller reports.
const (
	CauseUnknownService Cause = "unknown_service"
	CauseInvalidInput   Cause = "invalid_input"
	CauseUnauthorized   Cause = "unauthorized"
	CauseForbidden      Cause = "forbidden"
	CauseConflict       Cause = "conflict"
	CauseBusy           Cause = "busy"
	CauseUnavailable    Cause = "unavailable"
	CauseUnpaid         Cause = "unpaid"
	CauseWorkFailed     Cause = "work_failed"
	CauseDeadline       Cause = "deadline"
	CauseInterrupted    Cause = "interrupted"
	CauseResultGone     Cause = "result_gone"
)

// Causes that a buyer finds for itself.
const (
	CauseGate        Cause = "gate"
	CauseUnreachable Cause = "unreachable"
	CauseBadQuote    Cause = "bad_quote"
	CauseNoPayment   Cause = "no_payment"
	CauseNoResult    Cause = "no_result"
)

// BlamesProvider reports whether a purchase that ended so speaks against its provider.
func (c Cause) BlamesProvider() bool {
	switch c {
	case CauseWorkFailed, CauseDeadline, CauseInterrupted, CauseUnreachable, CauseBadQuote, CauseNoResult:
		return true
	default:
		return false
	}
}
