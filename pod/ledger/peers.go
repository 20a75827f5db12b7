package ledger

import (
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// History is this pod's own experience of a provider (outgoing) or a buyer (incoming).
type History struct {
	Succeeded   int
	Failed      int       // through the provider's fault
	FailedAt    time.Time // zero if a job has succeeded since
	Undelivered int       // paid for, with no result
	Rating      *float64  // our latest
}

// RatedBadly reports whether our latest rating was a poor one.
func (h History) RatedBadly() bool { return h.Rating != nil && *h.Rating < 0.5 }

// History returns the zero History for a stranger.
func (tx *Tx) History(direction job.Direction, pubKey string) (h History, err error) {
	err = tx.Get([]any{&h.Succeeded, &h.Failed, Millis{&h.FailedAt}, &h.Undelivered, &h.Rating},
		"SELECT succeeded, failed, failed_at, undelivered, rating FROM peers WHERE direction = ? AND pubkey = ?", direction, pubKey)
	return h, orZero(err)
}

// Exposure is what one provider has of ours right now.
type Exposure struct {
	Reserved protocol.Msat
	Overdue  int // payments and results that it is sitting on
}

// Exposure sums the open purchases from a provider.
func (tx *Tx) Exposure(provider string) (e Exposure, err error) {
	err = tx.Get([]any{&e.Reserved, &e.Overdue},
		`SELECT coalesce(sum(amount_msat + fee_limit_msat) FILTER (WHERE state = ?1), 0), count(*) FILTER (WHERE deadline < ?4)
		FROM jobs INDEXED BY jobs_open WHERE final = 0 AND state IN (?1, ?2) AND counterparty_pubkey = ?3`,
		job.Paying, job.Collecting, provider, tx.now.UnixMilli())
	return e, err
}

func (tx *Tx) noteOutcome(j *job.Job) error {
	switch {
	case j.Counterparty == "":
		return nil
	case j.State == job.Delivered || j.State == job.Earned:
		return tx.Exec(`INSERT INTO peers (direction, pubkey, succeeded) VALUES (?, ?, 1)
			ON CONFLICT DO UPDATE SET succeeded = succeeded + 1, failed_at = NULL`, j.Direction, j.Counterparty)
	case j.Direction == job.Outgoing && j.Cause.BlamesProvider():
		return tx.Exec(`INSERT INTO peers (direction, pubkey, failed, failed_at, undelivered) VALUES (?1, ?2, 1, ?3, ?4)
			ON CONFLICT DO UPDATE SET failed = failed + 1, failed_at = ?3, undelivered = undelivered + ?4`,
			j.Direction, j.Counterparty, tx.now.UnixMilli(), j.State == job.Undelivered)
	default:
		return nil
	}
}
