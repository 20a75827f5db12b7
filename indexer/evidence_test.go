package indexer_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/relaytest"
	"github.com/souk-market/souk/reputation"
)

func setTag(event *nostr.Event, name, value string) { event.Tags.Find(name)[1] = value }

func dropTag(event *nostr.Event, name string) {
	event.Tags = slices.DeleteFunc(event.Tags, func(tag nostr.Tag) bool { return tag[0] == name })
}

// A forgery turns a true sale into a review, which its buyer has signed.
type forgery func(protocoltest.Sale) *nostr.Event

func inSale(change func(*protocoltest.Sale)) forgery {
	return func(s protocoltest.Sale) *nostr.Event {
		change(&s)
		return s.Review(1, "")
	}
}

func inReview(change func(*nostr.Event)) forgery {
	return func(s protocoltest.Sale) *nostr.Event {
		review := s.Review(1, "")
		change(review)
		return s.Buyer.Sign(review)
	}
}

// inQuote changes the quote before the provider signs it, after, or both.
func inQuote(before, after func(*nostr.Event)) forgery {
	return func(s protocoltest.Sale) *nostr.Event {
		quote := s.Quote.Event()
		before(quote)
		after(s.Provider.Sign(quote))
		return inReview(func(review *nostr.Event) { setTag(review, "quote", quote.String()) })(s)
	}
}

func asIs(*nostr.Event) {}

func forgeries() map[string]struct {
	forge forgery
	why   string
} {
	stranger, secret := newKey(), protocol.NewPreimage()
	withTag := func(tag ...string) func(*nostr.Event) { return func(e *nostr.Event) { e.Tags = append(e.Tags, tag) } }
	setting := func(name, value string) func(*nostr.Event) { return func(e *nostr.Event) { setTag(e, name, value) } }
	return map[string]struct {
		forge forgery
		why   string
	}{
		"no quote":               {inReview(func(e *nostr.Event) { dropTag(e, "quote") }), `"quote" tag is missing`},
		"no preimage":            {inReview(func(e *nostr.Event) { dropTag(e, "preimage") }), `"preimage" tag is missing`},
		"quote is not JSON":      {inReview(setting("quote", "paid, honestly")), "not a Nostr event"},
		"quote of another kind":  {inQuote(func(e *nostr.Event) { e.Kind = 1 }, asIs), "kind 1"},
		"quote over 2 KiB":       {inQuote(func(e *nostr.Event) { e.Content = strings.Repeat("x", 2048) }, asIs), "longer than"},
		"repeated tag":           {inQuote(withTag("amount", "1"), asIs), "repeated"},
		"amount raised":          {inQuote(asIs, setting("amount", "99000000")), "id is not"},
		"amount raised, id too":  {inQuote(asIs, func(e *nostr.Event) { setTag(e, "amount", "99000000"); e.ID = e.GetID() }), "signature"},
		"wrong id":               {inQuote(asIs, func(e *nostr.Event) { e.ID = strings.Repeat("0", 64) }), "id is not"},
		"overlong signature":     {inQuote(asIs, func(e *nostr.Event) { e.Sig += e.Sig }), "right length"},
		"signed by a stranger":   {inSale(func(s *protocoltest.Sale) { s.Provider = stranger }), "does not own"},
		"quote for someone else": {inSale(func(s *protocoltest.Sale) { s.Quote.Buyer = stranger.Public }), "another buyer"},
		"another listing":        {inReview(func(e *nostr.Event) { e.Tags.Find("a")[1] += "-two" }), "another listing"},
		"another job":            {inReview(setting("job", "other")), "another job"},
		"amount of zero":         {inSale(func(s *protocoltest.Sale) { s.Quote.Amount = 0 }), "amount"},
		"negative amount":        {inSale(func(s *protocoltest.Sale) { s.Quote.Amount = -1000 }), "amount"},
		"another network":        {inSale(func(s *protocoltest.Sale) { s.Quote.Network = "testnet" }), "network"},
		"wrong preimage":         {inSale(func(s *protocoltest.Sale) { s.Preimage = secret }), "does not prove"},
		"not the proof's secret": {inSale(func(s *protocoltest.Sale) { s.Quote.ProofHash = secret.Hash() }), "does not prove"},
		"five stars":             {inReview(setting("rating", "5")), "not a rating"},
		"negative rating":        {inReview(setting("rating", "-1")), "not a rating"},
		"rating NaN":             {inReview(setting("rating", "NaN")), "not a rating"},
		"rating as JSON":         {inReview(setting("rating", `{"stars":1}`)), "not a rating"},
		"dated in the future":    {inQuote(func(e *nostr.Event) { e.CreatedAt += 86400 }, asIs), "future"},
		"review of oneself": {inSale(func(s *protocoltest.Sale) {
			s.Buyer, s.Quote.Buyer = s.Provider, s.Provider.Public
		}), "provider itself"},
		"another provider's quote": {func(s protocoltest.Sale) *nostr.Event {
			return inReview(setting("p", s.Provider.Public))(sale(stranger, s.Buyer))
		}, "another provider"},
	}
}

