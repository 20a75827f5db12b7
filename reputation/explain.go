package reputation

import (
	"cmp"
	"slices"
	"sort"
)

// Bound names the rule that decided a score. Later versions may add more.
type Bound string

// The rules that can decide a score.
const (
	BoundUnreviewed Bound = "unreviewed" // no review carried weight
	BoundEvidence   Bound = "evidence"   // the weighted ratings, less a margin for doubt
	BoundBacking    Bound = "backing"    // those who praise it have spent too little to lift it further
	BoundShielded   Bound = "shielded"   // those who complain have spent too little to sink it further
	BoundRecent     Bound = "recent"     // its latest ratings are much worse than earlier ones
	BoundMoney      Bound = "money"      // its dear jobs went much worse than its cheap ones
	BoundAnchors    Bound = "anchors"    // the anchors fared much worse than the crowd
	BoundViewer     Bound = "viewer"     // the viewer fared much worse than the others
	BoundYoung      Bound = "young"      // in a young market, it stays below the providers that anchors liked
	BoundHearsay    Bound = "hearsay"    // no review carried weight, but hearsay breaks the tie
)

// Reason names why a buyer's reviews weigh what they do. Later versions may add more.
type Reason string

// Why a buyer has the voice it has.
const (
	ReasonAnchor     Reason = "anchor"
	ReasonSeed       Reason = "seed" // stands in for an anchor, in an unanchored ranking
	ReasonStanding   Reason = "standing"
	ReasonDissent    Reason = "dissent" // has standing, but keeps contradicting other buyers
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
	Weight  float64 // 1 is one new review by a buyer in good standing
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

// testimony is a pair with the reviews behind it.
type testimony struct {
	*pair
	reviews []entry
	counts  float64 // its weight in the score
}

// Explain says what a provider's score rests on. It lists at most limit buyers
// in each group and limit reviews of each buyer; totals cover all of them.
func (r *Ranking) Explain(provider Key, limit int) Explanation {
	f := &file{provider: provider}
	if i, ok := find(r.files, provider); ok {
		f = r.files[i]
	}
	v := r.judge(f)
	x := Explanation{Score: v.Score, Bound: v.bound}
	counted := shortlist{limit: limit, before: func(a, b testimony) bool { return a.counts > b.counts }}
	passedOver := shortlist{limit: limit, before: func(a, b testimony) bool {
		return a.reviews[len(a.reviews)-1].time > b.reviews[len(b.reviews)-1].time
	}}
	next := 0
	for reviews := range byBuyer(f.entries) {
		if reviews = datedBy(reviews, r.asOf); len(reviews) == 0 {
			continue
		}
		p := &f.pairs[next]
		next++
		t := testimony{p, reviews, r.trust.buyers[p.buyer].voice() * p.weight()}
		if t.counts == 0 {
			passedOver.add(t)
			continue
		}
		counted.add(t)
		for i := range reviews {
			amount := reviews[i].amount
			x.MinAmount, x.MaxAmount = min(cmp.Or(x.MinAmount, amount), amount), max(x.MaxAmount, amount)
		}
	}
	x.Counted, x.PassedOver = r.group(counted, provider, v), r.group(passedOver, provider, v)
	x.Summary = r.summary(x, v, len(f.entries)-f.reviews)
	return x
}

// shortlist counts testimonies and keeps the first few, however many a provider has minted.
type shortlist struct {
	Group
	limit  int
	before func(a, b testimony) bool
	first  []testimony
}

func (s *shortlist) add(t testimony) {
	s.Buyers++
	s.Reviews += len(t.reviews)
	at := sort.Search(len(s.first), func(i int) bool { return s.before(t, s.first[i]) })
	if at < s.limit {
		s.first = slices.Insert(s.first[:min(len(s.first), s.limit-1)], at, t)
	}
}

func (r *Ranking) group(s shortlist, provider Key, v verdict) Group {
	for _, t := range s.first {
		o := Opinion{Buyer: r.buyers[t.buyer], Rating: t.rating, Weight: t.counts, Reviews: len(t.reviews)}
		if t.counts > 0 {
			o.Share = t.counts / v.all.weight
		}
		o.Reason, o.Why = r.why(&r.trust.buyers[t.buyer])
		for _, e := range slices.Backward(t.reviews[max(0, len(t.reviews)-s.limit):]) {
			part := float64(e.amount) * e.fade(r.asOf, halfLifeDays) / t.spent
			o.Latest = append(o.Latest, WeighedReview{Review{e.id, o.Buyer, provider, e.rating, e.amount, e.time}, t.counts * part})
		}
		s.Listed = append(s.Listed, o)
	}
	return s.Group
}
