package audit_test

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/audit"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

// fixture is a market of a good, an unreviewed and a bad provider, an hour old.
type fixture struct {
	anchor, good, plain, bad protocoltest.Key
	events                   []*nostr.Event
}

func newFixture() *fixture {
	f := &fixture{anchor: protocoltest.NewKey(), good: protocoltest.NewKey(), plain: protocoltest.NewKey(), bad: protocoltest.NewKey()}
	for _, provider := range []protocoltest.Key{f.good, f.plain, f.bad} {
		listing := protocol.Listing{Service: "job", Tags: []string{"text"}, Price: protocol.Sat}
		f.events = append(f.events, provider.Sign(listing.Event(time.Now().Add(-time.Hour))))
	}
	f.events = append(f.events, f.review(f.good, 1, time.Hour), f.review(f.bad, 0, time.Hour))
	return f
}

func (f *fixture) review(provider protocoltest.Key, rating float64, age time.Duration) *nostr.Event {
	return protocoltest.NewSale(provider, f.anchor, "job", indexertest.Network, protocol.Sat, time.Now().Add(-age)).Review(rating, "")
}

func (f *fixture) serve(t *testing.T) *indexertest.Server {
	s := indexertest.Start(t, indexer.Config{Anchors: []string{f.anchor.Public}})
	s.Add(f.events...)
	s.AwaitMarket(3, 2)
	s.Await("the assertions", func() bool { return len(s.Assertions()) == 2 })
	return s
}

// frontOf runs a relay that has the events given, and the key, search and API of another, which configure may corrupt.
func frontOf(t *testing.T, s *indexertest.Server, events []*nostr.Event, configure ...func(*relay.Options)) *relaytest.Server {
	front := relaytest.Start(t, slices.Insert(configure, 0, func(o *relay.Options) {
		o.Self, o.Handler, o.Search = s.Options.Self, s.Options.Handler, s.Options.Search
	})...)
	for provider, rank := range s.Assertions() {
		events = append(slices.Clip(events), s.Key.Sign(protocol.Assertion{Provider: provider, Rank: rank}.Event(time.Now().Add(-time.Minute))))
	}
	relaytest.Dial(t, front.URL).Publish(events...)
	return front
}

// rewrite changes the API's answers at one path.
func rewrite[T any](path string, change func(*T)) func(*relay.Options) {
	return func(o *relay.Options) {
		honest := o.Handler
		o.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				honest.ServeHTTP(w, r)
				return
			}
			answer, value := httptest.NewRecorder(), new(T)
			honest.ServeHTTP(answer, r)
			if json.Unmarshal(answer.Body.Bytes(), value) == nil {
				change(value)
				_ = json.NewEncoder(w).Encode(value)
			}
		})
	}
}

func run(t *testing.T, url string, also ...string) *audit.Report {
	t.Helper()
	report, err := audit.Run(t.Context(), audit.Options{Relay: url, Also: also, Settle: time.Millisecond})
	require.NoError(t, err)
	return report
}

func requireFinding(t *testing.T, report *audit.Report, kind audit.Kind, subject string) {
	t.Helper()
	require.True(t, slices.ContainsFunc(report.Differences, func(d audit.Difference) bool { return d.Kind == kind && d.Subject == subject }),
		"no %s difference for %s in %v", kind, subject, report.Differences)
}

func address(provider protocoltest.Key) string { return "31990:" + provider.Public + ":job" }

func TestAnHonestRelayPasses(t *testing.T) {
	t.Parallel()
	f := newFixture()
	s := f.serve(t)
	report := run(t, s.HTTPURL)
	require.Empty(t, report.Differences)
	require.Equal(t, [4]int{3, 2, 2, 2}, [4]int{report.Offers, report.Providers, report.Reviews, report.Assertions})
	require.Empty(t, run(t, frontOf(t, s, f.events).URL).Differences, "the liars below start from an honest relay")

	s.Config.Anchors = nil
	s.Restart()
	s.Await("the withdrawal", func() bool { return len(s.Assertions()) == 0 })
	require.Empty(t, run(t, s.URL).Differences)
}

func TestAReviewThatIsNotRankedYetIsNoDifference(t *testing.T) {
	t.Parallel()
	f := newFixture()
	s := f.serve(t)
	s.Stop() // so that its ranking stays as it is
	market, err := s.Indexer.Market()
	require.NoError(t, err)
	front := relaytest.Start(t, func(o *relay.Options) {
		o.Self, o.Handler, o.Search = s.Options.Self, s.Options.Handler, s.Options.Search
	})
	late := f.review(f.plain, 1, time.Since(time.Unix(market.AsOf-1, 0)))
	relaytest.Dial(t, front.URL).Publish(append(f.events, late)...)

	report := run(t, front.URL)
	require.Equal(t, 1, report.TooRecent)
	for _, d := range report.Differences {
		require.Equal(t, audit.Assertion, d.Kind, "this relay lacks only its assertions")
	}
}

