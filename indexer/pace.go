package indexer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/souk-market/souk/internal/bell"
)

// pause bounds the time until some work is done again.
type pause struct{ least, most time.Duration }

// repeat does some work at once, and again whenever the bell rings or the
// longest pause has passed.
//
// Between runs it rests, to leave the processor to the relay: twenty times as
// long as the work took, or less if a change would then take longer than delay
// to show. At worst a change just misses one run and waits for the next.
func repeat(ctx context.Context, wake bell.Bell, delay time.Duration, work func() pause) {
	const shortestRest = 5 * time.Millisecond
	for {
		started := time.Now()
		asked := work()
		cost := time.Since(started)
		rest := max(min(20*cost, delay-2*cost), min(cost, delay/2), shortestRest, asked.least)
		if !bell.Sleep(ctx, rest) || !wake.Wait(ctx, asked.most-rest) {
			return
		}
	}
}

// inbox passes edits from the relay's writer, which must not wait, to the loop
// that owns what they edit. Until hold it makes them at once, since the
// replay of a large store would pile up.
type inbox struct {
	wake    bell.Bell
	mu      sync.Mutex
	holding bool
	edits   []func()
}

func (b *inbox) hold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holding = true
}

func (b *inbox) post(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.holding {
		edit()
		return
	}
	b.edits = append(b.edits, edit)
	b.wake.Ring()
}

func (b *inbox) apply() {
	b.mu.Lock()
	edits := b.edits
	b.edits = nil
	b.mu.Unlock()
	for _, edit := range edits {
		edit()
	}
}

// turnstile lets costly requests through one at a time, and rests after each
// for as long as it took. However many there are, they get half of one core.
type turnstile struct {
	turn    chan struct{}
	waiting atomic.Int32
}

const (
	longestQueue = 64
	longestWait  = 5 * time.Second
	// Work shorter than this is followed by no rest, as timers are too coarse for it.
	briefWork = time.Millisecond
)

func newTurnstile() *turnstile { return &turnstile{turn: make(chan struct{}, 1)} }

func (t *turnstile) pass(ctx context.Context, work func()) error {
	defer t.waiting.Add(-1)
	if t.waiting.Add(1) > longestQueue {
		return ErrBusy
	}
	select {
	case t.turn <- struct{}{}:
	case <-time.After(longestWait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func(started time.Time) {
		if cost := time.Since(started); cost > briefWork {
			time.AfterFunc(cost, func() { <-t.turn })
		} else {
			<-t.turn
		}
	}(time.Now())
	work()
	return nil
}
