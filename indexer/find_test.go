package indexer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/relaytest"
)

// stock lists four offers, whose order is Best, Plain, Worst, Gone.
func (m *market) stock() map[string]key {
	providers := map[string]key{}
	for _, o := range []struct {
		listing protocol.Listing
		about   string
		rating  float64
		age     time.Duration
	}{
		{listing("Gone", 1, "text"), "Translates nothing now.", 1, protocol.StaleAfter + time.Hour},
		{listing("Worst", 5, "text", "code"), "Translates badly.", 0, time.Minute},
		{listing("Plain", 20, "code"), "Résumés in GPT-4 style.", -1, 2 * time.Minute},
		{listing("Best", 100, "text"), "Translation, done well.", 1, protocol.StaleAfter - time.Hour},
	} {
		provider := newKey()
		providers[o.listing.Name], o.listing.About = provider, o.about
		if m.Add(provider.Sign(o.listing.Event(ago(o.age)))); o.rating >= 0 {
			m.Add(sale(provider, m.anchor).Review(o.rating, "seen"))
		}
	}
	m.AwaitMarket(4, 3)
	return providers
}

func TestFindingOffers(t *testing.T) {
	m := open(t)
	m.stock()
	for query, want := range map[string]string{
		"tag=&q=&max_price=&viewer=&limit=&cursor=": "Best Plain Worst Gone",
		"tag=text":                    "Best Worst Gone",
		"tag=%23Text":                 "Best Worst Gone",
		"tag=text&tag=code":           "Worst",
		"tag=tex":                     "",
		"q=translat":                  "Best Worst Gone",
		"q=WELL+translation":          "Best",
		"q=resume+gpt4":               "Plain",
		"q=code":                      "Plain Worst",
		"q=%25":                       "",
		"max_price=20":                "Plain Worst Gone",
		"max_price=1%2C000+sats":      "Best Plain Worst Gone",
		"max_price=19&limit=1":        "Worst",
		"tag=code&q=translates":       "Worst",
		"tag=text&max_price=4999msat": "Gone",
	} {
		require.Equal(t, want, strings.Join(m.names(query), " "), query)
	}
	for _, offer := range m.find("").Results {
		require.Equal(t, offer.Name == "Gone", offer.Stale)
	}
}

func TestAnAnswerHasExactlyThePublishedFields(t *testing.T) {
	m := open(t)
	_, empty := m.Get("/v1/providers")
	require.Contains(t, empty, `"results":[]`)

	best := m.stock()["Best"]
	answer := indexertest.GetJSON[map[string]json.RawMessage](m.Server, "/v1/providers?q=best")
	require.ElementsMatch(t, []string{"anchored", "as_of", "next_cursor", "results"}, slices.Collect(maps.Keys(answer)))
	var rows []map[string]any
	require.NoError(t, json.Unmarshal(answer["results"], &rows))
	require.Equal(t, []map[string]any{{
		"pubkey": best.Public, "address": "31990:" + best.Public + ":best", "name": "Best", "about": "Translation, done well.",
		"tags": []any{"text"}, "price_sats": 100.0, "score": rows[0]["score"], "verified_reviews": 1.0, "stale": false,
	}}, rows)
	require.InDelta(t, m.explain(best).Score, rows[0]["score"], 0.01)
}

func TestAnOfferGoesStaleWithTime(t *testing.T) {
	m := open(t)
	m.stock()
	m.ahead.Store(int64(2 * time.Hour))
	m.settle()
	require.Equal(t, []string{"Plain", "Worst"}, m.names("limit=2"))
}

func TestMistakesInARequestAreNamed(t *testing.T) {
	m := open(t)
	for path, want := range map[string]string{
		"/v1/providers?limit=101":                        "100",
		"/v1/providers?limit=many":                       "limit",
		"/v1/providers?max_price=cheap":                  "max_price",
		"/v1/providers?max_price=-1":                     "max_price",
		"/v1/providers?viewer=bob":                       "not a public key",
		"/v1/providers?viewer=nsec1qqqq":                 "secret key",
		"/v1/providers?cursor=AAAA":                      "cursor",
		"/v1/providers?q=" + strings.Repeat("a", 501):    "at most 500",
		"/v1/providers?" + strings.Repeat("tag=a&", 21):  "at most 20",
		"/v1/providers/bob":                              "not a public key",
		"/v1/providers/" + newKey().Public:               "no listing",
		"/v1/providers/" + m.anchor.Public + "?viewer=x": "viewer",
		"/v1/scores?cursor=!":                            "cursor",
		"/v1/scores?cursor=" + strings.Repeat("A", 44):   "no longer kept",
	} {
		status, body := m.Get(path)
		require.Equal(t, 4, status/100, path)
		require.Contains(t, body, want, path)
	}
}

