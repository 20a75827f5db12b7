package catalog

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// shelf is a segment in the order of one table of scores. It never changes.
type shelf struct {
	*segment
	scores *Scores
	order  []uint16 // the rows' indexes, best first
	ranks  []uint16 // each row's place in order
}

func newShelf(s *segment) *shelf {
	order := make([]uint16, len(s.rows))
	for i := range order {
		order[i] = uint16(i)
	}
	return &shelf{segment: s, order: order}
}

// orderedBy starts from the present order, which new scores mostly leave standing.
func (s *shelf) orderedBy(scores *Scores) *shelf {
	if s.scores == scores {
		return s
	}
	places := make([]Place, len(s.rows))
	for i := range s.rows {
		places[i] = s.rows[i].place(scores)
	}
	next := &shelf{s.segment, scores, slices.Clone(s.order), make([]uint16, len(s.order))}
	slices.SortFunc(next.order, func(a, b uint16) int { return places[a].Compare(places[b]) })
	for rank, i := range next.order {
		next.ranks[i] = uint16(rank)
	}
	return next
}

func (s *shelf) at(rank int) *row { return &s.rows[s.order[rank]] }

// sieve finds the rows that may have a term of every condition. It passes over a condition
// that most rows could meet, as reading a few entries in vain then costs less than its postings.
func (s *shelf) sieve(conditions [][]term, passed *rankSet) {
	const commonAtOneIn = 3
	used := len(s.rows)/64 + 1
	for i := range used {
		passed[i] = math.MaxUint64
	}
	for _, terms := range conditions {
		size := 0
		for _, t := range terms {
			size += len(s.postingsOf(t)) / postingSize
		}
		if len(terms) == 0 || size > len(s.rows)/commonAtOneIn {
			continue
		}
		var met rankSet
		for _, t := range terms {
			s.mark(t, &met)
		}
		for i := range used {
			passed[i] &= met[i]
		}
	}
}

func (s *shelf) mark(t term, holders *rankSet) {
	hint, mask := t.hint(), t.hintMask()
	for postings := s.postingsOf(t); len(postings) >= postingSize; postings = postings[postingSize:] {
		if (postings[2]^hint)&mask == 0 {
			rank := s.ranks[native.Uint16(postings)]
			holders[rank/64] |= 1 << (rank % 64)
		}
	}
}

// rankSet is some of a shelf's ranks.
type rankSet [mostRows/64 + 1]uint64

// between yields the ranks from first up to end, in order.
func (r *rankSet) between(first, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := first / 64; i*64 < end; i++ {
			for word := r[i]; word != 0; word &= word - 1 {
				if rank := i*64 + bits.TrailingZeros64(word); rank >= end || rank >= first && !yield(rank) {
					return
				}
			}
		}
	}
}
