package reputation

import "iter"

const hour = 3600

// digest is what a ranking needs of one provider's reviews. Ages count in
// clock hours, so a digest serves every ranking made within the hour.
type digest struct {
	pairs       []pair
	reviews     int
	from, until int64 // the times at which it holds
}

// pair merges one buyer's reviews of one provider. Everything in it fades with
// age, and ratings are averaged by amount, so cheap jobs cannot hide dear ones.
type pair struct {
	buyer                    uint32
	spent                    float64 // millisatoshis
	jobs, rating             float64
	recentJobs, recentRating float64 // fading much faster
}

// weight is how many reviews the pair counts as.
func (p *pair) weight() float64 { return min(maxJobs, p.jobs) }

func (p *pair) price() float64 { return p.spent / p.jobs }

func (p *pair) liked() bool { return p.rating > 0.5 }

func (d *digest) holdsAt(asOf int64) bool { return d.from <= asOf && asOf < d.until }

func digestOf(entries []entry, asOf int64) digest {
	d := digest{from: asOf / hour * hour, until: (asOf/hour + 1) * hour}
	buyers := 0
	for range byBuyer(entries) {
		buyers++
	}
	d.pairs = make([]pair, 0, buyers)
	for reviews := range byBuyer(entries) {
		past := datedBy(reviews, asOf)
		if len(past) < len(reviews) {
			d.until = min(d.until, reviews[len(past)].time)
		}
		if len(past) > 0 {
			d.from = max(d.from, past[len(past)-1].time)
			d.reviews += len(past)
			d.pairs = append(d.pairs, merge(past, asOf))
		}
	}
	return d
}

func merge(reviews []entry, asOf int64) pair {
	p := pair{buyer: reviews[0].buyer}
	var all, recent tally
	for i := range reviews {
		e := &reviews[i]
		slow, fast := e.fade(asOf, halfLifeDays), e.fade(asOf, recentHalfLifeDays)
		p.jobs, p.recentJobs = p.jobs+slow, p.recentJobs+fast
		all.add(float64(e.amount)*slow, e.rating)
		recent.add(float64(e.amount)*fast, e.rating)
	}
	p.spent, p.rating, p.recentRating = all.weight, all.mean(), recent.mean()
	return p
}

func (e *entry) fade(asOf, halfLifeDays int64) float64 {
	return fade(asOf/hour-e.time/hour, halfLifeDays)
}

// byBuyer yields each buyer's part of a file's entries.
func byBuyer(entries []entry) iter.Seq[[]entry] {
	return func(yield func([]entry) bool) {
		for start, end := 0, 1; start < len(entries); end++ {
			if end == len(entries) || entries[end].buyer != entries[start].buyer {
				if !yield(entries[start:end]) {
					return
				}
				start = end
			}
		}
	}
}

// datedBy drops from one buyer's reviews those dated after asOf.
func datedBy(reviews []entry, asOf int64) []entry {
	for len(reviews) > 0 && reviews[len(reviews)-1].time > asOf {
		reviews = reviews[:len(reviews)-1]
	}
	return reviews
}
