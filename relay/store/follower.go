package store

import (
	"bytes"
	"context"
	"runtime"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"
)

// Follower keeps its own state in step with the store, from small digests of the events it cares about.
//
// Added and Removed are called one at a time, in commit order, after the sync and before
// the publisher is answered. They hold up the writer, so they must be quick and must not
// write to the store. A digest is only lent to them. A replacement is added before
// the version it replaces is removed.
type Follower interface {
	// DigestVersion changes whenever Digest would give another result for some event.
	DigestVersion() string
	// Digest returns what the follower needs of an event, or nothing if it has no use for it.
	// It is pure, and is called concurrently, off the writer.
	Digest(*nostr.Event) []byte
	Added(id [32]byte, digest []byte)
	Removed(id [32]byte, digest []byte)
}

func (s *Store) digest(event *nostr.Event) []byte {
	if s.opts.Follower == nil {
		return nil
	}
	if digest := s.opts.Follower.Digest(event); len(digest) > 0 {
		return digest
	}
	return nil
}

// Digest returns the follower's digest of a stored event, or nil if it has none. It is current once Follow has returned.
func (s *Store) Digest(id [32]byte) ([]byte, error) {
	view := s.View()
	defer view.Close()
	return view.get(key(digestSpace, id[:]))
}

// feed carries changes to the follower. Only the writer touches it.
type feed struct {
	to      Follower // set once the follower has caught up
	holding bool     // it is catching up
	held    []heldChange
}

type heldChange struct {
	id      [32]byte
	digest  []byte
	removed bool
}

func (f *feed) pass(c change) {
	if c.digest != nil {
		f.send(heldChange{c.record.ID(), c.digest, c.what == removed})
	}
}

func (f *feed) send(c heldChange) {
	switch {
	case f.holding:
		f.held = append(f.held, c)
	case f.to == nil:
	case c.removed:
		f.to.Removed(c.id, c.digest)
	default:
		f.to.Added(c.id, c.digest)
	}
}

// Follow tells the follower of everything stored, in no particular order, and returns once it has
// caught up. From then on it hears of every change. The store serves meanwhile. Call it once.
func (s *Store) Follow(ctx context.Context) error {
	follower := s.opts.Follower
	if follower == nil {
		return nil
	}
	if err := s.refreshDigests(ctx); err != nil {
		return err
	}
	var view *View
	if err := s.betweenBatches(func(*batch) { view, s.feed.holding = s.View(), true }); err != nil {
		return err
	}
	replayErr := view.each([]byte{digestSpace}, func(key, digest []byte) error {
		follower.Added([32]byte(key[1:]), digest)
		return ctx.Err()
	})
	view.Close()
	err := s.betweenBatches(func(*batch) {
		held := s.feed.held
		if s.feed = (feed{}); replayErr == nil {
			s.feed.to = follower
		}
		for _, c := range held {
			s.feed.send(c)
		}
	})
	if replayErr != nil {
		return replayErr
	}
	return err
}

// markDigests records, with this run's first event, whether the stored digests still cover everything.
func (b *batch) markDigests() {
	if b.digestsMarked {
		return
	}
	b.digestsMarked = true
	switch follower := b.store.opts.Follower; {
	case follower != nil && b.store.isEmpty():
		b.set(digestVersionKey, []byte(follower.DigestVersion()))
	case follower == nil || string(b.read(digestVersionKey)) != follower.DigestVersion():
		b.delete(digestVersionKey)
	}
}

// refreshDigests digests every event again, unless the stored digests are all current.
func (s *Store) refreshDigests(ctx context.Context) error {
	view := s.CopyingView()
	defer view.Close()
	current := []byte(s.opts.Follower.DigestVersion())
	stored, err := view.get(digestVersionKey)
	if err != nil || s.isEmpty() || stored != nil && bytes.Equal(stored, current) {
		return err
	}
	s.opts.Logger.Info("reading every event again for the indexer")
	err = s.run(ctx, func(b *batch) error {
		b.delete(digestVersionKey) // so that an interrupted run is not taken for either version
		return nil
	})
	if err != nil {
		return err
	}

	workers, workCtx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0) + 1) // one may be waiting for the disk
	var chunk []Record
	flush := func() {
		records := chunk
		chunk = nil
		workers.Go(func() error { return s.redigest(workCtx, records) })
	}
	err = view.Scan(workCtx, func(r Record) error {
		if chunk = append(chunk, r); len(chunk) == chunkSize {
			flush()
		}
		return nil
	})
	flush()
	if workErr := workers.Wait(); workErr != nil {
		return workErr
	}
	if err != nil {
		return err
	}
	return s.run(ctx, func(b *batch) error {
		b.set(digestVersionKey, current)
		return nil
	})
}

func (s *Store) redigest(ctx context.Context, records []Record) error {
	prepared, err := s.prepareStored(records)
	if err != nil {
		return err
	}
	return s.run(ctx, func(b *batch) error {
		for _, p := range prepared {
			id := p.Record.ID()
			digestKey := key(digestSpace, id[:])
			b.reserve(keyBytes + len(p.digest))
			switch {
			case bytes.Equal(b.read(digestKey), p.digest):
			case p.digest == nil:
				b.delete(digestKey)
			case len(b.read(key(idSpace, id[:]))) > 0: // it may have been removed since it was read
				b.set(digestKey, p.digest)
			}
		}
		return nil
	})
}

func (s *Store) prepareStored(records []Record) ([]Prepared, error) {
	prepared := make([]Prepared, len(records))
	for i, record := range records {
		event, err := record.Event()
		if err != nil {
			return nil, err
		}
		prepared[i] = Prepared{Record: record, digest: s.digest(event)}
	}
	return prepared, nil
}
