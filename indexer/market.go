package indexer

import (
	"errors"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/reputation"
)

// ScoresPerPage is the most that one call of Scores returns.
const ScoresPerPage = 5000

// ErrRankingGone ends a reading of scores that took too long.
var ErrRankingGone = errors.New("the ranking of this cursor is no longer kept; start again from /v1/market")

// Market describes the whole market, and says how to recompute its ranking.
type Market struct {
	Anchored   bool               `json:"anchored"`
	AsOf       int64              `json:"as_of" doc:"When the ranking was made, in Unix seconds."`
	Network    string             `json:"network" doc:"The Bitcoin network whose payments count as evidence."`
	Anchors    []string           `json:"anchors" nullable:"false" doc:"The buyers whom the operator trusts."`
	Algorithm  string             `json:"algorithm" doc:"The version of the ranking algorithm."`
	Parameters map[string]float64 `json:"parameters"`
	Signer     string             `json:"signer" doc:"The key that signs this indexer's NIP-85 assertions."`
	Cursor     string             `json:"cursor" doc:"Starts /v1/providers or /v1/scores at exactly this ranking."`

	Offers          int               `json:"offers"`
	Providers       int               `json:"providers" doc:"Keys with at least one offer."`
	VerifiedReviews int               `json:"verified_reviews"`
	MedianPriceSats int64             `json:"median_price_sats"`
	Hashtags        []catalog.Hashtag `json:"hashtags" nullable:"false" doc:"Those most used among the best offers."`
	WorthTrying     []Result          `json:"worth_trying" nullable:"false" doc:"The cheapest offer of each leading provider that no anchor has bought from."`
}

// Market returns the market's totals and settings.
func (x *Indexer) Market() (Market, error) {
	current, err := x.edition()
	if err != nil {
		return Market{}, err
	}
	scores, totals := current.scores, current.catalog.Totals()
	market := Market{
		Anchored: scores.Anchored, AsOf: scores.AsOf.Unix(), Network: x.network, Anchors: []string{},
		Algorithm: reputation.Version, Parameters: reputation.Parameters(), Signer: x.PublicKey(), Cursor: x.pin(scores, beforeAll),
		Offers: current.catalog.Len(), Providers: totals.Providers, VerifiedReviews: scores.Reviews,
		MedianPriceSats: totals.MedianPrice.Sats(), Hashtags: totals.Hashtags, WorthTrying: []Result{},
	}
	for _, anchor := range x.anchors {
		market.Anchors = append(market.Anchors, toHex(anchor))
	}
	for _, provider := range current.worthTrying() {
		// One provider's live offers share a score, so its first is its cheapest.
		first := current.catalog.Find(catalog.Query{Providers: catalog.SetOf(provider), Limit: 1}, scores)
		if len(first) == 1 && !first[0].Place.Stale {
			market.WorthTrying = append(market.WorthTrying, results(first)...)
		}
	}
	return market, nil
}

// ScorePage is part of one ranking, in no particular order.
type ScorePage struct {
	AsOf       int64           `json:"as_of"`
	NextCursor string          `json:"next_cursor" doc:"Empty on the last page."`
	Scores     []ProviderScore `json:"scores" nullable:"false"`
}

// ProviderScore is the score of a provider that has verified reviews.
type ProviderScore struct {
	PubKey          string  `json:"pubkey"`
	Score           float64 `json:"score"`
	VerifiedReviews int     `json:"verified_reviews"`
}

// Scores pages through every provider with verified reviews, whether or not it has an offer.
func (x *Indexer) Scores(from string) (ScorePage, error) {
	current, err := x.edition()
	if err != nil {
		return ScorePage{}, err
	}
	scores, slot := current.scores, 0
	if from != "" {
		at, err := parseCursor(from)
		if err != nil {
			return ScorePage{}, InputError{err}
		}
		if scores, _ = x.pinned.get(at.Table); scores == nil {
			return ScorePage{}, ErrRankingGone
		}
		slot = int(min(at.After.Lot, uint64(scores.Len())))
	}
	page := ScorePage{AsOf: scores.AsOf.Unix(), Scores: []ProviderScore{}}
	for ; slot < scores.Len() && len(page.Scores) < ScoresPerPage; slot++ {
		if provider, score, reviews := scores.At(slot); reviews > 0 {
			page.Scores = append(page.Scores, ProviderScore{toHex(provider), score, reviews})
		}
	}
	if slot < scores.Len() {
		page.NextCursor = x.pin(scores, catalog.Place{Lot: uint64(slot)})
	}
	return page, nil
}
