package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/souk-market/souk/pod/job"
)

// answerPoll is how soon Await learns what the owner's command, in another process, did to a waiting purchase.
const answerPoll = time.Second

type watchers struct {
	mu       sync.Mutex
	byJob    map[string][]watcher
	everyone []func(job.Job)
}

type watcher struct {
	moves chan job.Job
	early bool // hears of a staged move before its sync
}

// OnMove calls observe after each job's move is synced. It runs on the writer: it must be quick, and not write.
func (w *watchers) OnMove(observe func(job.Job)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.everyone = append(w.everyone, observe)
}

// Await returns the job as soon as it is ready, or ErrNotFound. If ctx ends
// first, it returns the job as it stands, with ctx's error. It hears only of
// moves made through this Ledger, and of the owner's answer to a waiting purchase.
func (l *Ledger) Await(ctx context.Context, id string, ready func(job.Job) bool) (job.Job, error) {
	return l.await(ctx, id, ready, false)
}

// AwaitStaged is Await that also hears of the moves that are staged meanwhile, which may yet be undone.
func (l *Ledger) AwaitStaged(ctx context.Context, id string, ready func(job.Job) bool) (job.Job, error) {
	return l.await(ctx, id, ready, true)
}

func (l *Ledger) await(ctx context.Context, id string, ready func(job.Job) bool, early bool) (j job.Job, err error) {
	moves, stop := l.watch(id, early)
	defer stop()
	j, err = l.Job(context.WithoutCancel(ctx), id)
	for err == nil && !ready(j) {
		var lookAgain <-chan time.Time
		if j.State.IsWaiting() {
			lookAgain = time.After(answerPoll)
		}
		select {
		case j = <-moves:
		case <-lookAgain:
			j, err = l.Job(context.WithoutCancel(ctx), id)
		case <-l.closing:
			err = ErrClosed
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return j, err
}

// Job returns a job as it stands, or ErrNotFound.
func (l *Ledger) Job(ctx context.Context, id string) (j job.Job, err error) {
	if j, known := l.recent.jobs.Get(id); known {
		return j, nil
	}
	err = l.withReader(ctx, func(tx *Tx) error {
		j, err = tx.Job(id)
		return err
	})
	return j, err
}

func (w *watchers) watch(id string, early bool) (moves chan job.Job, stop func()) {
	moves = make(chan job.Job, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byJob == nil {
		w.byJob = map[string][]watcher{}
	}
	w.byJob[id] = append(w.byJob[id], watcher{moves, early})
	return moves, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byJob[id] = slices.DeleteFunc(w.byJob[id], func(other watcher) bool { return other.moves == moves })
		if len(w.byJob[id]) == 0 {
			delete(w.byJob, id)
		}
	}
}

// publish tells of moves that are synced.
func (w *watchers) publish(moved []job.Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range moved {
		for _, watcher := range w.byJob[j.ID] {
			watcher.tell(j)
		}
		for _, observe := range w.everyone {
			observe(j)
		}
	}
}

func (w *watchers) publishStaged(moved []job.Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range moved {
		for _, watcher := range w.byJob[j.ID] {
			if watcher.early {
				watcher.tell(j)
			}
		}
	}
}

// tell replaces a move that the watcher has not read, since it needs only the latest.
func (w watcher) tell(j job.Job) {
	select {
	case <-w.moves:
	default:
	}
	w.moves <- j
}
