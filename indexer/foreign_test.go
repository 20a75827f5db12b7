package indexer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/relaytest"
)

func foreign(author key, kind int, content string, tags ...nostr.Tag) *nostr.Event {
	return author.Sign(&nostr.Event{Kind: kind, CreatedAt: nostr.Now(), Content: content, Tags: append(nostr.Tags{}, tags...)})
}

func TestJobStatusEventsAreNoReviews(t *testing.T) {
	m := open(t)
	customer := m.seller("Customer")
	p, job := nostr.Tag{"p", customer.Public}, nostr.Tag{"e", strings.Repeat("1", 64)}
	relaytest.Dial(t, m.URL).Publish(
		foreign(m.anchor, protocol.KindReview, "", p, job, nostr.Tag{"status", "success"}),
		foreign(m.anchor, protocol.KindReview, "", p, job, nostr.Tag{"status", "payment-required"}, nostr.Tag{"amount", "100_000", "lnbc1"}),
		foreign(m.anchor, protocol.KindReview, "no p", job, nostr.Tag{"status", "error"}),
		foreign(m.anchor, protocol.KindReview, `{"rating":1}`, p),
		foreign(m.anchor, protocol.KindReview, "bare tags", p, nostr.Tag{"rating"}, nostr.Tag{"quote"}),
	)
	m.requireRank(customer, require.Equal, 0)
	require.Empty(t, m.explain(customer).Rejected, "they are not held against anyone as failed reviews")
}

func TestOnlyListingsWithAnExactPriceAreOffers(t *testing.T) {
	m := open(t)
	provider, payment, hashtag := newKey(), nostr.Tag{"payment", protocol.PaymentMethod}, nostr.Tag{"t", "Text"}
	cases := []struct {
		content string
		tags    nostr.Tags
		sats    int64  // if it is an offer
		reason  string // if it is not
	}{
		{tags: nostr.Tags{payment, hashtag, {"price", "50", "sat"}}, sats: 50},
		{tags: nostr.Tags{payment, hashtag, {"price", "51", "sats"}}, sats: 51},
		{tags: nostr.Tags{payment, hashtag, {"price", "52", "SATS"}}, sats: 52},
		{tags: nostr.Tags{payment, hashtag, {"price", "52001", "msat"}}, sats: 53},
		{tags: nostr.Tags{payment, hashtag, {"price", "0.00000054", "BTC"}}, sats: 54},
		{content: "not JSON", tags: nostr.Tags{payment, hashtag, {"price", "55", "sat"}}, sats: 55},
		{tags: nostr.Tags{payment, hashtag, {"price", "5", "USD"}}, reason: `"USD" is not a bitcoin unit`},
		{tags: nostr.Tags{payment, hashtag, {"price", "0.0001", "sat"}}, reason: "not a whole number"},
		{tags: nostr.Tags{payment, hashtag, {"price", "50"}}, reason: "no price"},
		{content: `{"name":"DVM","amount":"free"}`, tags: nostr.Tags{payment, hashtag}, reason: "no price"},
		{content: `{"name":"DVM","amount":"flexible"}`, tags: nostr.Tags{payment, hashtag}, reason: "no price"},
		{content: `{"name":"An app","image":"https://example.com/a.png"}`, tags: nostr.Tags{hashtag, {"k", "1"}}, reason: `no ["payment"`},
		{tags: nostr.Tags{payment, {"price", "50", "sat"}}, reason: "no hashtag"},
	}
	address := func(i int) string { return fmt.Sprintf("31990:%s:%d", provider.Public, i) }
	for i, c := range cases {
		m.Add(foreign(provider, protocol.KindListing, c.content, append(c.tags, nostr.Tag{"d", fmt.Sprint(i)})...))
	}
	m.settle()

	prices, reasons := map[string]int64{}, map[string]string{}
	for _, offer := range m.find("tag=TEXT").Results {
		prices[offer.Address] = offer.PriceSats
	}
	for _, refused := range m.explain(provider).NotOffers {
		reasons[refused.Address] = strings.Join(refused.Reasons, "; ")
	}
	require.Len(t, cases, len(prices)+len(reasons))
	for i, c := range cases {
		require.Equal(t, c.sats, prices[address(i)], "case %d", i)
		require.Contains(t, reasons[address(i)], c.reason, "case %d", i)
	}
	require.Empty(t, m.names("max_price=0"), "an unknown price is never zero")
	require.Len(t, m.names("max_price=52"), 3, "52,001 msat is more than 52 sats")
}

func TestAnOfferWithoutANameGoesByItsProvider(t *testing.T) {
	m := open(t)
	provider := newKey()
	m.Add(foreign(provider, protocol.KindListing, "",
		nostr.Tag{"d", "ocr"}, nostr.Tag{"t", "text"}, nostr.Tag{"price", "1", "sat"}, nostr.Tag{"payment", protocol.PaymentMethod}))
	m.settle()
	require.Equal(t, []string{"ocr"}, m.names(""))

	profile := foreign(provider, protocol.KindProfile, `{"display_name":"Hawkeye","picture":7}`)
	m.Add(profile)
	m.settle()
	require.Equal(t, []string{"Hawkeye"}, m.names("q=hawk"))

	m.Add(deletion(provider, "e", profile.ID))
	m.settle()
	require.Equal(t, []string{"ocr"}, m.names(""))
}
