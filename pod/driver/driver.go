// Package driver takes each open job from state to state until it ends.
//
// A step does what a state calls for and commits the event that results.
// Steps are repeated after an error and after a restart, so each must work
// from the saved job alone.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

// Retries are quick and stay so, since money may be waiting on a node that is about to return.
const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = time.Second
)

// Step acts on a job in one state. It returns nil once it has committed or noted a move.
type Step func(context.Context, *job.Job) error

// Driver runs one goroutine for each open job.
type Driver struct {
	ledger *ledger.Ledger
	steps  map[job.State]Step
	log    *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	drives map[string]*drive
}

type drive struct {
	interrupt context.CancelFunc
	outdated  bool
	undone    atomic.Bool // a move that it noted
}

// New returns a driver with nothing to do yet.
func New(book *ledger.Ledger, steps map[job.State]Step, log *slog.Logger) *Driver {
	ctx, stop := context.WithCancel(context.Background())
	return &Driver{ledger: book, steps: steps, log: log, ctx: ctx, stop: stop, drives: map[string]*drive{}}
}

// Drive takes charge of a saved job. After Close it does nothing: the next start finds the job.
func (d *Driver) Drive(j job.Job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil || j.State.IsFinal() || d.drives[j.ID] != nil {
		return
	}
	d.drives[j.ID] = &drive{interrupt: func() {}}
	d.running.Go(func() { d.run(&j) })
}

// Go runs a task beside the jobs, until Close.
func (d *Driver) Go(task func(context.Context)) { d.running.Go(func() { task(d.ctx) }) }

// Interrupt ends a job's present step, because someone else has moved the job.
func (d *Driver) Interrupt(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if current := d.drives[id]; current != nil {
		current.outdated = true
		current.interrupt()
	}
}

// Len counts the open jobs.
func (d *Driver) Len() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.drives)
}

// Close interrupts every step and waits for it. The jobs stay as they were last committed.
func (d *Driver) Close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

// Commit saves what change does to j. If it fails, j is left as it was.
// A step that has learnt something records it even if it was interrupted, so there is no context.
func (d *Driver) Commit(j *job.Job, change func(*ledger.Tx, *job.Job) error) error {
	changed := *j
	if err := d.ledger.Update(context.Background(), func(tx *ledger.Tx) error { return change(tx, &changed) }); err != nil {
		return err
	}
	*j = changed
	return nil
}

// Move commits one event.
func (d *Driver) Move(j *job.Job, event job.Event) error {
	return d.Commit(j, func(tx *ledger.Tx, j *job.Job) error { return tx.Move(j, event) })
}

// Note is Move for an event that the Lightning node would tell again, whose sync can therefore wait
// for the job's next commit. If that sync fails, the job goes back to its saved state, and notes no more.
func (d *Driver) Note(j *job.Job, event job.Event) error {
	d.mu.Lock()
	current := d.drives[j.ID]
	d.mu.Unlock()
	if current.undone.Load() {
		return d.Move(j, event)
	}
	changed := *j
	synced, err := d.ledger.Stage(context.Background(), func(tx *ledger.Tx) error { return tx.Move(&changed, event) })
	switch {
	case err != nil:
	case changed.State.IsFinal(): // nobody would be left to interrupt
		err = synced()
	default:
		d.running.Go(func() {
			if synced() != nil {
				current.undone.Store(true)
				d.Interrupt(changed.ID)
			}
		})
	}
	if err == nil {
		*j = changed
	}
	return err
}

func (d *Driver) run(j *job.Job) {
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.drives, j.ID)
	}()
	var pause time.Duration
	for reload := false; !j.State.IsFinal() && d.ctx.Err() == nil; {
		ctx, end, outdated := d.begin(j.ID)
		err := d.step(ctx, j, reload || outdated)
		reload = err != nil
		if err == nil || ctx.Err() != nil || errors.Is(err, ledger.ErrStale) {
			pause = 0
		} else {
			if pause == 0 {
				d.log.Warn("a job is stuck and will be tried again", "job", j.ID, "state", j.State, "error", err)
			}
			pause = min(max(2*pause, firstRetry), lastRetry)
			bell.Sleep(ctx, pause)
		}
		end()
	}
}

func (d *Driver) begin(id string) (ctx context.Context, end context.CancelFunc, outdated bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ctx, end = context.WithCancel(d.ctx)
	current := d.drives[id]
	outdated = current.outdated
	current.interrupt, current.outdated = end, false
	return ctx, end, outdated
}

func (d *Driver) step(ctx context.Context, j *job.Job, reload bool) error {
	if reload {
		saved, err := d.ledger.Job(ctx, j.ID)
		if err != nil {
			return err
		}
		if *j = saved; j.State.IsFinal() {
			return nil
		}
	}
	step := d.steps[j.State]
	if step == nil {
		return fmt.Errorf("there is no step for the state %q", j.State)
	}
	return step(ctx, j)
}
