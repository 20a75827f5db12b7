package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
)

// usage is what the index knows of a segment.
type usage struct{ written, dead int }

func segmentKey(id uint32) []byte { return key(segmentSpace, bigEndian.AppendUint32(nil, id)) }

func (u usage) encode() []byte {
	return bigEndian.AppendUint32(bigEndian.AppendUint32(nil, uint32(u.written)), uint32(u.dead))
}

func (v *View) segments() (map[uint32]usage, error) {
	segments := map[uint32]usage{}
	return segments, v.each([]byte{segmentSpace}, func(key, value []byte) error {
		segments[bigEndian.Uint32(key[1:])] = usage{int(bigEndian.Uint32(value)), int(bigEndian.Uint32(value[4:]))}
		return nil
	})
}

// newest is the segment being written, which is 0 in a new store.
func newest(segments map[uint32]usage) uint32 {
	return slices.Max(append(slices.Collect(maps.Keys(segments)), 0))
}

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

// fetch returns a record, which may be one of this batch's.
func (b *batch) fetch(p pointer) Record {
	if at := p.offset() - (b.usage[b.head].written - len(b.pending)); p.segment() == b.head && at >= 0 {
		return bytes.Clone(b.pending[at+frameHeader : at+p.size()])
	}
	record, err := b.store.journal.read(p)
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
	s.reclaiming.Lock()
	defer s.reclaiming.Unlock()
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
	frames, err := s.journal.frames(id, written)
	if err != nil {
		return err
	}
	err = inChunks(ctx, s, frames, func(b *batch, at pointer) error {
		if old := b.stored(s.journal.position(at).id()); old.Record != nil && old.at == at {
			b.reserve(writeSize(old.Record))
			b.bury(at)
			b.changes = append(b.changes, change{what: moved, record: old.Record, at: b.place(old.Record)})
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
	return s.betweenBatches(func(b *batch) {
		for id, version := range b.retired {
			if version <= s.snapshots.oldest() {
				delete(b.retired, id)
				if err := s.journal.drop(id); err != nil {
					s.opts.Logger.Warn("a spent file stays until the next start", "error", err)
				}
			}
		}
	})
}
