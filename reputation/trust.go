package reputation

import "slices"

// roots are the buyers trusted outright, by number.
type roots struct {
	anchors, viewers []uint32
	anchored         bool
}

// trust is what follows from one set of roots.
type trust struct {
	anchored bool    // false if the anchors are only stand-ins
	buyers   []buyer // by number
	liked    []*file // the providers that an anchor liked
	price    float64 // of one job, in millisatoshis
	leftOut  int     // this many providers together cannot give a buyer standing
	proof    float64 // the backing that can move a score all the way
	young    bool    // too little is known to let the crowd outrank the anchors' choices
}

// buyer is one buyer's part in a trust. Money is in jobs.
type buyer struct {
	backing  float32 // spent at providers that anchors liked
	standing float32 // spent at those, and at providers that their customers liked
	heed     float32 // 0 to 1: what is left of its word after its dissent
	anchor   bool
	viewer   bool // and so an anchor
}

func (b *buyer) voice() float64 {
	if b.anchor {
		return anchorVoice
	}
	return mul(float64(min(1, b.standing)), float64(b.heed))
}

// trustFrom spreads trust from the anchors. A provider can name any customers
// it pleases, so what follows from its word alone is only hearsay.
func (s *snapshot) trustFrom(from roots) (t, hearsay *trust) {
	t = &trust{anchored: from.anchored, buyers: make([]buyer, len(s.buyers)), proof: minProof}
	for _, a := range from.anchors {
		t.buyers[a].anchor = true
	}
	for _, v := range from.viewers {
		t.buyers[v] = buyer{anchor: true, viewer: true}
	}
	likes := t.findLiked(s)
	t.leftOut = min(maxLeftOut, 1+len(t.liked)/wellAnchored)
	if len(t.liked) >= wellAnchored {
		t.spread(s, likes, t.leftOut, false)
		return t, nil
	}
	witnesses, most := t.witnesses(s)
	t.young = witnesses-most < witnessQuorum
	if t.young && witnesses > 0 {
		heard := *t
		heard.buyers = slices.Clone(t.buyers)
		heard.spread(s, likes, 0, true)
		hearsay = &heard
	}
	if len(t.liked) > t.leftOut {
		t.spread(s, likes, t.leftOut, !t.young)
	}
	return t, hearsay
}

// findLiked sets liked and price, and returns how many providers each anchor liked.
func (t *trust) findLiked(s *snapshot) map[uint32]float64 {
	likes := map[uint32]float64{}
	var pairs []*pair
	for _, f := range s.files {
		before := len(pairs)
		for i := range f.pairs {
			if p := &f.pairs[i]; t.buyers[p.buyer].anchor && p.liked() {
				likes[p.buyer]++
				pairs = append(pairs, p)
			}
		}
		if len(pairs) > before {
			t.liked = append(t.liked, f)
		}
	}
	prices := make([]sample, len(pairs))
	for i, p := range pairs {
		prices[i] = sample{p.price(), say(likes[p.buyer]) / likes[p.buyer]}
	}
	t.price = median(prices)
	return likes
}

// say is an anchor's part in spreading trust. It stops growing early, so that
// one anchor cannot drown the others by liking everything.
func say(likes float64) float64 { return min(wellAnchored, likes) }

// witnesses counts the jobs that the liked providers sold to buyers who shop
// widely, in total and at the provider with the most. They show that there is a
// large market around a few liked providers. A job is what an anchor paid there.
func (t *trust) witnesses(s *snapshot) (total, most float64) {
	for _, f := range t.liked {
		var price, n float64
		for i := range f.pairs {
			if p := &f.pairs[i]; t.buyers[p.buyer].anchor && p.liked() {
				price = max(price, p.price())
			}
		}
		for _, p := range f.pairs {
			jobs := p.price() * max(1, p.jobs) / price
			if !t.buyers[p.buyer].anchor && s.habits[p.buyer].providers >= broadShopper && jobs >= tokenPayment {
				n += min(maxJobs, jobs)
			}
		}
		total, most = total+n, max(most, n)
	}
	return total, most
}

// spread gives buyers backing, standing and heed. With widen, a few liked
// providers are taken as a sample of a large market: their customers' word
// stretches as far as it must, and gives backing too.
func (t *trust) spread(s *snapshot, likes map[uint32]float64, firstLeftOut int, widen bool) {
	f := newFlow(s, t)
	for anchor, n := range likes {
		t.buyers[anchor].standing = float32(say(n))
	}
	f.round(firstLeftOut, func(usual float64) float64 { return usual / likedLeeway })
	if widen {
		f.round(t.leftOut, func(usual float64) float64 { return usual })
		t.back()
	} else {
		t.back()
		f.round(t.leftOut, func(usual float64) float64 { return max(usual, 1.0/maxGain) })
	}
	f.weighDissent()
}

// back takes each buyer's present standing as its backing, and sets proof.
func (t *trust) back() {
	// Buyers' numbers depend on the order of arrival; sums of integers do not.
	const unit = 256
	var sum, squares int64
	for i := range t.buyers {
		if b := &t.buyers[i]; !b.anchor {
			b.backing = min(maxBacking, b.standing)
			n := int64(b.backing * unit)
			sum, squares = sum+n, squares+n*n
		}
	}
	// Weighted by backing, so that cheap keys cannot lower it.
	typical := float64(squares) / float64(max(1, sum)*unit)
	t.proof = max(minProof, proofBuyers*typical)
}
