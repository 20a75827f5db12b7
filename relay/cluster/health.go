package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/souk-market/souk/relay/store"
)

// A node that has not reached an entry this long after it learnt of it is no longer ready.
const longestLag = 30 * time.Second

// health is what the probe and the follower have found.
type health struct {
	mu       sync.Mutex
	trouble  error     // of the last probe
	since    time.Time // when there began to be trouble, or none
	moved    time.Time // to another server
	leader   string
	diskFull bool
	approved bool // a probe has found no trouble

	// The node has caught up if it reaches goal soon after setting it. Then it sets the next.
	goal     uint64
	goalSet  time.Time // zero while there is none
	caughtUp bool

	settled chan struct{}
	settle  sync.Once
}

// report returns whether the trouble is news, and how long there has been any.
func (h *health) report(trouble error) (changed bool, lasted time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed = h.since.IsZero() || fmt.Sprint(trouble) != fmt.Sprint(h.trouble)
	if h.since.IsZero() || (h.trouble == nil) != (trouble == nil) {
		h.since = time.Now()
	}
	h.approved = h.approved || trouble == nil
	if h.trouble = trouble; trouble != nil {
		h.settle.Do(func() { close(h.settled) })
	}
	return changed, time.Since(h.since)
}

// mayMove gives each server some time before the next is tried.
func (h *health) mayMove() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.moved) < serverPatience {
		return false
	}
	h.moved = time.Now()
	return true
}

// aim notes the log's length, and reports whether its leader is another than before.
func (h *health) aim(applied, head uint64, leader string, now time.Time) (newLeader bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.goalSet.IsZero() {
		h.goal, h.goalSet = head, now
	}
	longAbsent := h.trouble != nil && time.Since(h.since) > longestLag && applied < head
	h.caughtUp = h.caughtUp && now.Sub(h.goalSet) < longestLag && !longAbsent
	newLeader, h.leader = leader != h.leader, leader
	return newLeader
}

// reach notes that the store holds the log up to an entry.
func (h *health) reach(applied uint64, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.goalSet.IsZero() || applied < h.goal {
		return
	}
	// After a long chase the log has grown again, so it takes another goal to tell.
	if h.caughtUp = now.Sub(h.goalSet) < longestLag; h.caughtUp {
		h.settle.Do(func() { close(h.settled) })
	}
	h.goalSet = time.Time{}
}

// noteDisk reports whether that is news.
func (h *health) noteDisk(full bool) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed, h.diskFull = full != h.diskFull, full
	if full {
		h.settle.Do(func() { close(h.settled) })
	}
	return changed
}

func (h *health) unchangedSince() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.since
}

// Ready returns nil if the node holds all that it knows the cluster to have, or is close behind.
// Losing the quorum does not end that, so reads go on.
func (n *Node) Ready() error {
	if err := context.Cause(n.life); err != nil {
		return errors.New("this node has left its cluster; its log says why")
	}
	h := &n.health
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.diskFull:
		return errors.New("this node's disk is full, so it cannot follow its cluster")
	case !h.approved || !h.caughtUp && h.trouble != nil:
		return errors.New("this node cannot work with its cluster yet; its log says why")
	case !h.caughtUp:
		return fmt.Errorf("this node is catching up with its cluster, and is at entry %d of %d", n.applied.Load(), n.head.Load())
	}
	return nil
}

// refusal says why a write should not be tried. One waits through a lack of quorum
// that has lasted less than patience, as the servers may just be electing a leader.
func (n *Node) refusal(patience time.Duration) error {
	if n.life.Err() != nil {
		return store.ErrClosed
	}
	h := &n.health
	h.mu.Lock()
	defer h.mu.Unlock()
	noQuorum := errors.Is(h.trouble, errNoQuorum)
	switch {
	case h.diskFull:
		return store.ErrDiskFull
	case noQuorum && (!h.approved || time.Since(h.since) >= patience):
		return ErrUnavailable
	case h.trouble != nil && !noQuorum:
		return ErrUnsafe
	case !h.caughtUp || !h.approved:
		return ErrCatchingUp
	}
	return nil
}
