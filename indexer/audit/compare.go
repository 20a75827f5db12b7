package audit

import (
	"slices"
	"time"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/reputation"
)

const (
	// An indexer ranks at least once a minute. The rest allows for a wrong clock.
	oldestRanking = 15 * time.Minute
	// A search cannot be pinned to one ranking, so its scores may have drifted this far.
	searchDrift = 0.005
)

func compare(claimed *claims, own *recomputed) *Report {
	market := claimed.market
	report := &Report{
		AsOf: market.AsOf, Network: market.Network, Anchors: market.Anchors, Offers: len(own.offers),
		Providers: len(own.scores), Assertions: len(claimed.assertions), TooRecent: own.tooRecent, Differences: []Difference{},
	}
	for _, score := range own.scores {
		report.Reviews += score.VerifiedReviews
	}
	compareSettings(claimed, report)
	compareScores(claimed, own, report)
	compareOffers(claimed, own, report)
	compareSearch(claimed, own, report)
	compareAssertions(claimed, own, report)
	return report
}

func compareSettings(claimed *claims, report *Report) {
	market := claimed.market
	if market.Anchored != (len(market.Anchors) > 0) {
		report.differs(Settings, "anchored", "it says anchored is %t, and names %d anchors", market.Anchored, len(market.Anchors))
	}
	if market.Signer != claimed.self {
		report.differs(Settings, "signer", "its API names the key %.64s, and its NIP-11 document %.64s", market.Signer, claimed.self)
	}
	if asOf := time.Unix(market.AsOf, 0); claimed.read.Sub(asOf).Abs() > oldestRanking {
		report.differs(Settings, "as_of", "its ranking is dated %s, which is not now", asOf.UTC().Format(time.RFC3339))
	}
}

func (r ranking) scoreOf(provider string) indexer.ProviderScore {
	if score, ok := r.scores[provider]; ok {
		return score
	}
	return indexer.ProviderScore{PubKey: provider, Score: reputation.Unreviewed().Value}
}

func (r ranking) rankOf(provider string) int {
	return reputation.Score{Value: r.scoreOf(provider).Score}.Rank()
}

// keysOfBoth returns each key that is in either map, once.
func keysOfBoth[A, B any](a map[string]A, b map[string]B) (keys []string) {
	for key := range a {
		keys = append(keys, key)
	}
	for key := range b {
		if _, both := a[key]; !both {
			keys = append(keys, key)
		}
	}
	return keys
}

// compareScores is exact, as a ranking gives the same bits on every machine.
func compareScores(claimed *claims, own *recomputed, report *Report) {
	for _, provider := range keysOfBoth(claimed.scores, own.scores) {
		if says, is := claimed.scoreOf(provider), own.scoreOf(provider); says != is {
			report.differs(Score, provider, "it claims %v from %d reviews; its events give %v from %d",
				says.Score, says.VerifiedReviews, is.Score, is.VerifiedReviews)
		}
	}
}

func compareOffers(claimed *claims, own *recomputed, report *Report) {
	positions := map[string]int{}
	for i, offer := range own.offers {
		positions[offer.Address] = i
	}
	previous := -1
	for _, says := range claimed.offers {
		at, stored := positions[says.Address]
		delete(positions, says.Address)
		if !stored {
			if !own.recent[says.Address] {
				report.differs(Offer, says.Address, "it is in the catalogue without a listing that makes it an offer, or twice")
			}
			continue
		}
		is := own.offers[at]
		if says.Score != is.Score || says.VerifiedReviews != is.VerifiedReviews {
			report.differs(Offer, says.Address, "it is shown with a score of %v from %d reviews; the events give %v from %d",
				says.Score, says.VerifiedReviews, is.Score, is.VerifiedReviews)
		}
		if says.PubKey != is.PubKey || says.PriceSats != is.PriceSats || says.Stale != is.Stale || !slices.Equal(says.Tags, is.Tags) {
			if !own.recent[says.Address] { // The catalogue may have the version before.
				report.differs(Offer, says.Address, "its provider, price, hashtags or staleness is not that of its listing")
			}
			continue
		}
		if at < previous {
			report.differs(Order, says.Address, "the catalogue puts it after %s, which ranks lower", own.offers[previous].Address)
		}
		previous = at
	}
	for address := range positions {
		if !own.recent[address] {
			report.differs(Offer, address, "it is stored, but left out of the catalogue")
		}
	}
}

func clearlyBetter(a, b indexer.Result) bool {
	return (b.Stale && !a.Stale) || (a.Stale == b.Stale && a.Score > b.Score+searchDrift)
}

func compareSearch(claimed *claims, own *recomputed, report *Report) {
	offers := map[string]indexer.Result{}
	for _, offer := range own.offers {
		offers[offer.Address] = offer
	}
	var last *indexer.Result
	for _, address := range claimed.search {
		offer, stored := offers[address]
		if delete(offers, address); !stored {
			continue
		}
		if last != nil && clearlyBetter(offer, *last) {
			report.differs(Order, address, "a search puts it after %s, which ranks lower", last.Address)
		}
		last = &offer
	}
	for address, offer := range offers {
		if !own.recent[address] && (last == nil || clearlyBetter(offer, *last)) {
			report.differs(Order, address, "a search for the best offers leaves it out")
		}
	}
}

func compareAssertions(claimed *claims, own *recomputed, report *Report) {
	slack := 0
	if len(own.scores) > indexer.NudgeBurst {
		slack = 1 // Corrections of one point may be waiting their turn.
	}
	for _, provider := range keysOfBoth(claimed.assertions, own.scores) {
		says, signed := claimed.assertions[provider]
		switch is := own.rankOf(provider); {
		case len(claimed.market.Anchors) == 0:
			if signed {
				report.differs(Assertion, provider, "it signs a rank of %d, though its ranking has no anchor", says)
			}
		case signed && max(says-is, is-says) > slack:
			report.differs(Assertion, provider, "it signs a rank of %d; its events give %d", says, is)
		case !signed && is != reputation.Unreviewed().Rank():
			report.differs(Assertion, provider, "it signs no rank; its events give %d", is)
		}
	}
}
