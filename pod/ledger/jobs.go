package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// ErrStale says that the job has moved since the caller read it.
var ErrStale = errors.New("the job has moved on")

const (
	fixedColumns    = "job_id, direction, counterparty_pubkey, target, request_key, input_hash, intent, created_at"
	changingColumns = "state, amount_msat, fee_limit_msat, fee_msat, timeout_ns, invoice, preimage, proof, " +
		"macaroon, macaroon_id, quote, cause, reason, remark, updated_at, settled_at, deadline"
	selectJobs = "SELECT seq, invoice_payment_hash, " + fixedColumns + ", " + changingColumns + " FROM jobs "
)

var (
	insertJob = "INSERT INTO jobs (" + fixedColumns + ", " + changingColumns + ", final, invoice_payment_hash, status) VALUES (" +
		placeholders(fixedColumns) + ", " + placeholders(changingColumns) + ", ?, ?, ?)"
	updateJob = "UPDATE jobs SET (" + changingColumns + ", final, invoice_payment_hash, status) = (" +
		placeholders(changingColumns) + ", ?, ?, ?) WHERE seq = ? AND state = ?"
	// SQLite rewrites the indexes on every column that is set, changed or not, and most moves change neither of these.
	updateUnindexed = "UPDATE jobs SET (" + changingColumns + ", final) = (" +
		placeholders(changingColumns) + ", ?) WHERE invoice_payment_hash IS ? AND status = ? AND seq = ? AND state = ?"
)

func placeholders(columns string) string {
	return "?" + strings.Repeat(", ?", strings.Count(columns, ","))
}

func fixedFields(j *job.Job) []any {
	return []any{
		&j.ID, &j.Direction, &j.Counterparty, &j.Target, &j.RequestKey,
		hex32{(*[32]byte)(&j.InputHash)}, &j.Intent, Millis{&j.CreatedAt},
	}
}

func changingFields(j *job.Job) []any {
	return []any{
		&j.State, &j.Amount, &j.FeeLimit, &j.Fee, &j.Timeout, &j.Invoice,
		hex32{(*[32]byte)(&j.Preimage)}, hex32{(*[32]byte)(&j.Proof)},
		&j.Macaroon, &j.MacaroonID, &j.Quote, &j.Cause, &j.Reason, &j.Remark,
		Millis{&j.UpdatedAt}, Millis{&j.SettledAt}, Millis{&j.Deadline},
	}
}

func allFields(j *job.Job) []any {
	return slices.Concat([]any{&j.Seq, hex32{(*[32]byte)(&j.PaymentHash)}}, fixedFields(j), changingFields(j))
}

// Job returns a job by its id, or ErrNotFound.
func (tx *Tx) Job(id string) (j job.Job, err error) {
	if err = tx.Get(allFields(&j), selectJobs+"WHERE job_id = ?", id); err != nil {
		return job.Job{}, fmt.Errorf("job %.64q: %w", id, err)
	}
	return j, nil
}

// HasPaymentHash reports whether any job, bought or sold, has used the hash.
func (tx *Tx) HasPaymentHash(hash protocol.Hash) (used bool, err error) {
	err = tx.Get([]any{&used}, "SELECT EXISTS (SELECT 1 FROM jobs WHERE invoice_payment_hash = ?)", hash.String())
	return used, err
}

// OpenJobs returns the jobs that have not ended, oldest first.
func (tx *Tx) OpenJobs(direction job.Direction) ([]job.Job, error) {
	return tx.jobs(selectJobs+"INDEXED BY jobs_open WHERE final = 0 AND direction = ? ORDER BY seq", direction)
}

// Waiting returns the purchases that the gate is holding back, oldest first.
func (tx *Tx) Waiting() ([]job.Job, error) {
	return tx.jobs(selectJobs+"INDEXED BY jobs_open WHERE final = 0 AND state IN (?, ?) ORDER BY seq", job.Delayed, job.Asking)
}

func (tx *Tx) jobs(query string, args ...any) (jobs []job.Job, err error) {
	var j job.Job
	err = tx.Each(allFields(&j), func() error { jobs = append(jobs, j); return nil }, query, args...)
	return jobs, err
}

// Move saves j as the event leaves it and records the event. It returns
// ErrStale if the saved job is no longer in j's state. If the Update fails,
// j is ahead of the ledger, so work on a copy.
func (tx *Tx) Move(j *job.Job, event job.Event) error {
	from := j.State
	to, err := from.After(event)
	if err != nil {
		return err
	}
	settles := to.Status() == job.StatusSettled && from.Status() != job.StatusSettled
	j.State, j.UpdatedAt = to, tx.now
	if settles {
		j.SettledAt = tx.now
	}
	if err := tx.save(j, from); err != nil {
		return err
	}
	if settles {
		if err := tx.addToTotals(j); err != nil {
			return err
		}
	}
	if to.IsFinal() {
		if err := errors.Join(tx.dropUnneededPayloads(j), tx.noteOutcome(j)); err != nil {
			return err
		}
	}
	tx.moved = append(tx.moved, *j)
	return tx.Record(j, string(event), summarize(j))
}

func (tx *Tx) save(j *job.Job, from job.State) error {
	changes := append(changingFields(j), j.State.IsFinal(), hex32{(*[32]byte)(&j.PaymentHash)}, j.State.Status())
	if from == job.New {
		j.CreatedAt = tx.now
		result, err := tx.exec(insertJob, slices.Concat(fixedFields(j), changes)...)
		if err == nil {
			j.Seq, err = result.LastInsertId()
		}
		return err
	}
	updates := []string{updateUnindexed, updateJob}
	if j.State.Status() != from.Status() {
		updates = updates[1:]
	}
	for _, update := range updates {
		result, err := tx.exec(update, append(changes, j.Seq, from)...)
		if err != nil {
			return err
		}
		if changed, _ := result.RowsAffected(); changed > 0 {
			return nil
		}
	}
	return ErrStale
}
