package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/relay/store"
)

// maxWindow is how many entries may be fetched at once, and share a sync.
const maxWindow = 32

// noteHead tells the follower of an entry that NATS has committed.
func (n *Node) noteHead(number uint64) {
	for known := n.head.Load(); known < number && !n.head.CompareAndSwap(known, number); {
		known = n.head.Load()
	}
	n.headMoved.Ring()
}

// follow applies the stream to the store. It asks the stream's leader for entries by number, so the
// store's place is the only state: there is no consumer to lose, to move, or to lag on a follower.
func (n *Node) follow() {
	for {
		switch err := n.advance(); {
		case n.stopIfFatal(err):
			return
		case err != nil:
			n.log.Debug("cannot follow the stream for now", "error", err)
			n.doubt.Store(true)
			n.sleep(retryPause)
		case n.applied.Load() >= n.head.Load():
			select {
			case <-n.headMoved:
			case <-n.life.Done():
			}
		}
	}
}

func (n *Node) advance() error {
	if n.doubt.Swap(false) {
		if err := n.checkPlace(); err != nil {
			return err
		}
	}
	if applied, head := n.applied.Load(), n.head.Load(); applied < head {
		entries, err := n.fetch(applied+1, int(min(head-applied, uint64(n.window))))
		if err == nil {
			err = n.apply(entries)
		}
		if err != nil {
			return err
		}
	}
	n.health.reach(n.applied.Load(), n.opts.Now())
	return nil
}

// checkPlace finds out if NATS has lost the store's last entry and put another in its place.
func (n *Node) checkPlace() error {
	place, err := n.store.Place()
	if err != nil || place.Entry == 0 {
		return err
	}
	_, mark, err := n.get(place.Entry)
	if errors.Is(err, jetstream.ErrMsgNotFound) { // it has aged out, or else the probe will tell
		return nil
	}
	if err == nil && mark != place.Mark {
		return fatalf("the stream's entry %d is not the one that this node applied, so NATS has lost entries; "+
			"save this node's events with `souk export`, then %s, and `souk import` them", place.Entry, restoreAdvice)
	}
	return err
}

func (n *Node) get(number uint64) (data []byte, mark store.Mark, err error) {
	ctx, cancel := context.WithTimeout(n.life, requestTimeout)
	defer cancel()
	message, err := n.stream.GetMsg(ctx, number)
	if err != nil {
		return nil, mark, err
	}
	if message.Subject != n.logSubject() {
		return nil, mark, errStreamLost
	}
	if mark, err = store.MarkOf(message.Data); err != nil {
		return nil, mark, unreadable(number, err)
	}
	return message.Data, mark, nil
}

func unreadable(number uint64, err error) error {
	return fatalf("cannot read the stream's entry %d: %w; upgrade this node", number, err)
}

func (n *Node) fetch(first uint64, count int) ([]*store.Entry, error) {
	entries := make([]*store.Entry, count)
	var fetches errgroup.Group
	for i := range entries {
		fetches.Go(func() error {
			number := first + uint64(i)
			data, mark, err := n.get(number)
			if err != nil {
				return err
			}
			if own := n.outbox.sentEntry(mark); own != nil { // its events are parsed and digested already
				entries[i] = new(*own)
			} else if entries[i], err = n.store.DecodeEntry(data); err != nil {
				return unreadable(number, err)
			}
			entries[i].Number = number
			return nil
		})
	}
	start := time.Now()
	err := fetches.Wait()
	// The answers queue up on one connection, so on a slow link a wide window would never arrive in time.
	if time.Since(start) > requestTimeout/3 {
		n.window = max(count/2, 1)
	} else if count == n.window {
		n.window = min(2*count, maxWindow)
	}
	return entries, err
}

func (n *Node) apply(entries []*store.Entry) error {
	for {
		err := n.store.Apply(n.life, entries)
		full := errors.Is(err, store.ErrDiskFull)
		if n.health.noteDisk(full) && full {
			n.log.Error("this node stops following its cluster until disk space is freed")
		}
		if err == nil {
			break
		}
		if !full || !n.sleep(time.Second) {
			return fatal{err}
		}
	}
	n.applied.Store(entries[len(entries)-1].Number)
	for _, entry := range entries {
		n.outbox.answer(entry.Mark, func(i int) error { return entry.Results[i] })
	}
	return nil
}

func (n *Node) logSubject() string { return n.subject(n.logID + ".log") }
