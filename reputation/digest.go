package reputation

import "math"

const hour = 3600

// digest is what a ranking needs of one provider's reviews. Ages count in
// clock hours, so a digest serves every ranking made within the hour.
type digest struct {
	pairs       []pair
	reviews     int
	from, until int64 // the times at which it holds
}

// pair merges one buyer's reviews of one provider.
type pair struct {
	buyer                      uint32
	spent, liking              float64
	weight, rating             float64
	recentWeight, recentRating float64
}

func (d *digest) holdsAt(asOf int64) bool { return d.from <= asOf && asOf < d.until }

func digestOf(entries []entry, asOf int64) digest {
	d := digest{from: asOf / hour * hour, until: (asOf/hour + 1) * hour}
	for len(entries) > 0 {
		p := pair{buyer: entries[0].buyer}
		for ; len(entries) > 0 && entries[0].buyer == p.buyer; entries = entries[1:] {
			e := entries[0]
			if e.time > asOf {
				d.until = min(d.until, e.time)
				continue
			}
			d.from = max(d.from, e.time)
			d.reviews++
			age := asOf/hour - e.time/hour
			s, w, w7 := mul(float64(e.amount), fade(age, 365)), fade(age, 90), fade(age, 7)
			if e.rating < 0.5 {
				w = fade(age, 360)
			}
			p.spent, p.liking = p.spent+s, p.liking+mul(s, e.rating)
			p.weight, p.rating = p.weight+w, p.rating+mul(w, e.rating)
			p.recentWeight, p.recentRating = p.recentWeight+w7, p.recentRating+mul(w7, e.rating)
		}
		if p.spent > 0 {
			p.liking, p.rating, p.recentRating = p.liking/p.spent, p.rating/p.weight, p.recentRating/p.recentWeight
			p.weight, p.recentWeight = min(1, p.weight), min(1, p.recentWeight)
			d.pairs = append(d.pairs, p)
		}
	}
	return d
}

// mul keeps a product from being fused with a sum, which some CPUs would round differently.
func mul(a, b float64) float64 { return float64(a * b) }

// halvings holds 2^(-i/256). math.Exp2 differs between CPUs; square roots do not.
var halvings = func() (table [256]float64) {
	step := 0.5
	for range 8 {
		step = math.Sqrt(step)
	}
	table[0] = 1
	for i := 1; i < len(table); i++ {
		table[i] = table[i-1] * step
	}
	return table
}()

// fade is what is left of a weight of 1 after some hours. It never reaches 0.
func fade(hours, halfLifeDays int64) float64 {
	steps := hours * 256 / (24 * halfLifeDays)
	return halvings[steps%256] / float64(uint64(1)<<min(steps/256, 60))
}
