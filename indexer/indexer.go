// Package indexer turns a relay's events into a ranked catalogue of offers.
//
// An Indexer follows the relay's store: it verifies each review's evidence
// once, before the event is committed, and keeps only a digest. From the
// digests it ranks providers and indexes offers in the background, and answers
// queries from the latest result without waiting for the next. An anchored
// indexer also signs each provider's rank as a NIP-85 assertion.
//
// Package server joins an Indexer to a relay, its HTTP API and its directory.
package indexer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

// Errors of a query that is worth repeating.
var (
	ErrNotReady = errors.New("the indexer is still reading its events; try again in a few seconds")
	ErrBusy     = errors.New("the indexer is busy with other requests of this kind; try again in a few seconds")
)

// Options set up an Indexer.
type Options struct {
	Config
	SecretKey string           // signs assertions; in hex
	Now       func() time.Time // time.Now if nil
	Logger    *slog.Logger     // slog.Default() if nil
	Metrics   prometheus.Registerer
	Spill     catalog.Spill // if nil, the whole catalogue is in the heap
}

// Relay is all that an Indexer asks of the relay it follows.
type Relay interface {
	Events(ctx context.Context, filter nostr.Filter) iter.Seq2[*nostr.Event, error]
	EventsByID(ctx context.Context, ids [][32]byte) ([]*nostr.Event, error)
	Digest(id [32]byte) ([]byte, error)
	Add(ctx context.Context, events ...*nostr.Event) []error
}

// Indexer keeps the ranked catalogue. It is safe for concurrent use.
type Indexer struct {
	network string
	anchors []catalog.Key
	now     func() time.Time
	log     *slog.Logger
	metrics metrics
	relay   Relay // set before anything is published

	roster     catalog.Roster
	stock      *catalog.Stock
	publishing sync.Mutex // guards stock
	tally      tally
	reviews    inbox // edits of tally
	offers     inbox // edits of stock
	// dueUntil is the latest date, in Unix seconds, of a quote that is a little ahead of the clock.
	dueUntil atomic.Int64

	ranked    atomic.Pointer[ranked]
	published atomic.Pointer[edition]

	signer   *signer
	viewers  *viewers
	pinned   *tableCache
	explains *turnstile
}

// ranked is a ranking and what follows from it alone.
type ranked struct {
	ranking     *reputation.Ranking
	scores      *catalog.Scores
	worthTrying func() []catalog.Key
}

// edition is all that queries are answered from.
type edition struct {
	*ranked
	catalog *catalog.Catalog
	number  uint64
}

// New checks the options and returns an Indexer that has seen no event.
func New(options Options) (*Indexer, error) {
	network, anchors, err := options.parse()
	if err != nil {
		return nil, err
	}
	x := &Indexer{
		anchors:  anchors,
		network:  network,
		now:      options.Now,
		log:      cmp.Or(options.Logger, slog.Default()),
		reviews:  inbox{wake: bell.New()},
		offers:   inbox{wake: bell.New()},
		pinned:   newTableCache(),
		explains: newTurnstile(),
	}
	if x.now == nil {
		x.now = time.Now
	}
	x.stock, x.viewers = catalog.NewStock(&x.roster, options.Spill), newViewers(&x.roster)
	x.metrics = newMetrics(options.Metrics, len(x.anchors))
	x.signer, err = newSigner(options.SecretKey, x.now)
	return x, err
}

// PublicKey is the key that signs the indexer's assertions, in hex.
func (x *Indexer) PublicKey() string { return x.signer.publicKey }

// Network is the Bitcoin network whose payments count as evidence.
func (x *Indexer) Network() string { return x.network }

// Anchored reports whether the operator named an anchor.
func (x *Indexer) Anchored() bool { return len(x.anchors) > 0 }

// IsReady reports whether the ranking covers everything that was stored when Run began.
func (x *Indexer) IsReady() bool { return x.Edition() > 0 }

// Edition is a number that changes whenever an answer of Find may have.
func (x *Indexer) Edition() uint64 {
	if current := x.published.Load(); current != nil {
		return current.number
	}
	return 0
}

// Run keeps the catalogue and the assertions current until ctx ends. Call it
// once the relay has replayed its stored events to the indexer.
func (x *Indexer) Run(ctx context.Context, relay Relay) {
	x.relay = relay
	x.reviews.hold()
	x.offers.hold()
	x.rank()

	var loops sync.WaitGroup
	loops.Go(func() { repeat(ctx, x.reviews.wake, reviewDelay, x.rank) })
	loops.Go(func() { repeat(ctx, x.offers.wake, listingDelay, x.catalogue) })
	loops.Go(func() { repeat(ctx, x.signer.wake, listingDelay, func() pause { return pause{most: x.assert(ctx)} }) })
	loops.Wait()
}

// Refresh ranks and publishes what has been added, for an Indexer that is fed
// by hand in place of Run.
func (x *Indexer) Refresh() { x.rank() }

const (
	// The longest that a change should take to show in a large market. In a small one it takes milliseconds.
	listingDelay = 900 * time.Millisecond
	reviewDelay  = 4000 * time.Millisecond
	// Reviews fade and offers go stale without any event, so a ranking is renewed this often.
	rankingLife = time.Minute
	// Untried providers are pointed out if they are among this many best.
	leaders = 10
)

func (x *Indexer) rank() pause {
	started := time.Now()
	x.reviews.apply()
	now := x.now()
	ranking := x.tally.market.Rank(x.anchors, now)
	x.ranked.Store(&ranked{ranking, x.roster.Tabulate(ranking), sync.OnceValue(func() []catalog.Key { return ranking.WorthTrying(leaders) })})
	x.metrics.time("rank", started)
	x.publish() // here, so that this loop rests for the indexing that it causes
	x.signer.wake.Ring()
	if now.Unix() < x.dueUntil.Load() {
		return pause{most: time.Second}
	}
	return pause{most: rankingLife}
}

// catalogue publishes the listings that have changed.
func (x *Indexer) catalogue() pause {
	x.publish()
	// Each edition ends the answers that could be repeated, so in a large market changes are left to gather.
	const perOffer = 5 * time.Microsecond
	return pause{least: min(time.Duration(x.published.Load().catalog.Len())*perOffer, listingDelay/2), most: rankingLife}
}

func (x *Indexer) publish() {
	x.publishing.Lock()
	defer x.publishing.Unlock()
	defer x.metrics.time("index", time.Now())
	x.offers.apply()
	if err := x.stock.Rename(x.nameOf); err != nil {
		x.log.Warn("some offers go by their service's name for now", "error", err)
	}
	ranked := x.ranked.Load()
	offers := x.stock.Catalog(ranked.scores)
	x.published.Store(&edition{ranked, offers, x.Edition() + 1})
	x.metrics.offers.Set(float64(offers.Len()))
	x.metrics.reviews.Set(float64(ranked.scores.Reviews))
	x.metrics.rankedAt.Set(float64(ranked.scores.AsOf.Unix()))
}

// nameOf reads a profile only when an offer needs it, so profiles cost the indexer no memory.
func (x *Indexer) nameOf(provider catalog.Key) (string, error) {
	if x.relay == nil {
		return "", nil
	}
	for event, err := range x.relay.Events(context.Background(), nostr.Filter{Kinds: []int{protocol.KindProfile}, Authors: []string{toHex(provider)}}) {
		if err != nil {
			return "", err
		}
		return clip(protocol.ParseProfile(event).Name, longestName), nil
	}
	return "", nil
}

func (x *Indexer) edition() (*edition, error) {
	if current := x.published.Load(); current != nil {
		return current, nil
	}
	return nil, ErrNotReady
}
