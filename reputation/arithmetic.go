package reputation

import (
	"cmp"
	"math"
	"slices"
)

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
	steps := min(100*256, hours*256/(24*halfLifeDays))
	return math.Ldexp(halvings[steps%256], -int(steps/256))
}

type sample struct{ value, weight float64 }

// median returns the lowest value with half the weight at or below it.
func median(samples []sample) float64 {
	slices.SortFunc(samples, func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.weight, b.weight))
	})
	var total, below float64
	for _, s := range samples {
		total += s.weight
	}
	for _, s := range samples {
		if below += s.weight; below >= total/2 {
			return s.value
		}
	}
	return 0
}

// tally sums weighted ratings.
type tally struct{ weight, praise float64 }

func (t *tally) add(weight, rating float64) {
	t.weight += float64(weight) // the conversion does what mul does
	t.praise += mul(weight, rating)
}

func (t tally) mean() float64 { return t.praise / t.weight }

// atBest is the highest true rating that n such reviews leave plausible.
func (t tally) atBest(slack, n float64) float64 {
	if t.weight == 0 {
		return math.Inf(1)
	}
	return t.mean() + slack/math.Sqrt(n)
}
