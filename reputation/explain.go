package reputation

import (
	"cmp"
	"fmt"
	"slices"
)

// Bound names the limit that decided a score. Later versions may add more.
type Bound string

// The score is the lowest of these limits.
const (
	BoundUnreviewed Bound = "unreviewed" // no review carried weight
	BoundEvidence   Bound = "evidence"   // the weighted ratings, less a margin for doubt
	BoundRecent     Bound = "recent"     // recent ratings are much worse than earlier ones
	BoundAnchors    Bound = "anchors"    // the anchors fared much worse than the crowd
)

// Reason names why a buyer's reviews weigh what they do. Later versions may add more.
type Reason string

// Why a buyer has the voice it has.
const (
	ReasonAnchor     Reason = "anchor"
	ReasonStanding   Reason = "standing"
	ReasonNoStanding Reason = "no-standing"
)

// Explanation is a provider's score and what it rests on.
type Explanation struct {
	Score   Score
	Bound   Bound
	Summary []string // sentences, to be read in order

	// The cheapest and the dearest job that carried weight, in millisatoshis; 0 if none did.
	MinAmount, MaxAmount int64

	Counted    Group // heaviest first
	PassedOver Group // latest first
}

// Group totals some buyers, and lists the first of them.
type Group struct {
	Buyers, Reviews int
	Listed          []Opinion
}

// Opinion is one buyer's part in a provider's score.
type Opinion struct {
	Buyer   Key
	Rating  float64 // its reviews merged into one, 0 to 1
	Weight  float64
	Share   float64 // of all the weight behind the score, 0 to 1
	Reason  Reason
	Why     string // Reason as a sentence
	Reviews int
	Latest  []WeighedReview // newest first
}

// WeighedReview is a review and its part of its buyer's Weight.
type WeighedReview struct {
	Review
	Weight float64
}

// Explain says what a provider's score rests on. It lists at most limit buyers
// in each group and limit reviews of each buyer; totals cover all of them.
func (r *Ranking) Explain(provider Key, limit int) Explanation {
	i, ok := find(r.files, provider)
	if !ok {
		return Explanation{Score: Unreviewed(), Bound: BoundUnreviewed, Summary: []string{"It has no verified reviews."}}
	}
	var x Explanation
	f, total := r.files[i], 0.0
	x.Score, x.Bound = r.score(f)
	byBuyer := map[uint32][]entry{}
	for _, e := range slices.Backward(f.entries) {
		if e.time <= r.asOf {
			byBuyer[e.buyer] = append(byBuyer[e.buyer], e)
		}
	}
	for _, p := range f.pairs {
		total += mul(r.voice[p.buyer], p.weight)
	}
	for _, p := range f.pairs {
		o := Opinion{Buyer: r.buyers[p.buyer], Rating: p.rating, Weight: r.voice[p.buyer] * p.weight, Reviews: len(byBuyer[p.buyer])}
		g := &x.PassedOver
		o.Reason, o.Why = ReasonNoStanding, "This buyer has no standing."
		if o.Weight > 0 {
			g, o.Share = &x.Counted, o.Weight/total
			o.Reason, o.Why = ReasonStanding, "This buyer has bought from providers that the anchors liked."
		}
		if r.anchor[p.buyer] {
			o.Reason, o.Why = ReasonAnchor, "This buyer is an anchor."
		}
		for _, e := range byBuyer[p.buyer] {
			if o.Weight > 0 {
				x.MinAmount, x.MaxAmount = min(cmp.Or(x.MinAmount, e.amount), e.amount), max(x.MaxAmount, e.amount)
			}
			if len(o.Latest) < limit {
				o.Latest = append(o.Latest, WeighedReview{Review{e.id, o.Buyer, provider, e.rating, e.amount, e.time}, o.Weight / float64(o.Reviews)})
			}
		}
		g.Buyers, g.Reviews, g.Listed = g.Buyers+1, g.Reviews+o.Reviews, append(g.Listed, o)
	}
	for _, g := range []*Group{&x.Counted, &x.PassedOver} {
		slices.SortStableFunc(g.Listed, func(a, b Opinion) int { return cmp.Compare(b.Weight, a.Weight) })
		g.Listed = g.Listed[:max(0, min(limit, len(g.Listed)))]
	}
	x.Summary = []string{fmt.Sprintf("%d of its %d verified reviews carried weight.", x.Counted.Reviews, f.reviews)}
	return x
}
