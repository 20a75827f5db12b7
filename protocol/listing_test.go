package protocol_test

import (
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/protocol"
)

func TestAmountsReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := protocol.Msat(rapid.Int64Range(1, int64(protocol.MaxAmount)).Draw(t, "msat"))
		typed, err := protocol.ParseAmount(amount.String())
		require.NoError(t, err)
		offer, err := protocol.ParseOffer(protocol.Listing{Tags: []string{"t"}, Price: amount}.Event(now))
		require.NoError(t, err)
		require.Equal(t, []protocol.Msat{amount, amount}, []protocol.Msat{typed, offer.Price})
	})
}

func TestAmountsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]protocol.Msat{
		"50": 50_000, " 50 SATS ": 50_000, "1,000": 1e6, "1_000sat": 1e6, "1 000 sats": 1e6, "10k": 1e7, "1.5k sats": 1.5e6,
		"0.5": 500, "1500 msat": 1500, "0.001 BTC": 1e8, "1.000 btc": 1e11,
	} {
		amount, err := protocol.ParseAmount(text)
		require.NoError(t, err, text)
		require.Equal(t, want, amount, text)
	}
	for text, want := range map[string]string{
		"": "not an amount", "-1": "not an amount", "1,5": "not an amount", "0,001": "not an amount", "1e3": "not an amount", "1.000": "two ways",
		"5 usd": "not a bitcoin unit", "0.5 msat": "whole number", "21000001 btc": "more bitcoin", "99999999999999999999": "more bitcoin",
	} {
		_, err := protocol.ParseAmount(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestOtherPeoplesPrices(t *testing.T) {
	for price, want := range map[string]protocol.Msat{
		"50 sat": 50_000, "50 sats": 50_000, "50 SATS": 50_000, "50 msat": 50, "0.00000050 BTC": 50_000,
		"50 USD": 0, "50": 0, "free sat": 0, "0 sat": 0, "100_000 msat": 0, "0.000000000001 BTC": 0,
	} {
		tags := nostr.Tags{{"t", "#Text"}, {"payment", protocol.PaymentMethod}, append(nostr.Tag{"price"}, strings.Fields(price)...)}
		offer, err := protocol.ParseOffer(&nostr.Event{Kind: protocol.KindListing, Tags: tags, Content: `{"amount":"free","name":7,"about":"a"}`})
		require.Equal(t, protocol.Listing{About: "a", Tags: []string{"text"}, Price: want}, offer.Listing, price)
		if want == 0 {
			require.ErrorIs(t, err, protocol.ErrNoPrice, price)
		} else {
			require.NoError(t, err, price)
		}
	}
}

func TestAListingThatIsNoOfferGivesEveryReason(t *testing.T) {
	_, err := protocol.ParseOffer(&nostr.Event{Kind: protocol.KindListing})
	for _, reason := range []error{protocol.ErrNoPaymentTag, protocol.ErrNoHashtag, protocol.ErrNoPrice} {
		require.ErrorIs(t, err, reason)
	}
}

func TestKeysAndAddressesInEveryForm(t *testing.T) {
	want := protocol.Address{Provider: provider.Public, Service: "a:b"}
	naddr, err := nip19.EncodeEntity(provider.Public, protocol.KindListing, "a:b", nil)
	require.NoError(t, err)
	for _, text := range []string{
		want.String(), "31990:" + strings.ToUpper(provider.Public) + ":a:b\n", "31990:" + protocol.Npub(provider.Public) + ":a:b", "nostr:" + naddr,
	} {
		address, err := protocol.ParseAddress(text)
		require.NoError(t, err, text)
		require.Equal(t, want, address)
	}
	nsec, err := nip19.EncodePrivateKey(provider.Secret)
	require.NoError(t, err)
	_, err = protocol.ParsePubKey(nsec)
	require.ErrorContains(t, err, "secret key")
	require.NotContains(t, err.Error(), nsec[5:12])
}
