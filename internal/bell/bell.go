// Package bell paces background loops.
package bell

import (
	"context"
	"time"
)

// Bell wakes a loop. Rings that come while it works count as one.
type Bell chan struct{}

// New returns a bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns at a ring, after the pause or when ctx ends, and reports whether ctx goes on.
func (b Bell) Wait(ctx context.Context, pause time.Duration) bool {
	select {
	case <-b:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep is Wait with no bell.
func Sleep(ctx context.Context, pause time.Duration) bool { return Bell(nil).Wait(ctx, pause) }
