package buyer

import (
	"context"
	"slices"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/sdk"
)

const (
	// grudge is how long one failed job demotes a provider, unless another succeeds first.
	grudge       = 7 * 24 * time.Hour
	defaultLimit = 20
	maxLimit     = 100
)

// Candidate is an offer, with this pod's own experience of its provider.
type Candidate struct {
	sdk.Candidate
	// Demoted says why the provider comes after all others, whatever the indexers say.
	Demoted string
}

// Find returns the best offers that match, those of providers who failed this pod last.
func (b *Buyer) Find(ctx context.Context, query sdk.Query) (candidates []Candidate, err error) {
	limit := query.Limit
	if limit <= 0 {
		limit = defaultLimit
	}
	query.Limit = min(limit+defaultLimit, maxLimit) // spares, to take the place of the demoted
	found, err := b.market.Find(ctx, query)
	if err != nil {
		return nil, err
	}
	var demoted []Candidate
	err = b.ledger.View(ctx, func(tx *ledger.Tx) error {
		for _, offer := range found {
			switch why, err := demotion(tx, offer.Provider); {
			case err != nil:
				return err
			case why != "":
				demoted = append(demoted, Candidate{offer, why})
			case offer.Provider != b.market.PubKey():
				candidates = append(candidates, Candidate{Candidate: offer})
			}
		}
		return nil
	})
	candidates = slices.Concat(candidates, demoted)
	return candidates[:min(limit, len(candidates))], err
}

func demotion(tx *ledger.Tx, provider string) (why string, err error) {
	history, err := tx.History(job.Outgoing, provider)
	if err != nil {
		return "", err
	}
	exposure, err := tx.Exposure(provider)
	switch {
	case exposure.Overdue > 0:
		why = "it is sitting on a payment or a result of ours"
	case history.Undelivered > 0:
		why = "it once took our payment and gave no result"
	case history.RatedBadly():
		why = "our last review of it was bad"
	case tx.Now().Sub(history.FailedAt) < grudge:
		why = "our last job with it failed"
	}
	return why, err
}
