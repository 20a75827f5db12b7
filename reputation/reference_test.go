package reputation

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// deal is one buyer's reviews of one provider, in the slow reference.
type deal struct {
	buyer, provider                         Key
	spent, jobs, rating, recent, recentRate float64
}

// reference follows docs/ranking.md for a well-anchored market, with maps and no caches.
type reference struct {
	deals                   []deal
	anchor                  map[Key]bool
	price, proof            float64
	leftOut                 int
	belief, purchases       map[Key]float64
	backing, standing, heed map[Key]float64
}

func referenceOf(r record) *reference {
	ref := &reference{anchor: map[Key]bool{}, belief: map[Key]float64{}, heed: map[Key]float64{}}
	for _, a := range r.anchors {
		ref.anchor[a] = true
	}
	merged := map[[2]Key][]Review{}
	for _, v := range r.reviews {
		k := [2]Key{v.Buyer, v.Provider}
		merged[k] = append(merged[k], v)
	}
	likes, liked := map[Key]float64{}, map[Key]bool{}
	for k, reviews := range merged {
		d := deal{buyer: k[0], provider: k[1]}
		d.jobs, d.spent, d.rating = faded(reviews, 180)
		d.recent, _, d.recentRate = faded(reviews, 4)
		ref.deals = append(ref.deals, d)
		ref.heed[d.buyer] = 1
		if ref.anchor[d.buyer] && d.rating > 0.5 {
			likes[d.buyer]++
			liked[d.provider] = true
		}
	}
	var prices []sample
	says := map[Key]float64{}
	for _, d := range ref.deals {
		if ref.anchor[d.buyer] && d.rating > 0.5 {
			says[d.buyer] = min(12, likes[d.buyer])
			prices = append(prices, sample{d.spent / d.jobs, says[d.buyer] / likes[d.buyer]})
		}
	}
	ref.price, ref.leftOut = median(prices), min(3, 1+len(liked)/12)
	ref.backing = ref.round(says, func(usual float64) float64 { return usual / 8 })
	ref.standing = ref.round(ref.backing, func(usual float64) float64 { return max(usual, 0.125) })
	var sum, squares float64
	for b := range ref.backing {
		if ref.backing[b] = min(100, ref.backing[b]); !ref.anchor[b] {
			sum, squares = sum+ref.backing[b], squares+ref.backing[b]*ref.backing[b]
		}
	}
	ref.proof = max(100, 9*squares/sum)
	ref.weighDissent()
	ref.weighDissent()
	return ref
}

func faded(reviews []Review, halfLife float64) (jobs, spent, rating float64) {
	for _, v := range reviews {
		days := float64(now.Unix()/hour-v.Time/hour) / 24
		left := math.Exp2(-math.Floor(256*days/halfLife+1e-9) / 256)
		jobs, spent, rating = jobs+left, spent+left*float64(v.Amount), rating+left*float64(v.Amount)*v.Rating
	}
	return jobs, spent, rating / spent
}

func (ref *reference) round(from map[Key]float64, bar func(float64) float64) map[Key]float64 {
	spent, credit, vouchers, revenue := map[Key]float64{}, map[Key]float64{}, map[Key]int{}, map[Key]float64{}
	for _, d := range ref.deals {
		spent[d.buyer] += d.spent
	}
	for _, d := range ref.deals {
		credit[d.provider] += from[d.buyer] * d.spent / spent[d.buyer] * max(0, 2*d.rating-1)
	}
	maps.DeleteFunc(credit, func(_ Key, c float64) bool { return c == 0 })
	for _, d := range ref.deals {
		if credit[d.provider]+ref.belief[d.provider] > 0 {
			vouchers[d.buyer]++
		}
	}
	for _, d := range ref.deals {
		if vouchers[d.buyer] > ref.leftOut || from[d.buyer] > 0 {
			revenue[d.provider] += d.spent / ref.price
		}
	}
	var densities []sample
	for p, c := range credit {
		densities = append(densities, sample{c / revenue[p], c})
	}
	full := bar(median(densities))
	for p, c := range credit {
		ref.belief[p] = max(ref.belief[p], min(1, c/revenue[p]/full))
	}
	believed := map[Key][]float64{}
	ref.purchases = map[Key]float64{}
	for _, d := range ref.deals {
		jobs := ref.belief[d.provider] * d.spent / ref.price
		believed[d.buyer] = append(believed[d.buyer], jobs)
		ref.purchases[d.buyer] += min(1, jobs)
	}
	standing := map[Key]float64{}
	for b, terms := range believed {
		standing[b] = sumWithoutLargest(terms, ref.leftOut)
	}
	return standing
}

