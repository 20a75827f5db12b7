package indexer

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/reputation"
)

const rememberedViewers = 10_000

// viewers ranks the market as one buyer sees it. That takes as long as the
// operator's ranking, so it is rationed and its results are kept.
type viewers struct {
	roster    *catalog.Roster
	turnstile *turnstile
	views     *lru.Cache[catalog.Key, view]
	tables    *tableCache
}

// view says which table a viewer was last given.
type view struct {
	base, table uint64 // equal if the viewer has no reviews to rank from
	made        time.Time
	life        time.Duration // for which it serves after the operator's ranking has moved on
}

func newViewers(roster *catalog.Roster) *viewers {
	views, _ := lru.New[catalog.Key, view](rememberedViewers) // Only a size under 1 fails.
	return &viewers{roster: roster, turnstile: newTurnstile(), views: views, tables: newTableCache()}
}

func (v *viewers) scores(ctx context.Context, base *ranked, viewer catalog.Key) (*catalog.Scores, error) {
	// A returning viewer is better served by an older table than by a place in a queue.
	var leeway time.Duration
	if v.turnstile.waiting.Load() > 0 {
		leeway = rankingLife
	}
	if table, ok := v.recall(base, viewer, leeway); ok {
		return table, nil
	}
	var table *catalog.Scores
	err := v.turnstile.pass(ctx, func() {
		var ok bool
		if table, ok = v.recall(base, viewer, 0); !ok { // A request ahead in the queue may have had the same viewer.
			table = v.tabulate(base, viewer)
		}
	})
	return table, err
}

func (v *viewers) recall(base *ranked, viewer catalog.Key, leeway time.Duration) (*catalog.Scores, bool) {
	seen, ok := v.views.Get(viewer)
	switch {
	case !ok || (seen.base != base.scores.ID && time.Since(seen.made) > seen.life+leeway):
		return nil, false
	case seen.table == seen.base:
		return base.scores, true
	default:
		return v.tables.get(seen.table)
	}
}

func (v *viewers) tabulate(base *ranked, viewer catalog.Key) *catalog.Scores {
	started, table := time.Now(), base.scores
	if ranking := base.ranking.ForViewer(viewer); ranking != base.ranking {
		table = v.roster.Tabulate(ranking)
		v.tables.put(table)
	}
	v.views.Add(viewer, view{base.scores.ID, table.ID, started, min(20*time.Since(started), reviewDelay)})
	return table
}

// ranking returns a viewer's whole ranking, which is too large to keep.
func (v *viewers) ranking(ctx context.Context, base *ranked, viewer catalog.Key) (ranking *reputation.Ranking, err error) {
	err = v.turnstile.pass(ctx, func() { ranking = base.ranking.ForViewer(viewer) })
	return ranking, err
}
