package ledger

import (
	"math"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Totals sums settled jobs.
type Totals struct {
	Jobs   int64
	Amount protocol.Msat
	Fees   protocol.Msat
}

// Settled sums the jobs settled from since up to, but not at, until. A zero time
// sets no bound. It takes the same time however long the ledger is.
func (tx *Tx) Settled(direction job.Direction, since, until time.Time) (Totals, error) {
	end := int64(math.MaxInt64)
	if !until.IsZero() {
		end = until.UnixMilli()
	}
	last, _, err := tx.totalsBefore(direction, end)
	if err != nil || since.IsZero() {
		return last, err
	}
	first, _, err := tx.totalsBefore(direction, since.UnixMilli())
	return Totals{last.Jobs - first.Jobs, last.Amount - first.Amount, last.Fees - first.Fees}, err
}

// Reserved sums price and fee limit over the payments in flight.
func (tx *Tx) Reserved() (reserved protocol.Msat, err error) {
	err = tx.Get([]any{&reserved},
		"SELECT coalesce(sum(amount_msat + fee_limit_msat), 0) FROM jobs WHERE final = 0 AND state = ?", job.Paying)
	return reserved, err
}

// Committed is all that purchases have cost since a time, fees included, plus
// all that is reserved. A payment in flight counts in every period until it ends.
func (tx *Tx) Committed(since time.Time) (protocol.Msat, error) {
	settled, err := tx.Settled(job.Outgoing, since, time.Time{})
	if err != nil {
		return 0, err
	}
	reserved, err := tx.Reserved()
	return settled.Amount + settled.Fees + reserved, err
}

func (tx *Tx) totalsBefore(direction job.Direction, end int64) (totals Totals, at int64, err error) {
	err = tx.Get([]any{&at, &totals.Jobs, &totals.Amount, &totals.Fees},
		"SELECT at, jobs, amount_msat, fee_msat FROM totals WHERE direction = ? AND at < ? ORDER BY at DESC LIMIT 1", direction, end)
	return totals, at, orZero(err)
}

func (tx *Tx) addToTotals(j *job.Job) error {
	last, at, err := tx.totalsBefore(j.Direction, math.MaxInt64)
	if err != nil {
		return err
	}
	// If the clock was set back, the payment counts as late as the one before it.
	return tx.Exec("INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?, ?)",
		j.Direction, max(at, tx.now.UnixMilli()), last.Jobs+1, last.Amount+j.Amount, last.Fees+j.Fee)
}
