package schedule

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

const (
	maxAttempts  = 5
	firstBackoff = 30 * time.Second // doubled after each failure
	keptRuns     = 100              // of each schedule, in each ended state
	listedRuns   = 200
)

// RunState is where a run stands.
type RunState string

// A run is queued until the buyer has its job, and again between attempts.
const (
	Queued  RunState = "queued"
	Buying  RunState = "buying"
	Done    RunState = "done"
	Dead    RunState = "dead"    // given up, until the owner retries it
	Dropped RunState = "dropped" // by a pause
)

// Run is one time that a schedule came due.
type Run struct {
	ID       int64     `json:"id"`
	Schedule string    `json:"schedule"`
	State    RunState  `json:"state" enum:"queued,buying,done,dead,dropped"`
	Due      time.Time `json:"due"`
	Next     time.Time `json:"next_attempt,omitzero"`
	Attempts int       `json:"attempts" doc:"That have ended"`
	JobID    string    `json:"job_id,omitempty" doc:"Of the latest attempt"`
	Problem  string    `json:"problem,omitempty"`
	nonce    string
}

func (r *Run) fields() []any {
	return []any{&r.ID, &r.Schedule, &r.State, ledger.Millis{Time: &r.Due}, ledger.Millis{Time: &r.Next}, &r.Attempts, &r.nonce, &r.JobID, &r.Problem}
}

func runs(tx *ledger.Tx, clause string, args ...any) ([]Run, error) {
	list := []Run{}
	var run Run
	err := tx.Each(run.fields(), func() error { list = append(list, run); return nil },
		"SELECT id, schedule, state, due_at, next_at, attempts, nonce, job_id, problem FROM schedule_runs "+clause, args...)
	return list, err
}

func runByID(tx *ledger.Tx, id int64) (Run, error) {
	found, err := runs(tx, "WHERE id = ?", id)
	if err == nil && len(found) == 0 {
		err = ledger.ErrNotFound
	}
	if err != nil {
		return Run{}, fmt.Errorf("run %d: %w", id, err)
	}
	return found[0], nil
}

func (r *Run) save(tx *ledger.Tx) error {
	return errors.Join(
		tx.Exec("INSERT OR REPLACE INTO schedule_runs VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)", r.fields()...),
		tx.Exec(`DELETE FROM schedule_runs WHERE id IN
			(SELECT id FROM schedule_runs WHERE state = ? AND schedule = ? ORDER BY id DESC LIMIT -1 OFFSET ?)`, r.State, r.Schedule, keptRuns))
}

// Runs returns the latest runs, newest first. State Dead gives the dead-letter list, and the empty state all.
func (s *Scheduler) Runs(ctx context.Context, state RunState) ([]Run, error) {
	return ledger.Read(ctx, s.ledger, func(tx *ledger.Tx) ([]Run, error) {
		return runs(tx, "WHERE ? IN ('', state) ORDER BY id DESC LIMIT ?", state, listedRuns)
	})
}

// Retry queues a dead run again. If it had paid and got nothing, it pays again.
func (s *Scheduler) Retry(ctx context.Context, id int64) error {
	return s.update(ctx, func(tx *ledger.Tx) error {
		run, err := runByID(tx, id)
		if err != nil {
			return err
		}
		if run.State != Dead {
			return fmt.Errorf("%w: run %d is %s, and only a dead run can be retried", ErrInvalid, id, run.State)
		}
		run.State, run.Attempts, run.Next = Queued, 0, tx.Now()
		return errors.Join(run.save(tx), tx.Record(nil, "schedule_retried", map[string]any{"name": run.Schedule, "run": id}))
	})
}

// ended notes a job that is over. Only now is it safe to take a new key.
func (r *Run) ended(j job.Job, now time.Time) {
	r.nonce, r.JobID = rand.Text(), j.ID
	switch j.State {
	case job.Delivered:
		r.State, r.Attempts, r.Next, r.Problem = Done, r.Attempts+1, time.Time{}, ""
	case job.Undelivered:
		r.failed("paid, but "+j.Reason, false, now)
	default: // asking the gate or the owner again would be nagging
		r.failed(j.Reason, j.State != job.Refused && j.Cause != job.CauseGate, now)
	}
}

func (r *Run) failed(problem string, mayRetry bool, now time.Time) {
	r.State, r.Attempts, r.Next, r.Problem = Dead, r.Attempts+1, time.Time{}, problem
	if mayRetry && r.Attempts < maxAttempts {
		r.State, r.Next = Queued, now.Add(firstBackoff<<(r.Attempts-1))
	}
}
