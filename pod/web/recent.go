package web

import (
	"context"
	"sync"
	"time"
)

const (
	// patience is how long a page waits for the node or the relays. It then shows
	// what it last heard, and its next refresh brings the rest.
	patience   = 25 * time.Millisecond
	askTimeout = 20 * time.Second
)

// recent is an answer from outside the pod, asked for again once it is older than maxAge.
type recent[T any] struct {
	ask    func(context.Context) (T, error)
	maxAge time.Duration

	mu     sync.Mutex
	last   heard[T]
	asking chan struct{}
}

// heard is zero until the first answer.
type heard[T any] struct {
	Value T
	Err   error
	At    time.Time
}

// Known reports whether Value holds an answer.
func (h heard[T]) Known() bool { return !h.At.IsZero() && h.Err == nil }

func (r *recent[T]) get() heard[T] {
	select {
	case <-r.refresh():
	case <-time.After(patience):
	}
	return r.peek()
}

// peek does not wait.
func (r *recent[T]) peek() heard[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// refresh returns a channel that closes once the answer is fresh.
func (r *recent[T]) refresh() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asking != nil && (r.isAsking() || time.Since(r.last.At) < r.maxAge) {
		return r.asking
	}
	done := make(chan struct{})
	r.asking = done
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		value, err := r.ask(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.last = heard[T]{value, err, time.Now()}
		close(done)
	}()
	return done
}

func (r *recent[T]) isAsking() bool {
	select {
	case <-r.asking:
		return false
	default:
		return true
	}
}
