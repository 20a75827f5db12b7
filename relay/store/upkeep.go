package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// keepUp removes expired events, which readers already pass over, reclaims space, and keeps bans and events in step.
func (s *Store) keepUp(ctx context.Context) {
	defer close(s.upkeepDone)
	report := func(task string, err error) {
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrDiskFull) { // that is logged once, when it begins
			s.opts.Logger.Warn("storage upkeep failed", "task", task, "error", err)
		}
	}
	if s.opts.Log == nil { // a replica finishes an interrupted ban when it applies that entry again
		report("bans", s.settleBans(ctx))
	}
	report("reclaiming space", s.reclaim(ctx))
	everySecond, often, everyHour := time.Tick(time.Second), time.Tick(15*time.Second), time.Tick(time.Hour)
	var swept nostr.Timestamp
	for {
		select {
		case <-ctx.Done():
			return
		case <-everySecond:
			// Starting near the last sweep skips the markers it left. A failure is reported by the hourly one.
			if now := s.now(); s.sweep(ctx, max(swept-60, 0)) == nil {
				swept = now
			}
		case <-often:
			report("reclaiming space", s.reclaim(ctx))
		case <-everyHour:
			report("expiry", s.sweep(ctx, 0))
			report("bans", s.settleBans(ctx))
		}
	}
}

// sweep removes the events that have expired since a time.
func (s *Store) sweep(ctx context.Context, since nostr.Timestamp) error {
	view := s.View()
	defer view.Close()
	var due [][32]byte
	err := view.eachFrom([]byte{expirySpace}, key(expirySpace, timeBytes(since)), func(key, _ []byte) error {
		if nostr.Timestamp(bigEndian.Uint64(key[1:])) > view.now {
			return errStop
		}
		due = append(due, [32]byte(key[1+timeSize:]))
		return nil
	})
	if err != nil {
		return err
	}
	if s.opts.Log != nil {
		return s.replicateExpiry(ctx, due)
	}
	return inChunks(ctx, s, due, func(b *batch, id [32]byte) error {
		b.removeID(id)
		return nil
	})
}

// inChunks applies a change for each item, letting other writes in between.
func inChunks[T any](ctx context.Context, s *Store, items []T, apply func(*batch, T) error) error {
	for chunk := range slices.Chunk(items, chunkSize) {
		err := s.run(ctx, func(b *batch) error {
			if b.diskExhausted() {
				return ErrDiskFull
			}
			for _, item := range chunk {
				if err := apply(b, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) measureDisk() {
	free := b.store.opts.FreeDisk(b.store.journal.dir)
	if least := b.store.opts.MinFreeDisk; free < least && b.freeDisk >= least {
		b.store.opts.Logger.Error("the disk is nearly full; new events are refused until space is freed", "free_bytes", free, "min_free_bytes", least)
	}
	b.freeDisk = free
}

// diskExhausted reports whether even the writes that lead to freeing space must wait.
func (b *batch) diskExhausted() bool { return b.freeDisk < b.store.opts.MinFreeDisk/2 }
