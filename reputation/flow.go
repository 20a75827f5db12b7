package reputation

// flow is the working state of trust.spread.
type flow struct {
	*snapshot
	trust    *trust
	belief   []float64 // by file: how much of its revenue is taken to be real
	credit   []float64 // by file
	density  []float64 // by file: credit per job of revenue
	accounts []account // by buyer number
}

type account struct {
	vouchers  int32               // providers with credit that it bought from
	largest   [maxLeftOut]float32 // its largest believed payments, which do not count
	purchases float32             // believed, each counting as at most one job

	dissent, worstDissent float32
}

func newFlow(s *snapshot, t *trust) *flow {
	byFile := func() []float64 { return make([]float64, len(s.files)) }
	return &flow{s, t, byFile(), byFile(), byFile(), make([]account, len(s.buyers))}
}

// round passes standing from buyers to the providers they liked, as credit,
// and on to those providers' customers. A provider is believed in full when
// its credit per job of revenue reaches bar(the usual figure), so one that
// mints revenue only dilutes its own word.
func (f *flow) round(leftOut int, bar func(usual float64) float64) {
	clear(f.accounts)
	f.giveCredit()
	f.believe(leftOut, bar)
	f.vouch(leftOut)
}

func (f *flow) giveCredit() {
	for i, file := range f.files {
		credit := 0.0
		for j := range file.pairs {
			p := &file.pairs[j]
			if standing := f.trust.buyers[p.buyer].standing; standing > 0 && p.liked() {
				share := p.spent / float64(f.habits[p.buyer].spent)
				credit += mul(float64(standing)*share, 2*(p.rating-0.5))
			}
		}
		if f.credit[i] = credit; credit > 0 || f.belief[i] > 0 {
			for j := range file.pairs {
				f.accounts[file.pairs[j].buyer].vouchers++
			}
		}
	}
}

func (f *flow) believe(leftOut int, bar func(usual float64) float64) {
	var densities []sample
	for i, file := range f.files {
		if f.credit[i] == 0 {
			continue
		}
		revenue := 0.0
		for j := range file.pairs {
			// Keys that cannot gain standing must not change anyone else's.
			if p := &file.pairs[j]; f.trust.buyers[p.buyer].standing > 0 || int(f.accounts[p.buyer].vouchers) > leftOut {
				revenue += p.spent
			}
		}
		f.density[i] = f.credit[i] * f.trust.price / revenue
		densities = append(densities, sample{f.density[i], f.credit[i]})
	}
	full := bar(median(densities))
	for i, credit := range f.credit {
		if credit > 0 {
			f.belief[i] = max(f.belief[i], min(1, f.density[i]/full))
		}
	}
}

// vouch sets each buyer's standing to its believed spending, less that at the
// leftOut providers where it is largest: so few cannot make a buyer.
func (f *flow) vouch(leftOut int) {
	for i := range f.trust.buyers {
		f.trust.buyers[i].standing = 0
	}
	for i, file := range f.files {
		if f.belief[i] == 0 {
			continue
		}
		for j := range file.pairs {
			p := &file.pairs[j]
			a, jobs := &f.accounts[p.buyer], float32(f.belief[i]*p.spent/f.trust.price)
			a.purchases += min(1, jobs)
			for k, kept := range a.largest[:leftOut] {
				a.largest[k], jobs = max(kept, jobs), min(kept, jobs)
			}
			f.trust.buyers[p.buyer].standing += jobs
		}
	}
}
