package protocol_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/bech32"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip44"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

func withExtraField(event string) string { return `{"seen_on":[{"relay":1}],` + event[1:] }

func enclose(t testing.TB, kind int, plain string, by protocoltest.Key) *nostr.Event {
	key, err := nip44.GenerateConversationKey(buyer.Public, by.Secret)
	require.NoError(t, err)
	content, err := nip44.Encrypt(plain, key)
	require.NoError(t, err)
	return by.Sign(&nostr.Event{Kind: kind, Content: content})
}

func TestAWrapMayHoldFieldsThatWeDoNotKnow(t *testing.T) {
	rumor := &nostr.Event{PubKey: provider.Public, Content: "hello"}
	seal := enclose(t, protocol.KindSeal, withExtraField(rumor.String()), provider)
	opened, err := protocol.Unwrap(enclose(t, protocol.KindGiftWrap, withExtraField(seal.String()), stranger), buyer.Secret)
	require.NoError(t, err)
	require.Equal(t, "hello", opened.Content)
}

func TestHTTPAuthAsOthersWriteIt(t *testing.T) {
	request := protocol.HTTPRequest{Method: "GET", URL: "https://a.example/x"}
	event := buyer.Sign(&nostr.Event{
		Kind: protocol.KindHTTPAuth, CreatedAt: nostr.Timestamp(now.Unix()), Tags: nostr.Tags{{"u", request.URL}, {"method", "GET"}},
	}).String()
	for _, text := range []string{event, event + " ", event + "  ", withExtraField(event)} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding} { // NIP-98's own example has no padding
			_, err := protocol.VerifyHTTPAuth("Nostr "+encoding.EncodeToString([]byte(text)), request, now)
			require.NoError(t, err)
		}
	}
}

func TestTheFirstDTagNamesAListingEvenIfItIsBare(t *testing.T) {
	offer, _ := protocol.ParseOffer(&nostr.Event{Kind: protocol.KindListing, Tags: nostr.Tags{{}, {"d"}, {"d", "second"}}})
	require.Empty(t, offer.Service)
}

func FuzzUnwrap(f *testing.F) {
	f.Add(strings.Repeat("\n", 132)) // as base64, no bytes at all
	f.Add(enclose(f, protocol.KindSeal, "{}", provider).Content)
	f.Fuzz(func(t *testing.T, content string) {
		_, err := protocol.Unwrap(&nostr.Event{Kind: protocol.KindGiftWrap, PubKey: provider.Public, Content: content}, buyer.Secret)
		require.Error(t, err)
	})
}

func FuzzNaddr(f *testing.F) {
	f.Add([]byte{0, 200, 'x'}) // a field longer than what follows
	f.Add([]byte{3, 1, 0})     // a kind of one byte
	f.Fuzz(func(t *testing.T, fields []byte) {
		naddr, err := bech32.EncodeFromBase256("naddr", fields)
		require.NoError(t, err)
		if address, err := protocol.ParseAddress(naddr); err == nil {
			require.True(t, protocol.IsHex(address.Provider, 32))
		}
	})
}

func TestAHashtagIsTheSameHoweverItsAccentsAreEncoded(t *testing.T) {
	require.Equal(t, []string{"caf\u00e9"}, protocol.FoldHashtags([]string{"#CAFE\u0301", "caf\u00e9", " "}))
}