func TestPagingIsStableWhileTheRankingChanges(t *testing.T) {
	m := open(t)
	providers := map[string]key{}
	for i := range 12 {
		providers[fmt.Sprint("Offer", i)] = m.seller(fmt.Sprint("Offer", i))
	}
	m.AwaitMarket(12, 0)
	want := m.names("")

	page := m.find("limit=5")
	require.Regexp(t, `^[\w-]+$`, page.NextCursor)
	// One that was seen sinks to the end, and one that was not rises to the top.
	m.Add(sale(providers[want[0]], m.anchor).Review(0, ""), sale(providers[want[11]], m.anchor).Review(1, ""))
	m.AwaitMarket(12, 2)
	require.Equal(t, want[11:], m.names("limit=1"))

	got := namesOf(page)
	for page.NextCursor != "" {
		page = m.find("limit=5&cursor=" + page.NextCursor)
		got = append(got, namesOf(page)...)
	}
	require.Equal(t, want, got)
	require.Empty(t, m.find("limit=12").NextCursor, "a full last page promises no more")
}

func TestACursorOutlivesARestart(t *testing.T) {
	m := open(t)
	for i := range 4 {
		m.seller(fmt.Sprint("Offer", i))
	}
	m.AwaitMarket(4, 0)
	want, cursor := m.names(""), m.find("limit=2").NextCursor
	m.Restart()
	require.Equal(t, want[2:], m.names("cursor="+cursor))
}

func TestAViewerRanksFromItsOwnPurchasesToo(t *testing.T) {
	m := open(t)
	providers, viewer := m.stock(), newKey()
	asViewer := "viewer=" + protocol.Npub(viewer.Public)
	require.Equal(t, m.names(""), m.names(asViewer), "a viewer without reviews sees the operator's ranking")

	find := m.seller("Find")
	m.Add(sale(find, viewer).Review(1, ""), sale(providers["Plain"], viewer).Review(0, ""))
	m.AwaitMarket(5, 5)
	m.Await("the viewer's ranking", func() bool { return m.find(asViewer + "&q=plain").Results[0].VerifiedReviews == 1 })
	require.ElementsMatch(t, []string{"Best", "Find"}, m.names(asViewer+"&limit=2"))
	require.Equal(t, []string{"Best", "Plain", "Find"}, m.names("limit=3"), "others see no change")

	next := m.find(asViewer + "&limit=2").NextCursor
	require.ElementsMatch(t, []string{"Plain", "Worst", "Gone"}, m.names(asViewer+"&cursor="+next))
	explained := indexertest.GetJSON[indexer.Provider](m.Server, "/v1/providers/"+find.Public+"?"+asViewer)
	require.Equal(t, viewer.Public, explained.Counted.Listed[0].PubKey)
	m.requireRank(find, require.Equal, 1)
}

func TestAScoreIsExplained(t *testing.T) {
	m := open(t)
	provider, stranger := m.seller("Seller"), newKey()
	dear := sale(provider, m.anchor)
	dear.Quote.Amount, dear.Quote.IssuedAt = 900*protocol.Sat, ago(time.Hour)
	m.Add(dear.Review(1, "older"), sale(provider, m.anchor).Review(0.9, "newer"), sale(provider, stranger).Review(0, "slander"),
		m.anchor.Sign(protocol.Profile{Name: "Operator"}.Event(time.Now())))
	m.requireRank(provider, require.Greater, 3)

	explained := indexertest.GetJSON[indexer.Provider](m.Server, "/v1/providers/"+protocol.Npub(provider.Public))
	require.Equal(t, "Seller", explained.Name)
	require.NotEmpty(t, explained.Summary)
	require.Equal(t, [2]int64{50, 900}, [2]int64{explained.MinPriceSats, explained.MaxPriceSats})
	counted := explained.Counted.Listed[0]
	require.Equal(t, []string{"Operator", "anchor", "newer", "older"}, []string{counted.Name, counted.Reason, counted.Latest[0].Comment, counted.Latest[1].Comment})
	require.Equal(t, stranger.Public, explained.PassedOver.Listed[0].PubKey)
	require.Zero(t, explained.PassedOver.Listed[0].Weight)
}