func TestLiesAreFound(t *testing.T) {
	t.Parallel()
	f := newFixture()
	s := f.serve(t)
	type page = indexer.Page
	for name, c := range map[string]struct {
		lie     func(*relay.Options)
		kind    audit.Kind
		subject string
	}{
		"a raised score": {rewrite("/v1/scores", func(p *indexer.ScorePage) {
			p.Scores = append(p.Scores, indexer.ProviderScore{PubKey: f.plain.Public, Score: 0.99, VerifiedReviews: 9})
		}), audit.Score, f.plain.Public},
		"a score raised only in the catalogue": {rewrite("/v1/providers", func(p *page) { p.Results[1].Score += 0.01 }), audit.Offer, address(f.plain)},
		"a hidden offer":                       {rewrite("/v1/providers", func(p *page) { p.Results = p.Results[1:] }), audit.Offer, address(f.good)},
		"a made-up offer":                      {rewrite("/v1/providers", func(p *page) { p.Results[2].Address = "made up" }), audit.Offer, "made up"},
		"a changed price":                      {rewrite("/v1/providers", func(p *page) { p.Results[0].PriceSats++ }), audit.Offer, address(f.good)},
		"a changed order":                      {rewrite("/v1/providers", func(p *page) { slices.Reverse(p.Results) }), audit.Order, address(f.good)},
		"other anchors":                        {rewrite("/v1/market", func(m *indexer.Market) { m.Anchors = []string{f.plain.Public} }), audit.Score, f.good.Public},
		"an old ranking":                       {rewrite("/v1/market", func(m *indexer.Market) { m.AsOf -= 1800 }), audit.Settings, "as_of"},
		"ranks signed without an anchor":       {rewrite("/v1/market", func(m *indexer.Market) { m.Anchors, m.Anchored = nil, false }), audit.Assertion, f.good.Public},
		"a search in another order":            {searchGives(slices.Reverse), audit.Order, address(f.good)},
		"a search that hides the best":         {searchGives(func(ids [][32]byte) { ids[0] = [32]byte{} }), audit.Order, address(f.good)},
	} {
		t.Run(name, func(t *testing.T) { requireFinding(t, run(t, frontOf(t, s, f.events, c.lie).URL), c.kind, c.subject) })
	}

	t.Run("a false assertion", func(t *testing.T) {
		front := frontOf(t, s, f.events)
		relaytest.Dial(t, front.URL).Publish(s.Key.Sign(protocol.Assertion{Provider: f.bad.Public, Rank: 99}.Event(time.Now())))
		requireFinding(t, run(t, front.URL), audit.Assertion, f.bad.Public)
	})
	t.Run("a review that is stored but ignored", func(t *testing.T) {
		requireFinding(t, run(t, frontOf(t, s, append(f.events, f.review(f.good, 0, time.Minute))).URL), audit.Score, f.good.Public)
	})
	t.Run("a review that is counted but not shown", func(t *testing.T) {
		requireFinding(t, run(t, frontOf(t, s, f.events[:4]).URL), audit.Score, f.bad.Public)
	})
}

func searchGives(change func(ids [][32]byte)) func(*relay.Options) {
	return func(o *relay.Options) {
		honest := o.Search
		o.Search = func(ctx context.Context, filter nostr.Filter) (iter.Seq[[32]byte], error) {
			found, err := honest(ctx, filter)
			if err != nil {
				return nil, err
			}
			ids := slices.Collect(found)
			change(ids)
			return slices.Values(ids), nil
		}
	}
}

func TestAnotherRelayShowsWhatWasDropped(t *testing.T) {
	t.Parallel()
	f := newFixture()
	s, other := f.serve(t), relaytest.Start(t)
	dropped, withdrawn, forged := f.review(f.good, 0, time.Minute), f.review(f.good, 0, time.Minute), f.review(f.good, 0, time.Minute)
	forged.Tags.Find("job")[1] = "another"
	deletion := func(author protocoltest.Key, id string) *nostr.Event {
		return author.Sign(&nostr.Event{Kind: protocol.KindDeletion, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"e", id}}})
	}
	relaytest.Dial(t, other.URL).Publish(append(f.events, dropped, withdrawn, f.anchor.Sign(forged))...)
	s.Add(deletion(f.anchor, withdrawn.ID), deletion(f.good, dropped.ID))

	require.Empty(t, run(t, s.URL).Differences, "alone, the relay is consistent")
	report := run(t, s.URL, other.URL)
	require.Len(t, report.Differences, 1)
	requireFinding(t, report, audit.Dropped, dropped.ID)
}

func TestWhatCannotBeAuditedIsAnError(t *testing.T) {
	t.Parallel()
	f := newFixture()
	s := f.serve(t)
	for want, url := range map[string]string{
		"only a Souk relay":   relaytest.Start(t).URL,
		"not a relay address": "relay.example",
		"algorithm":           frontOf(t, s, nil, rewrite("/v1/market", func(m *indexer.Market) { m.Algorithm = "next" })).URL,
		"circle":              frontOf(t, s, nil, rewrite("/v1/providers", func(p *indexer.Page) { p.NextCursor = "again" })).URL,
	} {
		_, err := audit.Run(t.Context(), audit.Options{Relay: url})
		require.ErrorContains(t, err, want)
	}
}
