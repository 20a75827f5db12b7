package store

import (
	"errors"
	"fmt"

	"github.com/nbd-wtf/go-nostr"
)

// entryFormat names the layout of an Entry in a log. It does not change with the store's format.
const entryFormat = 1

// Op is one change that a store has asked its Log to pass to every replica.
type Op struct {
	what          byte
	event         Prepared
	id            [32]byte
	set           RuleSet
	subject, note string
}

const (
	addEvent    = 'e'
	expireEvent = 'x'
	setRule     = 's'
	clearRule   = 'c'
	settleRules = 't'
)

// touchesRules reports whether the op may move any number of events, in many transactions.
func (o Op) touchesRules() bool { return o.what != addEvent && o.what != expireEvent }

// Size is about how many bytes the op takes in a log.
func (o Op) Size() int { return len(o.event.Record) + len(o.subject) + len(o.note) + 40 }

// Mark tells one Entry from every other.
type Mark [16]byte

// Entry is a run of ops from one store. It carries that store's clock and its limit
// on addresses, so that its effect depends on nothing at the replica that applies it.
type Entry struct {
	// Number is its place in the log, from 1.
	Number uint64
	Mark   Mark
	Ops    []Op
	// Results are set by Apply: for each op, nil or a Refusal.
	Results []error

	time         nostr.Timestamp
	maxAddresses int
}

// NewEntry makes an entry that has no Number yet.
func (s *Store) NewEntry(mark Mark, ops []Op) *Entry {
	return &Entry{Mark: mark, Ops: ops, time: s.now(), maxAddresses: s.opts.MaxAddresses}
}

const entryHeader = 1 + len(Mark{}) + 8 + 8

// Encode writes the header, then each op as a letter and two sized fields.
func (e *Entry) Encode() []byte {
	size := entryHeader
	for _, op := range e.Ops {
		size += op.Size()
	}
	data := append(append(make([]byte, 0, size), entryFormat), e.Mark[:]...)
	data = bigEndian.AppendUint64(append(data, timeBytes(e.time)...), uint64(e.maxAddresses))
	for _, op := range e.Ops {
		var first, second []byte
		switch op.what {
		case addEvent:
			first, second = timeBytes(op.event.Record.expires()), op.event.Record.JSON()
		case expireEvent:
			first = op.id[:]
		case setRule, clearRule:
			first, second = append([]byte{byte(op.set)}, op.subject...), []byte(op.note)
		}
		data = appendSized(appendSized(append(data, op.what), first), second)
	}
	return data
}

var errBadEntry = errors.New("it is damaged, or a later release wrote it")

// MarkOf reads no more of an encoded entry than its mark.
func MarkOf(data []byte) (Mark, error) {
	if len(data) < entryHeader || data[0] != entryFormat {
		return Mark{}, errBadEntry
	}
	return Mark(data[1:]), nil
}

// DecodeEntry does all the work on an entry that need not hold up the writer.
func (s *Store) DecodeEntry(data []byte) (*Entry, error) {
	mark, err := MarkOf(data)
	if err != nil {
		return nil, err
	}
	terms := data[1+len(mark):]
	e := &Entry{Mark: mark, time: nostr.Timestamp(bigEndian.Uint64(terms)), maxAddresses: int(bigEndian.Uint64(terms[8:]))}
	for data = data[entryHeader:]; len(data) > 0; {
		op := Op{what: data[0]}
		first, rest, _ := cutSized(data[1:])
		second, rest, whole := cutSized(rest)
		switch data = rest; {
		case !whole:
			return nil, errBadEntry
		case op.what == addEvent && len(first) == timeSize:
			if op.event, err = s.decodeEvent(second, nostr.Timestamp(bigEndian.Uint64(first))); err != nil {
				return nil, fmt.Errorf("%w: %w", errBadEntry, err)
			}
		case op.what == expireEvent && len(first) == len(op.id):
			op.id = [32]byte(first)
		case (op.what == setRule || op.what == clearRule) && len(first) > 0:
			op.set, op.subject, op.note = RuleSet(first[0]), string(first[1:]), string(second)
		case op.what != settleRules:
			return nil, errBadEntry
		}
		e.Ops = append(e.Ops, op)
	}
	return e, nil
}

func (s *Store) decodeEvent(text []byte, expires nostr.Timestamp) (Prepared, error) {
	var event nostr.Event
	if err := event.UnmarshalJSON(text); err != nil {
		return Prepared{}, err
	}
	record, err := NewRecord(&event, expires)
	if err != nil {
		return Prepared{}, err
	}
	return Prepared{Record: record, digest: s.digest(&event)}, nil
}
