package catalog

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

// Roster numbers providers, so that a table of scores is a plain array. A
// number is never reused, since old tables go by it. The zero value is ready
// and safe for concurrent use.
type Roster struct {
	mu      sync.Mutex
	numbers map[halfKey]uint32
	keys    []Key // only ever appended to, so tables share it
}

// halfKey is enough of a key that nobody can match another's.
type halfKey [16]byte

func (r *Roster) number(provider Key) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, known := r.numbers[halfKey(provider[:])]
	if !known {
		if r.numbers == nil {
			r.numbers = map[halfKey]uint32{}
		}
		n = uint32(len(r.keys))
		r.numbers[halfKey(provider[:])], r.keys = n, append(r.keys, provider)
	}
	return n
}

func (r *Roster) all() []Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys
}

// Scores is as much of a ranking as ordering offers needs. It is small enough
// to keep for many viewers, and for those still paging through an older order.
type Scores struct {
	ID       uint64 // random
	AsOf     time.Time
	Anchored bool
	Reviews  int // verified, of all providers

	keys    []Key
	values  []float64
	reviews []int32
}

var unreviewed = reputation.Unreviewed().Value

// Tabulate copies the scores out of a ranking.
func (r *Roster) Tabulate(ranking *reputation.Ranking) *Scores {
	size := len(r.all())
	s := &Scores{
		ID: rand.Uint64(), AsOf: ranking.AsOf(), Anchored: ranking.Anchored(),
		values: make([]float64, size), reviews: make([]int32, size),
	}
	for provider, score := range ranking.All() {
		n := int(r.number(provider))
		for len(s.values) <= n {
			s.values, s.reviews = append(s.values, 0), append(s.reviews, 0)
		}
		s.values[n], s.reviews[n] = score.Value, int32(score.Reviews)
		s.Reviews += score.Reviews
	}
	s.keys = r.all()
	return s
}

// Len is the number of slots in the table. Some hold providers without reviews.
func (s *Scores) Len() int { return len(s.values) }

// At returns what a slot holds.
func (s *Scores) At(slot int) (provider Key, score float64, reviews int) {
	score, reviews = s.of(uint32(slot))
	return s.keys[slot], score, reviews
}

func (s *Scores) of(seller uint32) (score float64, reviews int) {
	if int(seller) >= len(s.values) || s.reviews[seller] == 0 {
		return unreviewed, 0
	}
	return s.values[seller], int(s.reviews[seller])
}

// isStale goes by the table's time rather than the clock, so that one table gives one order.
func (s *Scores) isStale(published int64) bool {
	return published < s.AsOf.Unix()-int64(protocol.StaleAfter/time.Second)
}