func sumWithoutLargest(terms []float64, n int) (sum float64) {
	slices.Sort(terms)
	for _, term := range terms[:max(0, len(terms)-n)] {
		sum += term
	}
	return sum
}

func (ref *reference) weighDissent() {
	consensus, gaps := map[Key]tally{}, map[Key][]float64{}
	for _, d := range ref.deals {
		weight := ref.backing[d.buyer] * ref.backing[d.buyer] * ref.heed[d.buyer]
		if ref.anchor[d.buyer] {
			weight = 400
		}
		c := consensus[d.provider]
		c.add(weight*min(1, d.jobs), d.rating)
		consensus[d.provider] = c
	}
	for _, d := range ref.deals {
		if c := consensus[d.provider]; c.weight > 0 {
			gaps[d.buyer] = append(gaps[d.buyer], math.Pow(d.rating-c.mean(), 2))
		}
	}
	for b, terms := range gaps {
		ref.heed[b] = math.Pow(min(1, (0.15+0.1*ref.purchases[b])/sumWithoutLargest(terms, 1)), 4)
	}
}

func (ref *reference) score(provider Key) float64 {
	voice := func(d deal) float64 {
		if ref.anchor[d.buyer] {
			return 3
		}
		return min(1, ref.standing[d.buyer]) * ref.heed[d.buyer]
	}
	deals := slices.DeleteFunc(slices.Clone(ref.deals), func(d deal) bool { return d.provider != provider || voice(d) == 0 })
	var latest, worstLoss, backedLately, squares float64
	for _, d := range deals {
		latest = max(latest, min(1, d.recent))
		if d.rating < 0.5 {
			worstLoss = max(worstLoss, d.spent)
		}
	}
	var all, anchors, backing, recent, money tally
	for _, d := range deals {
		weight, stake, backed := min(2, d.jobs), voice(d)*min(worstLoss, d.spent), ref.backing[d.buyer]*ref.heed[d.buyer]
		all.add(voice(d)*weight, d.rating)
		money.add(stake, d.rating)
		squares += stake * stake / weight
		if ref.anchor[d.buyer] {
			anchors.add(weight, d.rating)
			recent.add(3*min(2, d.recent/latest), d.recentRate)
			backedLately += 3 * min(2, d.recent/latest)
		} else {
			backing.add(backed*min(1, d.jobs), d.rating)
			recent.add(voice(d)*min(1, d.recent/latest), d.recentRate)
			backedLately += backed * min(1, d.recent/latest) / 4
		}
	}
	byAnchors := (3*anchors.praise + 0.105) / (3*anchors.weight + 0.5)
	score := min((all.praise+0.105)/(all.weight+0.5), byAnchors+math.Sqrt(backing.praise/ref.proof))
	return min(
		max(score, byAnchors-math.Sqrt((backing.weight-backing.praise)/ref.proof)),
		recent.atBest(0.8, min(recent.weight, backedLately)),
		money.atBest(0.5, min(all.weight, money.weight*money.weight/squares)),
		anchors.atBest(0.4, anchors.weight),
	)
}

func TestScoresMatchTheSlowReference(t *testing.T) {
	for seed := range uint64(3) {
		w := newWorld(seed)
		shells := boughtPraise(0.005)(w)
		slander(5, 10)(w)
		w.rate(w.shoppers[:5], []*stall{{key: w.stalls[50].key, price: 100_000}}, 0)
		w.rate(w.shoppers[:40], w.stalls[60:61], 0.1)
		r, ref := w.rank(), referenceOf(w.record)
		for _, s := range slices.Concat(w.stalls, shells) {
			require.InDelta(t, ref.score(s.key), r.Score(s.key).Value, 1e-3)
		}
	}
}
