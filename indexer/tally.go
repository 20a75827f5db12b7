package indexer

import (
	"bytes"
	"cmp"

	"github.com/souk-market/souk/reputation"
)

// tally keeps the newest review of each payment in the market. Older ones wait
// behind it, and count again if it is deleted.
type tally struct {
	market reputation.Market
	// A map of whole verdicts would take twice the memory, as maps leave up to half their slots empty.
	counted  map[payment]int32 // indexes verdicts
	verdicts []verdict
	vacant   []int32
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
		t.counted, t.replaced = map[payment]int32{}, map[payment]map[verdict]struct{}{}
	}
	added := review.verdict()
	slot, reviewed := t.counted[review.payment]
	switch {
	case !reviewed:
		slot = t.vacancy()
		t.counted[review.payment] = slot
	case added.replaces(t.verdicts[slot]):
		t.setAside(review.payment, t.verdicts[slot])
		t.market.Remove(review.with(t.verdicts[slot]))
	default:
		t.setAside(review.payment, added)
		return
	}
	t.verdicts[slot] = added
	t.market.Add(review.Review)
}

func (t *tally) vacancy() (slot int32) {
	if last := len(t.vacant) - 1; last >= 0 {
		slot, t.vacant = t.vacant[last], t.vacant[:last]
		return slot
	}
	t.verdicts = append(t.verdicts, verdict{})
	return int32(len(t.verdicts) - 1)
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
	if slot, ok := t.counted[review.payment]; ok && t.verdicts[slot] == leaving {
		t.market.Remove(review.Review)
		if next, ok := newest(waiting); ok {
			delete(waiting, next)
			t.verdicts[slot] = next
			t.market.Add(review.with(next))
		} else {
			delete(t.counted, review.payment)
			t.vacant = append(t.vacant, slot)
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
