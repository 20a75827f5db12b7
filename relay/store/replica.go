package store

import (
	"context"
	"errors"
	"slices"
)

// Log puts the changes of several stores in one order. A store that has one is a replica: it hands
// the log every change that it would have made by itself, and is changed only through Apply.
type Log interface {
	// Append calls done once, with the op's result on this replica or with the reason there is none yet.
	// Ops take effect in the order appended.
	Append(op Op, done func(error))
}

// ErrReplica refuses a change that would set a replica apart from the others.
const ErrReplica Refusal = "error: this data belongs to a cluster, so it changes only while its node is running"

// noLog stands in for the log of a replica that is opened without one, as for an export.
type noLog struct{}

func (noLog) Append(_ Op, done func(error)) { done(ErrReplica) }

// Place is how far a replica has come. It is committed with the changes that it counts, and is part of a dump.
type Place struct {
	Log   string // empty if the store has joined none
	Entry uint64 // the last that is wholly applied
	Mark  Mark   // of that entry
	ops   int    // of the next entry, already applied
}

var placeKey = key(metaSpace, []byte("place"))

const placeHeader = 8 + 4 + len(Mark{})

func (p Place) encode() []byte {
	data := bigEndian.AppendUint64(make([]byte, 0, placeHeader+len(p.Log)), p.Entry)
	return append(append(bigEndian.AppendUint32(data, uint32(p.ops)), p.Mark[:]...), p.Log...)
}

// Place returns how far the store has come in its log.
func (s *Store) Place() (Place, error) {
	view := s.View()
	defer view.Close()
	data, err := view.get(placeKey)
	if len(data) < placeHeader {
		return Place{}, err
	}
	return Place{Entry: bigEndian.Uint64(data), ops: int(bigEndian.Uint32(data[8:])), Mark: Mark(data[12:]), Log: string(data[placeHeader:])}, nil
}

// guardReplica keeps a replica that is opened without its log from changing.
func (s *Store) guardReplica() error {
	place, err := s.Place()
	if place.Log != "" && s.opts.Log == nil {
		s.opts.Log = noLog{}
	}
	return err
}

// IsBlank reports whether the store has never held an event, and holds no rule.
func (s *Store) IsBlank() (bool, error) {
	view := s.View()
	defer view.Close()
	blank := s.isEmpty()
	for _, space := range []byte{addressSpace, quarantineSpace, ruleSpace, deletedSpace} {
		if err := view.each([]byte{space}, func(_, _ []byte) error { blank = false; return errStop }); err != nil {
			return false, err
		}
	}
	return blank, nil
}

// Join puts the store, with all that it holds, at the start of a log. An empty name takes it out of any.
func (s *Store) Join(ctx context.Context, log string) error {
	return s.run(ctx, func(b *batch) error {
		b.reserve(keyBytes)
		b.set(placeKey, Place{Log: log}.encode())
		return nil
	})
}

// replicate appends ops to the log and waits for their results.
func (s *Store) replicate(ctx context.Context, ops ...Op) error {
	results := make(chan error, len(ops))
	for _, op := range ops {
		s.opts.Log.Append(op, func(err error) { results <- err })
	}
	for range ops {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-results:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// replicateExpiry removes events through the log, as their leaving makes room under the limit on addresses.
func (s *Store) replicateExpiry(ctx context.Context, due [][32]byte) error {
	for chunk := range slices.Chunk(due, chunkSize) {
		ops := make([]Op, len(chunk))
		for i, id := range chunk {
			ops[i] = Op{what: expireEvent, id: id}
		}
		if err := s.replicate(ctx, ops...); err != nil {
			return err
		}
	}
	return nil
}

// step is an op with its place. A step at an entry's end has no op.
type step struct {
	*Entry
	index int
	after Place
}

func (s step) touchesRules() bool { return s.index < len(s.Ops) && s.Ops[s.index].touchesRules() }

// Apply makes the changes of consecutive entries, passing over those already made, and returns once they
// are on disk. After ErrDiskFull it may be called again. Only one call may run at a time.
func (s *Store) Apply(ctx context.Context, entries []*Entry) error {
	steps, err := s.stepsOf(entries)
	for err == nil && len(steps) > 0 {
		if first := steps[0]; first.touchesRules() {
			err = s.applyToRules(ctx, first)
		}
		end := 1
		for end < len(steps) && !steps[end].touchesRules() {
			end++
		}
		if err == nil {
			err = s.run(ctx, func(b *batch) error { return b.walk(steps[:end]) })
		}
		steps = steps[end:]
	}
	return err
}

func (s *Store) stepsOf(entries []*Entry) (steps []step, err error) {
	place, err := s.Place()
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Number <= place.Entry {
			continue
		}
		if e.Number != place.Entry+1 || place.ops > len(e.Ops) {
			return nil, errors.New("the entries do not follow on from the store's place")
		}
		if e.Results == nil {
			e.Results = make([]error, len(e.Ops))
		}
		for place.ops < len(e.Ops) {
			place.ops++
			steps = append(steps, step{e, place.ops - 1, place})
		}
		place = Place{Log: place.Log, Entry: e.Number, Mark: e.Mark}
		steps = append(steps, step{e, len(e.Ops), place})
	}
	return steps, nil
}

// applyToRules does the work of an op on rules. If that is cut short, doing it again ends the same.
func (s *Store) applyToRules(ctx context.Context, at step) error {
	if err := s.run(ctx, func(b *batch) error { return b.adopt(at.Entry) }); err != nil {
		return err
	}
	switch op := at.Ops[at.index]; op.what {
	case setRule:
		return s.setRule(ctx, op.set, op.subject, op.note)
	case clearRule:
		return s.clearRule(ctx, op.set, op.subject, at.time)
	default:
		return s.settleBansAt(ctx, at.time)
	}
}

// adopt has the writer judge by an entry's clock and limit. A replica without room
// waits, where a single store would refuse: the others have taken the event.
func (b *batch) adopt(e *Entry) error {
	if b.freeDisk < b.store.opts.MinFreeDisk {
		return ErrDiskFull
	}
	b.logTime, b.maxAddresses = e.time, e.maxAddresses
	return nil
}

// walk moves the place on in the same transaction as each op's last write.
func (b *batch) walk(steps []step) error {
	for _, at := range steps {
		if err := b.adopt(at.Entry); err != nil { // at the first step or never, as the disk is measured between batches
			return err
		}
		b.reserve(keyBytes)
		if at.index < len(at.Ops) {
			switch op := &at.Ops[at.index]; op.what {
			case addEvent:
				err := b.add(op.event)
				if _, refused := errors.AsType[Refusal](err); err != nil && !refused {
					return err
				}
				at.Results[at.index] = err
			case expireEvent:
				if old := b.stored(op.id); old.Record != nil && old.expired(b.logTime) {
					b.removeID(op.id)
				}
			}
		}
		b.set(placeKey, at.after.encode())
	}
	return nil
}