func TestSearchingOverNostr(t *testing.T) {
	m := open(t)
	providers, client := m.stock(), relaytest.Dial(t, m.URL)
	// A flood of newer listings buries nothing.
	for i := range 30 {
		m.Add(newKey().Sign(listing(fmt.Sprint("Flood", i), 500, "flood").Event(time.Now())))
	}
	// These come before the flood, and match its hashtag only when folded.
	for i := range 3 {
		loud := listing(fmt.Sprint("Loud", i), 400, "flood").Event(time.Now())
		loud.Tags.Find("t")[1] = "FLOOD"
		m.Add(newKey().Sign(loud))
	}
	m.AwaitMarket(37, 3)
	require.Len(t, client.Query(nostr.Filter{Search: "sort:rank", Tags: nostr.TagMap{"t": {"flood"}}, Limit: 2}), 2)
	since := nostr.Timestamp(ago(time.Hour).Unix())
	for _, c := range []struct {
		filter nostr.Filter
		want   string
	}{
		{nostr.Filter{Search: "sort:rank", Limit: 2}, "best plain"},
		{nostr.Filter{Search: "sort:rank", Kinds: []int{31990}, Tags: nostr.TagMap{"t": {"text"}}}, "best worst gone"},
		{nostr.Filter{Search: "sort:rank", Tags: nostr.TagMap{"t": {"code", "text"}}}, "best plain worst gone"},
		{nostr.Filter{Search: "translat language:en"}, "best worst gone"},
		{nostr.Filter{Search: "sort:rank max_price:5", Limit: 1}, "worst"},
		{nostr.Filter{Search: "sort:rank", Authors: []string{providers["Gone"].Public}, Limit: 1}, "gone"},
		{nostr.Filter{Search: "sort:rank", Tags: nostr.TagMap{"d": {"worst"}}, Limit: 1}, "worst"},
		{nostr.Filter{Search: "sort:rank", Since: &since, Limit: 1}, "plain"},
		{nostr.Filter{Search: "sort:rank", Kinds: []int{7000}}, ""},
		{nostr.Filter{Search: "https://nowhere.example"}, ""},
		{nostr.Filter{Search: "10:30"}, ""},
	} {
		var services []string
		for _, event := range client.Query(c.filter) {
			services = append(services, event.Tags.GetD())
		}
		require.Equal(t, c.want, strings.Join(services, " "), c.filter.String())
	}

	client.Send("REQ", "bad", nostr.Filter{Search: "max_price:lots"})
	require.Contains(t, client.Expect("CLOSED", "bad").Text(2), "invalid: max_price")
}

func TestTheOpenAPIDocumentDescribesEveryCall(t *testing.T) {
	m := open(t)
	document := indexertest.GetJSON[struct {
		Paths map[string]struct {
			Get struct{ Parameters []struct{ Name string } }
		}
	}](m.Server, "/v1/openapi.json")
	require.ElementsMatch(t, []string{"/v1/providers", "/v1/providers/{pubkey}", "/v1/market", "/v1/scores"}, slices.Collect(maps.Keys(document.Paths)))
	require.Equal(t, "[{tag} {q} {max_price} {viewer} {limit} {cursor}]", fmt.Sprint(document.Paths["/v1/providers"].Get.Parameters))
}

func TestTheMarketsCursorNamesOneRanking(t *testing.T) {
	m := open(t)
	m.stock()
	m.Add(sale(newKey(), m.anchor).Review(1, "a provider without an offer"))
	m.AwaitMarket(4, 4)
	market := indexertest.GetJSON[indexer.Market](m.Server, "/v1/market")
	require.Equal(t, []string{m.anchor.Public}, market.Anchors)
	require.EqualValues(t, 5, market.MedianPriceSats)

	m.Add(sale(newKey(), m.anchor).Review(1, "after the cursor was made"))
	m.AwaitMarket(4, 5)
	require.Len(t, indexertest.GetJSON[indexer.ScorePage](m.Server, "/v1/scores?cursor="+market.Cursor).Scores, 4)
	require.Len(t, indexertest.GetJSON[indexer.ScorePage](m.Server, "/v1/scores").Scores, 5)
	status, _ := m.Get("/v1/providers?cursor=" + market.Cursor)
	require.Equal(t, http.StatusOK, status)
}
