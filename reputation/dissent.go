package reputation

// weighDissent sets each buyer's heed. Anyone has a bad job now and then, so a
// buyer's worst disagreement is free, and each believed purchase allows a
// little more. Past that, heed falls steeply: keys that were bought standing
// can be used against one provider, but not against many.
func (f *flow) weighDissent() {
	buyers := f.trust.buyers
	for i := range buyers {
		buyers[i].heed = 1
	}
	for range dissentRounds {
		for _, file := range f.files {
			f.chargeDissent(file)
		}
		for i := range buyers {
			a := &f.accounts[i]
			allowed := freeDissent + mul(dissentPerJob, float64(a.purchases))
			within := allowed / max(allowed, float64(a.dissent))
			buyers[i].heed = float32(within * within * within * within)
			a.dissent, a.worstDissent = 0, 0
		}
	}
}

func (f *flow) chargeDissent(file *file) {
	// Backing counts squared, so a budget split over many keys sets no consensus.
	var consensus tally
	for i := range file.pairs {
		p := &file.pairs[i]
		b := &f.trust.buyers[p.buyer]
		backing, heed := float64(b.backing), float64(b.heed)
		if b.anchor {
			backing, heed = anchorBacking, 1
		}
		consensus.add(backing*backing*heed*min(1, p.jobs), p.rating)
	}
	if consensus.weight == 0 {
		return
	}
	mean := consensus.mean()
	for i := range file.pairs {
		p := &file.pairs[i]
		if f.trust.buyers[p.buyer].standing == 0 {
			continue // it has no voice to lose
		}
		a, gap := &f.accounts[p.buyer], p.rating-mean
		dissent := float32(gap * gap)
		a.dissent += min(a.worstDissent, dissent)
		a.worstDissent = max(a.worstDissent, dissent)
	}
}
