package reputation

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	sat = 1000
	day = 24 * hour
)

var now = time.Unix(1_800_000_000, 0)

func key(name ...any) Key { return sha256.Sum256(fmt.Appendln(nil, name...)) }

// record is a list of reviews and the anchors to rank them by.
type record struct {
	reviews []Review
	anchors []Key
}

func (r *record) review(buyer, provider Key, rating float64, sats int64, daysAgo float64) {
	n := len(r.reviews)
	id := [32]byte{byte(n), byte(n >> 8), byte(n >> 16)}
	r.reviews = append(r.reviews, Review{id, buyer, provider, rating, sats * sat, now.Unix() - int64(daysAgo*day)})
}

func (r *record) market() *Market {
	var m Market
	for _, review := range r.reviews {
		m.Add(review)
	}
	return &m
}

func (r *record) rank() *Ranking { return r.market().Rank(r.anchors, now) }

// stall is a provider and the truth about it.
type stall struct {
	key     Key
	success float64 // the chance that a job goes well
	price   int64   // sats
}

// world is a seeded market whose truth is known.
type world struct {
	record
	*rand.Rand
	stalls   []*stall // most popular first
	shoppers []Key    // most active first
	volume   int64    // sats paid by honest buyers
	keys     int
}

const historyDays = 120

// newWorld has 100 providers, 1,200 buyers, 10,000 jobs and four anchors with 25 jobs each.
func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	w.stalls, w.shoppers = w.town(100, 1200, 10_000)
	w.anchors = w.newKeys(4)
	for _, anchor := range w.anchors {
		for range 25 {
			w.buy(anchor, skewed(w, w.stalls), w.past())
		}
	}
	return w
}

// town adds providers, and buyers who trade with them and nobody else.
func (w *world) town(providers, buyers, jobs int) (stalls []*stall, shoppers []Key) {
	for range providers {
		shortfall := w.Float64()
		stalls = append(stalls, w.newStall(0.99-0.3*shortfall-0.3*shortfall*shortfall*shortfall))
	}
	shoppers = w.newKeys(buyers)
	for range jobs {
		w.buy(skewed(w, shoppers), skewed(w, stalls), w.past())
	}
	return stalls, shoppers
}

// skewed favours the front of a list: the first tenth gets nearly a third of the draws.
func skewed[T any](w *world, items []T) T {
	u := w.Float64()
	return items[int(u*u*float64(len(items)))]
}

func (w *world) past() float64 { return historyDays * w.Float64() }

func (w *world) newKeys(n int) []Key {
	keys := make([]Key, n)
	for i := range keys {
		w.keys++
		keys[i] = key(w.keys)
	}
	return keys
}

func (w *world) newStall(success float64) *stall {
	prices := []int64{20, 30, 50, 50, 80, 120, 250}
	return &stall{w.newKeys(1)[0], success, prices[w.IntN(len(prices))]}
}

// shells are providers that would deliver nothing.
func (w *world) shells(n int) (stalls []*stall) {
	for range n {
		stalls = append(stalls, w.newStall(0))
	}
	return stalls
}

// opinion rates a job in fifths, as people give stars.
func (w *world) opinion(s *stall) float64 {
	if w.Float64() < s.success {
		return []float64{0.8, 1, 1}[w.IntN(3)]
	}
	return []float64{0, 0.2, 0.4}[w.IntN(3)]
}

func (w *world) buy(buyer Key, s *stall, daysAgo float64) {
	w.volume += s.price
	w.review(buyer, s.key, w.opinion(s), s.price, daysAgo)
}

// rate has every key give every stall the same rating, within the last month.
func (w *world) rate(keys []Key, stalls []*stall, rating float64) {
	for _, k := range keys {
		for _, s := range stalls {
			w.review(k, s.key, rating, s.price, 30*w.Float64())
		}
	}
}

// puppets spend a share of the market's volume, truthfully, at the stalls that choose gives each.
func (w *world) puppets(share float64, choose func() []*stall) (keys []Key) {
	for budget := int64(share * float64(w.volume)); budget > 0; {
		k := w.newKeys(1)[0]
		for _, s := range choose() {
			budget -= s.price
			w.review(k, s.key, w.opinion(s), s.price, 30*w.Float64())
		}
		keys = append(keys, k)
	}
	return keys
}

// likeAnyone chooses n stalls as an honest buyer would.
func (w *world) likeAnyone(n int) func() []*stall {
	return func() (chosen []*stall) {
		for range n {
			chosen = append(chosen, skewed(w, w.stalls))
		}
		return chosen
	}
}

// knowingly chooses n stalls among those that anchors liked, where spending earns the most.
func (w *world) knowingly(n int) func() []*stall {
	liked := w.liked()
	return func() (chosen []*stall) {
		for _, i := range w.Perm(len(liked))[:n] {
			chosen = append(chosen, liked[i])
		}
		return chosen
	}
}

// liked returns the stalls that an anchor liked, most popular first.
func (w *world) liked() []*stall {
	liked := map[Key]bool{}
	for _, f := range w.rank().trust.liked {
		liked[f.provider] = true
	}
	return slices.DeleteFunc(slices.Clone(w.stalls), func(s *stall) bool { return !liked[s.key] })
}

func best(stalls []*stall, n int) []*stall {
	return sortedBy(stalls, func(s *stall) float64 { return s.success })[:n]
}

func sortedBy(stalls []*stall, score func(*stall) float64) []*stall {
	return slices.SortedStableFunc(slices.Values(stalls), func(a, b *stall) int { return cmp.Compare(score(b), score(a)) })
}

// averages is the ranking to beat: each provider's plain mean rating.
func (r *record) averages() func(*stall) float64 {
	tallies := map[Key]tally{}
	for _, review := range r.reviews {
		t := tallies[review.Provider]
		t.add(1, review.Rating)
		tallies[review.Provider] = t
	}
	return func(s *stall) float64 { return tallies[s.key].praise / math.Max(1, tallies[s.key].weight) }
}

func (r *Ranking) values() func(*stall) float64 {
	return func(s *stall) float64 { return r.Score(s.key).Value }
}
