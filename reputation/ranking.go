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
func Unreviewed() Score { return Score{Value: cautious(0, 0), Expected: 0.5} }

// Ranking holds every provider's score at one moment. It never changes, and
// is safe for concurrent use.
type Ranking struct {
	*snapshot
	anchors []Key
	trust
	scores []Score // by file
}

// AsOf is the moment that the ranking describes, to the second.
func (r *Ranking) AsOf() time.Time { return time.Unix(r.asOf, 0) }

// Anchored reports whether weight flows from anchors. Without any it flows
// from the busiest buyers, who may be fakes: browse that order, never sign it.
func (r *Ranking) Anchored() bool { return len(r.anchors) > 0 }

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

// ForViewer ranks the same reviews with the viewer as one more anchor. It
// returns r itself, and quickly, if the viewer is an anchor or has no reviews.
func (r *Ranking) ForViewer(viewer Key) *Ranking {
	if slices.Contains(r.anchors, viewer) || !r.hasReviewsBy(viewer) {
		return r
	}
	return r.rank(append(slices.Clip(r.anchors), viewer))
}

func (s *snapshot) hasReviewsBy(buyer Key) bool {
	n := slices.Index(s.buyers, buyer)
	return n >= 0 && slices.ContainsFunc(s.files, func(f *file) bool {
		return slices.ContainsFunc(f.pairs, func(p pair) bool { return int(p.buyer) == n })
	})
}

// WorthTrying returns, best first, the providers among the top few that no
// anchor has bought from. A trial purchase by an anchor confirms or sinks them.
func (r *Ranking) WorthTrying(top int) []Key {
	var leaders []int
	floor := Unreviewed().Value
	for i, s := range r.scores {
		if s.Value > floor {
			leaders = append(leaders, i)
		}
	}
	slices.SortStableFunc(leaders, func(a, b int) int { return cmp.Compare(r.scores[b].Value, r.scores[a].Value) })
	var untried []Key
	for _, i := range leaders[:max(0, min(top, len(leaders)))] {
		if !r.Anchored() || !slices.ContainsFunc(r.files[i].pairs, func(p pair) bool { return r.anchor[p.buyer] }) {
			untried = append(untried, r.files[i].provider)
		}
	}
	return untried
}

func (s *snapshot) rank(anchors []Key) *Ranking {
	r := &Ranking{snapshot: s, anchors: slices.Clone(anchors), trust: s.spread(anchors), scores: make([]Score, len(s.files))}
	for i, f := range s.files {
		r.scores[i], _ = r.score(f)
	}
	return r
}
