package protocol_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

var (
	provider, buyer, stranger = protocoltest.NewKey(), protocoltest.NewKey(), protocoltest.NewKey()
	now                       = time.Unix(1_800_000_000, 0)
)

func sale() protocoltest.Sale {
	return protocoltest.NewSale(provider, buyer, "upper", "mainnet", 50*protocol.Sat, now)
}

func set(event *nostr.Event, name, value string) { event.Tags.Find(name)[1] = value }

func TestAReviewReadsBack(t *testing.T) {
	s := sale()
	review, err := protocol.VerifyReview(s.Review(0.8, "good"), "mainnet")
	require.NoError(t, err)
	require.Equal(t, []any{s.Quote, 0.8, "good"}, []any{review.Quote, review.Rating, review.Comment})
}

func TestWithAProofHashOnlyItsSecretIsEvidence(t *testing.T) {
	s, proof := sale(), protocol.NewPreimage()
	s.Quote.ProofHash = proof.Hash()
	_, err := protocol.VerifyReview(s.Review(1, ""), "mainnet")
	require.ErrorContains(t, err, "does not prove")
	s.Preimage = proof
	_, err = protocol.VerifyReview(s.Review(1, ""), "mainnet")
	require.NoError(t, err)
}

func TestForgedEvidenceIsRefused(t *testing.T) {
	type edit = func(*nostr.Event)
	for _, forgery := range []struct {
		want                       string
		quote, signedQuote, review edit
	}{
		{want: "kind 1, not 21990", quote: func(e *nostr.Event) { e.Kind = 1 }},
		{want: "longer than 2048", quote: func(e *nostr.Event) { e.Content = strings.Repeat("x", 2048) }},
		{want: `"amount" tag is repeated`, quote: func(e *nostr.Event) { e.Tags = append(e.Tags, nostr.Tag{"amount", "9"}) }},
		{want: `"x" tag is repeated`, quote: func(e *nostr.Event) { e.Tags = append(e.Tags, nostr.Tag{"x"}, nostr.Tag{"x"}) }},
		{want: `"amount" tag is not`, quote: func(e *nostr.Event) { set(e, "amount", "0") }},
		{want: `"amount" tag is not`, quote: func(e *nostr.Event) { set(e, "amount", "-5") }},
		{want: `"amount" tag is not`, quote: func(e *nostr.Event) { set(e, "amount", "9223372036854775807") }},
		{want: "network", quote: func(e *nostr.Event) { set(e, "network", "regtest") }},
		{want: "provider itself", quote: func(e *nostr.Event) { set(e, "p", provider.Public) }},
		{want: "another buyer", quote: func(e *nostr.Event) { set(e, "p", stranger.Public) }},
		{want: "does not own", signedQuote: func(e *nostr.Event) { stranger.Sign(e) }},
		{want: "id is not the hash", signedQuote: func(e *nostr.Event) { set(e, "amount", "1") }},
		{want: "signature is wrong", signedQuote: func(e *nostr.Event) { set(e, "amount", "1"); e.ID = e.GetID() }},
		{want: "lower-case hex", signedQuote: func(e *nostr.Event) { e.Sig += "00" }},
		{want: "another provider", review: func(e *nostr.Event) { set(e, "p", stranger.Public) }},
		{want: "another listing", review: func(e *nostr.Event) { set(e, "a", "31990:"+provider.Public+":other") }},
		{want: "another job", review: func(e *nostr.Event) { set(e, "job", "other") }},
		{want: "does not prove", review: func(e *nostr.Event) { set(e, "preimage", protocol.NewPreimage().Hex()) }},
		{want: `"p" tag is repeated`, review: func(e *nostr.Event) { e.Tags = slices.Insert(e.Tags, 0, nostr.Tag{"p", stranger.Public}) }},
		{want: "not a rating", review: func(e *nostr.Event) { set(e, "rating", "5") }},
		{want: "not a rating", review: func(e *nostr.Event) { set(e, "rating", "NaN") }},
		{want: "not a Nostr event", review: func(e *nostr.Event) { set(e, "quote", "{") }},
		{want: "no rating", review: func(e *nostr.Event) { e.Tags = nostr.Tags{{"status", "success"}, {"amount", "100_000"}} }},
	} {
		apply := func(change edit, event *nostr.Event) *nostr.Event {
			if change != nil {
				change(event)
			}
			return event
		}
		s := sale()
		review := s.Review(1, "")
		set(review, "quote", apply(forgery.signedQuote, provider.Sign(apply(forgery.quote, s.Quote.Event()))).String())
		_, err := protocol.VerifyReview(buyer.Sign(apply(forgery.review, review)), "mainnet")
		require.ErrorContains(t, err, forgery.want)
	}
}

// Whatever a relay or a peer sends, a parser answers without a panic.
func FuzzParsers(f *testing.F) {
	listing := protocol.Listing{Service: "s", Tags: []string{"t"}, Price: 1, InputSchema: []byte("{}")}
	reply := protocol.EndpointReply{Endpoint: protocol.Endpoint{URL: "https://a.example", ExpiresAt: now}, Nonce: "n"}
	wrap, err := protocol.Wrap(reply.Event(now), provider.Secret, buyer.Public)
	require.NoError(f, err)
	for _, event := range []*nostr.Event{sale().Review(1, ""), provider.Sign(sale().Quote.Event()), listing.Event(now), reply.Event(now), wrap} {
		f.Add(event.String())
	}
	f.Add(`{"kind":31990,"tags":[[],["d"],["t"],["price"],["price","1"],["relay"]],"content":"[]"}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = protocol.VerifyQuote(text, "mainnet")
		_, _ = protocol.ParseAddress(text)
		_, _ = protocol.ParseAmount(text)
		event := new(nostr.Event)
		if event.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		if review, err := protocol.VerifyReview(event, "mainnet"); err == nil {
			require.Equal(t, review.Quote.Evidence(), review.Preimage.Hash())
		}
		if offer, err := protocol.ParseOffer(event); err == nil {
			require.Positive(t, offer.Price)
		}
		_, _ = protocol.ParseAssertion(event)
		_, _ = protocol.ParseEndpointReply(event)
		_, _ = protocol.ParseEndpointRequest(event)
		_, _ = protocol.Unwrap(event, buyer.Secret)
		_, _, _ = protocol.CheckEvent(event), protocol.ParseInbox(event), protocol.ParseProfile(event)
	})
}
