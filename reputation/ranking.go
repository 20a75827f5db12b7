package reputation

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// Score is what a ranking says of one provider.
type Score struct {
	Value    float64 // 0 to 1, a cautious estimate; providers are ranked on it
	Expected float64 // 0 to 1, the rating that the next buyer is likely to give
	Reviews  int     // verified reviews, whether or not they carried weight
}

// Rank is the score as a whole number from 0 to 100.
func (s Score) Rank() int { return int(math.Round(100 * s.Value)) }

// Unreviewed is the score of a provider that no review speaks for or against.
func Unreviewed() Score { return Score{Value: unreviewed, Expected: usualRating} }

// Ranking holds every provider's score at one moment. It never changes, and
// is safe for concurrent use.
type Ranking struct {
	*snapshot
	anchors []uint32 // the operator's, by number
	trust   *trust
	hearsay *trust  // breaks ties in a young market; usually nil
	lowest  float64 // in a young market, the lowest score among the liked providers
	scores  []Score // by file
}

// AsOf is the moment that the ranking describes, to the second.
func (r *Ranking) AsOf() time.Time { return time.Unix(r.asOf, 0) }

// Anchored reports whether weight flows from anchors. Without any it flows
// from the busiest buyers, who may be fakes: browse that order, never sign it.
func (r *Ranking) Anchored() bool { return r.trust.anchored }

// Score returns a provider's score, which is Unreviewed if it has no reviews.
func (r *Ranking) Score(provider Key) Score {
	if i, ok := find(r.files, provider); ok {
		return r.scores[i]
	}
	return Unreviewed()
}

// All yields the providers that have reviews, in key order.
func (r *Ranking) All() iter.Seq2[Key, Score] {
	return func(yield func(Key, Score) bool) {
		for i, f := range r.files {
			if f.reviews > 0 && !yield(f.provider, r.scores[i]) {
				return
			}
		}
	}
}

// ForViewer ranks the same reviews with the viewer as one more anchor, whose bad
// experience overrules even the others'. It returns r itself, and quickly, if
// the viewer has no reviews.
func (r *Ranking) ForViewer(viewer Key) *Ranking {
	n := slices.Index(r.buyers, viewer)
	if n < 0 || r.habits[n].providers == 0 {
		return r
	}
	return r.rank(roots{anchors: r.anchors, viewers: []uint32{uint32(n)}, anchored: true})
}

// WorthTrying returns, best first, the providers among the top few that no
// anchor has bought from. A trial purchase by an anchor confirms or sinks them.
func (r *Ranking) WorthTrying(top int) []Key {
	var leaders []int
	floor := Unreviewed().Rank()
	for i, s := range r.scores {
		if s.Rank() > floor {
			leaders = append(leaders, i)
		}
	}
	slices.SortStableFunc(leaders, func(a, b int) int { return cmp.Compare(r.scores[b].Value, r.scores[a].Value) })
	var untried []Key
	for _, i := range leaders[:max(0, min(top, len(leaders)))] {
		if !r.Anchored() || !slices.ContainsFunc(r.files[i].pairs, func(p pair) bool { return r.trust.buyers[p.buyer].anchor }) {
			untried = append(untried, r.files[i].provider)
		}
	}
	return untried
}

func (s *snapshot) rank(from roots) *Ranking {
	r := &Ranking{snapshot: s, lowest: 1, scores: make([]Score, len(s.files))}
	if from.anchored {
		r.anchors = from.anchors
	}
	r.trust, r.hearsay = s.trustFrom(from)
	if r.trust.young {
		for _, f := range r.trust.liked {
			if v := r.trust.judge(f); v.Value > unreviewed {
				r.lowest = min(r.lowest, v.Value)
			}
		}
	}
	for i, f := range s.files {
		r.scores[i] = r.judge(f).Score
	}
	return r
}

// judge adds to the trusted buyers' verdict the two rules for a market in
// which the anchors have liked few providers.
func (r *Ranking) judge(f *file) verdict {
	v := r.trust.judge(f)
	if r.trust.young && !v.liked && v.Value > v.byAnchors {
		// Scaling, where a cap would tie them, keeps these providers in order.
		room := max(0, r.lowest-v.byAnchors) / (1 - v.byAnchors)
		v.limit(v.byAnchors+mul(room, v.Value-v.byAnchors), BoundYoung)
	}
	if r.hearsay != nil && v.bound == BoundUnreviewed {
		if heard := r.hearsay.judge(f); heard.bound != BoundUnreviewed {
			v.Value, v.bound = unreviewed+mul(hearsayWeight, heard.Value-unreviewed), BoundHearsay
		}
	}
	return v
}

// busiest returns the n buyers who bought from the most providers.
func (s *snapshot) busiest(n int) []uint32 {
	busier := func(a, b uint32) int {
		return cmp.Or(cmp.Compare(s.habits[b].providers, s.habits[a].providers), compareKeys(&s.buyers[a], &s.buyers[b]))
	}
	var top []uint32
	for b := range uint32(len(s.habits)) {
		if s.habits[b].providers > 0 && (len(top) < n || busier(b, top[n-1]) < 0) {
			at, _ := slices.BinarySearchFunc(top, b, busier)
			top = slices.Insert(top[:min(len(top), n-1)], at, b)
		}
	}
	return top
}
