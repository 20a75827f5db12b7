package catalog

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/souk-market/souk/protocol"
)

// segment is an index of some entries, in the order of one table of scores. It never changes.
type segment struct {
	rows    []row    // best first
	entries []*entry // of each row

	// The entries with a term are among postings[starts[b]:starts[b+1]], where b is
	// the term's bucket. Postings are indexes into rows, rising within a bucket.
	starts, postings []uint32
	hints            []byte // of each posting's term
}

// row holds all that ordering needs, so that a scan seldom reads an entry.
type row struct {
	score     float64
	price     protocol.Msat
	lot       uint64
	published int64
	seller    uint32 // the provider's number in the roster
	stale     bool
}

// stocked is an offer on its way into a segment.
type stocked struct {
	row
	*entry
}

// A segment with fewer rows will soon be merged into another, and stays in the heap.
const leastSpilled = 3000

func (r *row) place() Place { return Place{r.stale, r.score, r.price, r.lot} }

func (r *row) placeUnder(scores *Scores) Place {
	score, _ := scores.of(r.seller)
	return Place{scores.isStale(r.published), score, r.price, r.lot}
}

func newSegment(offers []stocked, scores *Scores, spill Spill) *segment {
	s := &segment{
		rows: make([]row, len(offers)), entries: make([]*entry, len(offers)),
		starts: make([]uint32, 1<<min(bits.Len(uint(len(offers))), hintShift)+1),
	}
	for i := range offers {
		o := &offers[i]
		place := o.placeUnder(scores)
		o.stale, o.score = place.Stale, place.Score
		for _, t := range o.terms() {
			s.starts[s.bucket(t)]++
		}
	}
	slices.SortFunc(offers, func(a, b stocked) int { return a.place().Compare(b.place()) })

	// A counting sort: filling from the back moves each bucket's mark from its end to its start.
	var end uint32
	for b, size := range s.starts {
		end += size
		s.starts[b] = end
	}
	s.postings, s.hints = make([]uint32, end), make([]byte, end)
	for i := len(s.rows) - 1; i >= 0; i-- {
		s.rows[i], s.entries[i] = offers[i].row, offers[i].entry
		for _, t := range offers[i].terms() {
			start := &s.starts[s.bucket(t)]
			*start--
			s.postings[*start], s.hints[*start] = uint32(i), t.hint()
		}
	}
	if len(s.rows) >= leastSpilled {
		spillFor(s, spill, arrayAt(&s.rows), arrayAt(&s.starts), arrayAt(&s.postings), arrayAt(&s.hints))
	}
	return s
}

func (s *segment) bucket(t term) int { return int(t) & (len(s.starts) - 2) }

func (s *segment) candidates(t term) []uint32 {
	b := s.bucket(t)
	return s.postings[s.starts[b]:s.starts[b+1]]
}

// holders yields the indexes, from first on, of the rows that may have a term and pass a sieve.
func (s *segment) holders(t term, first uint32, others sieve) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		postings, hints, mask := s.candidates(t), s.hints[s.starts[s.bucket(t)]:], t.hintMask()
		skipped, _ := slices.BinarySearch(postings, first)
		for i := skipped; i < len(postings); i++ {
			if (hints[i]^t.hint())&mask == 0 && others.passes(postings[i]) && !yield(postings[i]) {
				return
			}
		}
	}
}

// narrowest picks the condition that leaves the fewest candidates, or nil if none leaves out any.
func (s *segment) narrowest(conditions [][]term) (best []term) {
	fewest := len(s.rows)
	for _, terms := range conditions {
		size := 0
		for _, t := range terms {
			size += len(s.candidates(t))
		}
		if len(terms) > 0 && size < fewest {
			best, fewest = terms, size
		}
	}
	return best
}

// sieve holds the postings of terms that a match must have. Most candidates
// fail one of them, which is far cheaper to see here than in their text.
type sieve [][]uint32

// sieve covers the conditions of one term, but for the term that is being scanned.
func (s *segment) sieve(conditions [][]term, scanned term) (others sieve) {
	for _, terms := range conditions {
		if len(terms) == 1 && terms[0] != scanned {
			others = append(others, s.candidates(terms[0]))
		}
	}
	return others
}

// passes must be asked about rising indexes, as it drops the postings that lie behind.
func (v sieve) passes(at uint32) bool {
	for i, postings := range v {
		reach := 1
		for reach < len(postings) && postings[reach-1] < at {
			reach *= 2
		}
		behind, found := slices.BinarySearch(postings[:min(reach, len(postings))], at)
		if v[i] = postings[behind:]; !found {
			return false
		}
	}
	return true
}
