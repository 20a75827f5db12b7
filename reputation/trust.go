package reputation

import (
	"cmp"
	"slices"
)

// trust says how much each buyer's word weighs, by buyer number.
type trust struct {
	anchor []bool
	voice  []float64
}

func (s *snapshot) spread(anchors []Key) trust {
	t := trust{make([]bool, len(s.buyers)), make([]float64, len(s.buyers))}
	if len(anchors) == 0 {
		anchors = s.busiest(20)
	}
	for b, key := range s.buyers {
		t.anchor[b] = slices.Contains(anchors, key)
	}
	liked := 0
	for _, f := range s.files {
		if slices.ContainsFunc(f.pairs, func(p pair) bool { return t.anchor[p.buyer] && p.liking > 0.5 }) {
			liked++
			for _, p := range f.pairs {
				t.voice[p.buyer]++
			}
		}
	}
	for b, places := range t.voice {
		t.voice[b] = max(0, min(3, (places-2)/4))
		if t.anchor[b] {
			t.voice[b] = 5
		} else if liked < 10 {
			t.voice[b] = 0
		}
	}
	return t
}

// busiest returns the n buyers who bought from the most providers.
func (s *snapshot) busiest(n int) []Key {
	places := make([]int32, len(s.buyers))
	for _, f := range s.files {
		for _, p := range f.pairs {
			places[p.buyer]++
		}
	}
	var top []int
	for b := range places {
		at, _ := slices.BinarySearchFunc(top, b, func(x, y int) int {
			return cmp.Or(cmp.Compare(places[y], places[x]), compareKeys(&s.buyers[x], &s.buyers[y]))
		})
		if at < n {
			top = slices.Insert(top[:min(len(top), n-1)], at, b)
		}
	}
	keys := make([]Key, len(top))
	for i, b := range top {
		keys[i] = s.buyers[b]
	}
	return keys
}