func TestForgedEvidenceCountsForNothing(t *testing.T) {
	m := open(t)
	provider, client := m.seller("Cheat"), relaytest.Dial(t, m.URL)
	reasons := map[string][2]string{}
	for name, f := range forgeries() {
		review := f.forge(sale(provider, m.anchor))
		client.Publish(review)
		reasons[review.ID] = [2]string{name, f.why}
	}

	m.requireRank(provider, require.Equal, 0)
	require.Empty(t, slices.DeleteFunc(m.find("").Results, func(r result) bool { return r.VerifiedReviews == 0 }))
	rejected := m.explain(provider).Rejected
	require.Len(t, rejected, len(reasons))
	for _, r := range rejected {
		require.Contains(t, r.Why, reasons[r.ID][1], reasons[r.ID][0])
	}

	// The same helpers make reviews that count when they spoil nothing.
	withProof := inSale(func(s *protocoltest.Sale) {
		s.Preimage = protocol.NewPreimage()
		s.Quote.ProofHash = s.Preimage.Hash()
	})
	client.Publish(inQuote(asIs, asIs)(sale(provider, m.anchor)), withProof(sale(provider, m.anchor)))
	m.requireRank(provider, require.Greater, 2)
}

func TestQuotingAHashAgainDisplacesNoReview(t *testing.T) {
	m := open(t)
	provider := m.seller("Thief")
	paid := sale(provider, m.anchor)
	m.Add(paid.Review(0, "took the money"))
	m.requireRank(provider, require.Less, 1)
	before := m.explain(provider).Rank

	again := paid
	again.Buyer = newKey()
	again.Quote.Buyer, again.Quote.IssuedAt = again.Buyer.Public, time.Now()
	m.Add(again.Review(1, "superb"))
	m.requireRank(provider, require.Less, 2)
	after := m.explain(provider)
	require.Equal(t, before, after.Rank)
	require.Equal(t, "took the money", after.Counted.Listed[0].Latest[0].Comment)
}

func TestAProviderCannotDeleteItsWayOutOfAReview(t *testing.T) {
	m := open(t)
	provider := m.seller("Job")
	review := sale(provider, m.anchor).Review(0, "")
	m.Add(review, deletion(provider, "a", review.Tags.Find("a")[1]))
	m.Relay.Add(t.Context(), deletion(provider, "e", review.ID)) // Whether this is even stored is the relay's affair.
	m.requireRank(provider, require.Less, 1)
	require.Empty(t, m.names(""))

	m.Add(provider.Sign(listing("Rebranded", 50, "text").Event(time.Now())))
	m.settle()
	require.Less(t, m.find("").Results[0].Score, reputation.Unreviewed().Value)
}

func TestAReviewFromAFastClockCountsWhenItsTimeComes(t *testing.T) {
	m := open(t)
	provider := m.seller("Early")
	paid := sale(provider, m.anchor)
	paid.Quote.IssuedAt = time.Now().Add(50 * time.Second)
	m.Add(paid.Review(1, ""))
	m.requireRank(provider, require.Equal, 0)

	m.ahead.Store(int64(51 * time.Second))
	m.AwaitMarket(1, 1)
}

func TestFakeCrowdsMoveNothing(t *testing.T) {
	m := open(t)
	honest, cheat := m.seller("Honest"), m.seller("Cheat")
	m.Add(sale(honest, m.anchor).Review(0.9, ""))
	var crowd []*nostr.Event
	for range 50 {
		crowd = append(crowd, sale(cheat, newKey()).Review(1, "best ever"))
	}
	m.Add(crowd...)

	m.requireRank(cheat, require.Equal, 50)
	require.Equal(t, []string{"Honest", "Cheat"}, m.names(""))
	explained := m.explain(cheat)
	require.Equal(t, 50, explained.PassedOver.Reviews)
	require.NotEmpty(t, explained.PassedOver.Listed[0].Why)
	require.Empty(t, explained.Counted.Listed)
}

func TestTheUnreviewedRankIsTheOneThatPodsAssume(t *testing.T) {
	require.Equal(t, protocol.UnreviewedRank, reputation.Unreviewed().Rank())
}
