package schedule

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
)

const (
	maxNap     = 10 * time.Second // timers know nothing of sleep, a new date, or what another process changed
	afterError = 5 * time.Second
	// A date further ahead than its timetable by this much was set by a clock that was wrong.
	wrongDate = 24 * time.Hour
)

// Run buys what comes due until ctx ends. One process runs it at a time.
func (s *Scheduler) Run(ctx context.Context, buy Buy) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	var active sync.Map
	for ctx.Err() == nil {
		ready, nap, err := s.poll(ctx)
		if err != nil {
			s.complain(ctx, err)
		}
		for _, id := range ready {
			if _, busy := active.LoadOrStore(id, true); !busy {
				attempts.Go(func() {
					if err := s.attempt(ctx, id, buy); err != nil && !errors.Is(err, ledger.ErrNotFound) {
						s.complain(ctx, err)
					}
					active.Delete(id)
					s.wake.Ring()
				})
			}
		}
		s.wake.Wait(ctx, nap)
	}
}

func (s *Scheduler) complain(ctx context.Context, err error) {
	if ctx.Err() == nil {
		s.log.Error("schedules are held up", "error", err)
	}
	bell.Sleep(ctx, afterError)
}

// poll queues what has come due, and returns the runs to work on and how long nothing else will happen.
func (s *Scheduler) poll(ctx context.Context) (ready []int64, nap time.Duration, err error) {
	nap = maxNap
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		const isOpen = "WHERE state IN ('queued', 'buying')"
		open, err := runs(tx, isOpen)
		schedules, listErr := statuses(tx, "")
		if err := errors.Join(err, listErr); err != nil {
			return err
		}
		for _, status := range slices.DeleteFunc(schedules, func(status Status) bool { return status.Paused }) {
			busy := slices.ContainsFunc(open, func(run Run) bool { return run.Schedule == status.Name })
			next, err := advance(tx, status, busy)
			if err != nil {
				return err
			}
			nap = min(nap, next.Sub(tx.Now()))
		}
		if open, err = runs(tx, isOpen); err != nil {
			return err
		}
		for _, run := range open {
			if wait := run.wait(tx.Now()); wait > 0 {
				nap = min(nap, wait)
			} else {
				ready = append(ready, run.ID)
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	return ready, nap, nil
}

func (r *Run) wait(now time.Time) time.Duration {
	if wait := r.Next.Sub(now); wait < wrongDate {
		return wait
	}
	return 0
}

// advance returns when the schedule is next due.
func advance(tx *ledger.Tx, status Status, busy bool) (time.Time, error) {
	next, err := status.nextAfter(tx.Now())
	if err != nil { // such as a time zone that is gone: the others go on
		run := Run{Schedule: status.Name, State: Dead, Due: status.Next, Problem: "paused: " + err.Error(), nonce: rand.Text()}
		return tx.Now().Add(maxNap), errors.Join(run.save(tx), setNext(tx, status.Name, time.Time{}))
	}
	due := !status.Next.After(tx.Now())
	if !due && status.Next.Sub(next) < wrongDate {
		return status.Next, nil
	}
	if due && !busy {
		run := Run{Schedule: status.Name, State: Queued, Due: status.Next, Next: tx.Now(), nonce: rand.Text()}
		if err := run.save(tx); err != nil {
			return next, err
		}
	}
	return next, setNext(tx, status.Name, next)
}

// attempt takes a run as far as its present job goes. It can be repeated from any point.
func (s *Scheduler) attempt(ctx context.Context, id int64, buy Buy) error {
	var run Run
	var order Order
	err := s.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if run, err = runByID(tx, id); err == nil {
			order, err = orderFor(tx, run)
		}
		return err
	})
	if err != nil {
		return err
	}
	if run.State == Queued && run.wait(s.ledger.Now()) <= 0 {
		j, err := buy(ctx, order)
		if err != nil {
			return s.note(ctx, id, func(r *Run, now time.Time) { r.failed(err.Error(), true, now) })
		}
		run.State, run.JobID = Buying, j.ID
		if err := s.note(ctx, id, func(r *Run, _ time.Time) { r.State, r.JobID, r.Next = Buying, j.ID, time.Time{} }); err != nil {
			return err
		}
	}
	if run.State != Buying {
		return nil
	}
	j, err := s.ledger.Await(ctx, run.JobID, func(j job.Job) bool { return j.State.IsFinal() })
	if err != nil {
		return err
	}
	return s.note(ctx, id, func(r *Run, now time.Time) { r.ended(j, now) })
}

func orderFor(tx *ledger.Tx, run Run) (Order, error) {
	status, err := find(tx, run.Schedule)
	if err != nil {
		return Order{}, err
	}
	order := Order{
		Key: "schedule-" + run.nonce, Origin: rules.BySchedule + ":" + status.Name,
		Address: status.Address, MaxPrice: status.MaxPrice.Msat, Input: job.Payload{ContentType: status.ContentType},
	}
	err = tx.Get([]any{&order.Input.Body}, "SELECT input FROM schedules WHERE name = ?", status.Name)
	return order, err
}

// note changes a run. One whose schedule was paused meanwhile is not queued again.
func (s *Scheduler) note(ctx context.Context, id int64, change func(*Run, time.Time)) error {
	return s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		run, err := runByID(tx, id)
		if err != nil {
			return err
		}
		status, err := find(tx, run.Schedule)
		if err != nil {
			return err
		}
		if change(&run, tx.Now()); run.State == Queued && status.Paused {
			run.State, run.Next = Dropped, time.Time{}
		}
		if run.State == Dead {
			s.log.Warn("a scheduled purchase was given up; see `souk-pod schedule runs --dead`", "schedule", run.Schedule, "problem", run.Problem)
		}
		return run.save(tx)
	})
}
