package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
)

const (
	defaultSegmentBytes = 32 << 20
	// maxPendingBytes bounds what one batch adds to the journal.
	maxPendingBytes = 4 << 20
)

// tail is the writer's side of the journal.
type tail struct {
	usage   map[uint32]usage
	head    uint32
	pending []byte            // frames that end the head segment and are not yet written
	touched map[uint32]bool   // segments whose usage this batch changes
	retired map[uint32]uint64 // emptied segments, and the first version without them
}

func (b *batch) account(id uint32, u usage) {
	if !b.touched[id] {
		b.touched[id] = true
		b.size += keyBytes
	}
	b.usage[id] = u
}

func (b *batch) append(r Record) pointer {
	if len(b.pending) == 0 && b.usage[b.head].written >= b.store.opts.segmentBytes {
		b.head++
	}
	u := b.usage[b.head]
	p := newPointer(b.head, u.written, frameHeader+len(r))
	b.pending = appendFrame(b.pending, r)
	b.account(b.head, usage{u.written + p.size(), u.dead})
	return p
}

// bury notes that nothing points to a frame any more.
func (b *batch) bury(p pointer) {
	u := b.usage[p.segment()]
	b.account(p.segment(), usage{u.written, u.dead + p.size()})
}

// fetch returns a copy of a record, which may be one of this batch's.
func (b *batch) fetch(p pointer) Record {
	if at := p.offset() - (b.usage[b.head].written - len(b.pending)); p.segment() == b.head && at >= 0 {
		return bytes.Clone(b.pending[at+frameHeader : at+p.size()])
	}
	record, err := b.copyOf(p)
	b.fail(err)
	return record
}

// writeJournal syncs the batch's records. It comes before the index is committed, so no pointer can dangle.
func (b *batch) writeJournal() {
	if len(b.pending) > 0 {
		b.fail(b.store.journal.write(b.head, b.usage[b.head].written-len(b.pending), b.pending))
	}
	for id := range b.touched {
		b.set(segmentKey(id), b.usage[id].encode())
	}
}

// reclaim moves the live records out of every segment that is half dead, and retires it.
func (s *Store) reclaim(ctx context.Context) error {
	view := s.View()
	segments, err := view.segments()
	view.Close()
	if err != nil {
		return err
	}
	delete(segments, newest(segments))
	for _, id := range slices.Sorted(maps.Keys(segments)) {
		if u := segments[id]; u.dead >= u.written/2 {
			if err := s.evacuate(ctx, id, u.written); err != nil {
				return err
			}
		}
	}
	return s.dropRetired()
}

func (s *Store) evacuate(ctx context.Context, id uint32, written int) error {
	type frame struct {
		at pointer
		id [32]byte
	}
	var frames []frame
	err := s.journal.each(id, written, func(p pointer, r Record) error {
		frames = append(frames, frame{p, r.ID()})
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	err = inChunks(ctx, s, frames, func(b *batch, f frame) error {
		if p, _ := b.find(f.id); p != nil && *p == f.at {
			if record := b.fetch(f.at); record != nil {
				b.reserve(writeSize(record))
				b.bury(f.at)
				b.place(record)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.run(ctx, func(b *batch) error {
		b.reserve(keyBytes)
		b.delete(segmentKey(id))
		delete(b.usage, id)
		delete(b.touched, id)
		b.retired[id] = b.version + 1
		return nil
	})
}

// dropRetired deletes the retired segments that no snapshot can point to any more.
func (s *Store) dropRetired() error {
	return s.run(context.Background(), func(b *batch) error {
		for id, version := range b.retired {
			if version <= s.snapshots.oldest() {
				delete(b.retired, id)
				if err := s.journal.drop(id); err != nil {
					s.opts.Logger.Warn("a spent file stays until the next start", "error", err)
				}
			}
		}
		return nil
	})
}
