package indexer

import (
	"bytes"
	"cmp"

	"github.com/souk-market/souk/reputation"
)

// tally keeps the newest review of each payment in the market. Older ones wait
// behind it, and count again if it is deleted.
type tally struct {
	market   reputation.Market
	counted  map[payment]verdict
	replaced map[payment]map[verdict]struct{}
}

// verdict is all in which two reviews of one payment can differ.
type verdict struct {
	id                      [32]byte
	rating                  float64
	amount, quoted, written int64
}

func (e evidenced) verdict() verdict { return verdict{e.ID, e.Rating, e.Amount, e.Time, e.written} }

// with returns the review of the same payment that gave another verdict.
func (e evidenced) with(v verdict) reputation.Review {
	return reputation.Review{ID: v.id, Buyer: e.Buyer, Provider: e.Provider, Rating: v.rating, Amount: v.amount, Time: v.quoted}
}

// replaces breaks a tie as NIP-01 does, for the lower id.
func (v verdict) replaces(other verdict) bool {
	return cmp.Or(cmp.Compare(v.written, other.written), bytes.Compare(other.id[:], v.id[:])) > 0
}

func (t *tally) add(review evidenced) {
	if t.counted == nil {
		t.counted, t.replaced = map[payment]verdict{}, map[payment]map[verdict]struct{}{}
	}
	added := review.verdict()
	if held, ok := t.counted[review.payment]; ok {
		if held == added {
			return
		}
		if held.replaces(added) {
			t.setAside(review.payment, added)
			return
		}
		t.setAside(review.payment, held)
		t.market.Remove(review.with(held))
	}
	t.counted[review.payment] = added
	t.market.Add(review.Review)
}

func (t *tally) setAside(paid payment, older verdict) {
	if t.replaced[paid] == nil {
		t.replaced[paid] = map[verdict]struct{}{}
	}
	t.replaced[paid][older] = struct{}{}
}

func (t *tally) remove(review evidenced) {
	leaving, waiting := review.verdict(), t.replaced[review.payment]
	delete(waiting, leaving)
	if t.counted[review.payment] == leaving {
		delete(t.counted, review.payment)
		t.market.Remove(review.Review)
		if next, ok := newest(waiting); ok {
			delete(waiting, next)
			t.counted[review.payment] = next
			t.market.Add(review.with(next))
		}
	}
	if len(waiting) == 0 {
		delete(t.replaced, review.payment)
	}
}

func newest(verdicts map[verdict]struct{}) (best verdict, found bool) {
	for v := range verdicts {
		if !found || v.replaces(best) {
			best, found = v, true
		}
	}
	return best, found
}
