package catalog

import (
	"math/bits"
	"runtime"
	"slices"

	"github.com/souk-market/souk/protocol"
)

const (
	// A segment is full at either of these, which bounds the time and the memory that sealing one takes.
	segmentBytes = 4 << 20
	mostRows     = 1 << 13
	// A smaller segment will soon be merged, and stays in the heap.
	leastSpilled = 512 << 10

	postingSize = 3 // a row's index, and its term's hint
)

// Spill moves bytes out of the heap. It returns a read-only copy and
// what frees it, or nil if they have to stay.
type Spill func(parts ...[]byte) (joined []byte, free func())

// segment is some offers and an index of their terms. Once sealed, it changes only by offers being dropped.
// Neither depends on scores, so a new ranking leaves them as they are.
type segment struct {
	rows    []row
	entries []byte

	// The rows with a term are among the postings from starts[b] to starts[b+1], where b is the term's bucket.
	starts   []uint32
	postings []byte

	// Only the stock reads these.
	inStock int
	isFull  bool
}

// row holds all that ordering needs, so that a scan seldom reads the entry.
type row struct {
	price     protocol.Msat
	lot       uint64
	published int64
	dropped   uint64 // the number of the change that took it out of stock, or zero; atomic
	seller    uint32 // the provider's number in the roster
	entryAt   uint32
}

func (r *row) place(scores *Scores) Place {
	score, _ := scores.of(r.seller)
	return Place{scores.isStale(r.published), score, r.price, r.lot}
}

// entry lends a row's entry for as long as the segment is reachable.
func (s *segment) entry(r *row) entry { return s.entries[r.entryAt:] }

func (s *segment) add(r row, e entry) {
	r.entryAt = uint32(len(s.entries))
	s.rows, s.entries = append(s.rows, r), append(s.entries, e[:e.size()]...)
	s.inStock++
}

// seal indexes the segment and moves it out of the memory in which it grew, which it returns for the next.
func (s *segment) seal(spill Spill) (next *segment) {
	next = &segment{rows: s.rows[:0], entries: s.entries[:0]}
	s.rows = slices.Clone(s.rows)
	s.index()
	if spill != nil && len(s.entries) >= leastSpilled {
		if joined, free := spill(s.entries, s.postings); joined != nil {
			s.entries, s.postings = joined[:len(s.entries)], joined[len(s.entries):]
			runtime.AddCleanup(s, func(free func()) { free() }, free)
			return next
		}
	}
	s.entries = slices.Clone(s.entries)
	return next
}

// index is a counting sort: filling from the back moves each bucket's mark from its end to its start.
func (s *segment) index() {
	s.starts = make([]uint32, 1<<bits.Len(uint(len(s.rows)))+1)
	for i := range s.rows {
		for t := range s.entry(&s.rows[i]).terms {
			s.starts[s.bucket(t)] += postingSize
		}
	}
	var end uint32
	for b, size := range s.starts {
		end += size
		s.starts[b] = end
	}
	s.postings = make([]byte, end)
	for i := len(s.rows) - 1; i >= 0; i-- {
		for t := range s.entry(&s.rows[i]).terms {
			start := &s.starts[s.bucket(t)]
			*start -= postingSize
			native.PutUint16(s.postings[*start:], uint16(i))
			s.postings[*start+2] = t.hint()
		}
	}
}

func (s *segment) bucket(t term) int { return int(t) & (len(s.starts) - 2) }

func (s *segment) postingsOf(t term) []byte {
	b := s.bucket(t)
	return s.postings[s.starts[b]:s.starts[b+1]]
}
