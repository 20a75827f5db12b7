package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/nbd-wtf/go-nostr"
)

// RuleSet is one of the operator's lists. Each maps a subject to a note.
type RuleSet byte

// The store enforces the two bans, whose subjects are lower-case hex. It only keeps the others.
const (
	BannedKeys   RuleSet = 'k'
	BannedEvents RuleSet = 'e'
	AllowedKeys  RuleSet = 'a'
	BlockedIPs   RuleSet = 'i'
	Kinds        RuleSet = 'n'
	Settings     RuleSet = 's'
)

// chunkSize is how many events background work handles in one job, so that publishers get their turn.
const chunkSize = 512

type rules struct {
	mu   sync.RWMutex
	sets map[RuleSet]map[string]string
	// changing is held until stored events agree with a changed ban.
	changing sync.Mutex
}

func (r *rules) load(view *View) error {
	r.sets = map[RuleSet]map[string]string{}
	return view.each([]byte{ruleSpace}, func(key, note []byte) error {
		text := string(note)
		r.put(RuleSet(key[1]), string(key[2:]), &text)
		return nil
	})
}

func (r *rules) put(set RuleSet, subject string, note *string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if note == nil {
		delete(r.sets[set], subject)
		return
	}
	if r.sets[set] == nil {
		r.sets[set] = map[string]string{}
	}
	r.sets[set][subject] = *note
}

func (r *rules) bans(record Record) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, author := r.sets[BannedKeys][string(record.hexPubKey())]
	_, event := r.sets[BannedEvents][string(record.hexID())]
	return author || event
}

// Rule returns a subject's note, and whether the set has the subject.
func (s *Store) Rule(set RuleSet, subject string) (note string, found bool) {
	s.rules.mu.RLock()
	defer s.rules.mu.RUnlock()
	note, found = s.rules.sets[set][subject]
	return note, found
}

// Rules returns a copy of a set.
func (s *Store) Rules(set RuleSet) map[string]string {
	s.rules.mu.RLock()
	defer s.rules.mu.RUnlock()
	return maps.Clone(s.rules.sets[set])
}

// SetRule adds a subject to a set. A ban moves its events out of sight before SetRule returns.
func (s *Store) SetRule(ctx context.Context, set RuleSet, subject, note string) error {
	if s.opts.Log != nil {
		return s.replicate(ctx, Op{what: setRule, set: set, subject: subject, note: note})
	}
	return s.setRule(ctx, set, subject, note)
}

func (s *Store) setRule(ctx context.Context, set RuleSet, subject, note string) error {
	s.rules.changing.Lock()
	defer s.rules.changing.Unlock()
	if err := s.saveRule(ctx, set, subject, &note); err != nil {
		return err
	}
	return s.quarantine(ctx, set, subject)
}

// ClearRule takes a subject out of a set. Lifting a ban brings back the events that would still be stored.
func (s *Store) ClearRule(ctx context.Context, set RuleSet, subject string) error {
	if s.opts.Log != nil {
		return s.replicate(ctx, Op{what: clearRule, set: set, subject: subject})
	}
	return s.clearRule(ctx, set, subject, s.now())
}

func (s *Store) clearRule(ctx context.Context, set RuleSet, subject string, now nostr.Timestamp) error {
	s.rules.changing.Lock()
	defer s.rules.changing.Unlock()
	if err := s.saveRule(ctx, set, subject, nil); err != nil || set != BannedKeys && set != BannedEvents {
		return err
	}
	return s.release(ctx, now)
}

func (s *Store) saveRule(ctx context.Context, set RuleSet, subject string, note *string) error {
	err := s.run(ctx, func(b *batch) error {
		if b.diskExhausted() {
			return ErrDiskFull
		}
		ruleKey := key(ruleSpace, []byte{byte(set)}, []byte(subject))
		if note == nil {
			b.reserve(keyBytes)
			b.delete(ruleKey)
		} else {
			b.reserve(keyBytes + len(*note))
			b.set(ruleKey, []byte(*note))
		}
		s.rules.put(set, subject, note) // on the writer, so that no later event slips past a ban
		return nil
	})
	return err
}

// quarantine sets aside the events that a ban covers.
func (s *Store) quarantine(ctx context.Context, set RuleSet, subject string) error {
	var banned nostr.Filter
	switch set {
	case BannedKeys:
		banned.Authors = []string{subject}
	case BannedEvents:
		banned.IDs = []string{subject}
	default:
		return nil
	}
	view := s.View()
	defer view.Close()
	view.now = 0 // expired events go too, so that replicas agree whatever their clocks say
	var ids [][32]byte
	err := view.Refs(ctx, Compile(banned), Operator, func(ref Ref) bool {
		ids = append(ids, ref.ID)
		return true
	})
	if err != nil {
		return err
	}
	return inChunks(ctx, s, ids, func(b *batch, id [32]byte) error {
		if old := b.stored(id); old.Record != nil {
			b.reserve(writeSize(old.Record) + len(old.Record))
			b.remove(old)
			b.set(key(quarantineSpace, id[:]), old.Record)
		}
		return nil
	})
}

// release offers the store every quarantined event that is no longer banned, and drops those that have expired.
func (s *Store) release(ctx context.Context, now nostr.Timestamp) error {
	view := s.View()
	defer view.Close()
	var records []Record
	flush := func() error {
		prepared, err := s.prepareStored(records)
		if records = nil; err != nil {
			return err
		}
		return inChunks(ctx, s, prepared, func(b *batch, p Prepared) error {
			err := b.add(p)
			if _, refused := errors.AsType[Refusal](err); err != nil && (!refused || errors.Is(err, ErrDiskFull)) {
				return err
			}
			id := p.Record.ID()
			b.reserve(keyBytes)
			b.delete(key(quarantineSpace, id[:]))
			return nil
		})
	}
	err := view.each([]byte{quarantineSpace}, func(_, value []byte) error {
		if record := Record(value); !s.rules.bans(record) || record.expired(now) {
			records = append(records, bytes.Clone(record))
		}
		if len(records) == chunkSize {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// settleBans finishes a ban, or the lifting of one, that a crash interrupted.
func (s *Store) settleBans(ctx context.Context) error {
	if s.opts.Log != nil {
		return s.replicate(ctx, Op{what: settleRules})
	}
	return s.settleBansAt(ctx, s.now())
}

func (s *Store) settleBansAt(ctx context.Context, now nostr.Timestamp) error {
	s.rules.changing.Lock()
	defer s.rules.changing.Unlock()
	for _, set := range []RuleSet{BannedKeys, BannedEvents} {
		for subject := range s.Rules(set) {
			if err := s.quarantine(ctx, set, subject); err != nil {
				return err
			}
		}
	}
	return s.release(ctx, now)
}
