package protocol_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

func unhex(text string) []byte {
	raw, _ := hex.DecodeString(text)
	return raw
}

// signedBy signs an event in any author's name.
func signedBy(signer protocoltest.Key, author, content string) *nostr.Event {
	event := &nostr.Event{PubKey: author, Content: content}
	event.ID = event.GetID()
	secret, _ := btcec.PrivKeyFromBytes(unhex(signer.Secret))
	signature, _ := schnorr.Sign(secret, unhex(event.ID))
	event.Sig = hex.EncodeToString(signature.Serialize())
	return event
}

func TestASignatureIsJudgedAsBtcecJudgesIt(t *testing.T) {
	signer := protocoltest.NewKey()
	rapid.Check(t, func(t *rapid.T) {
		spoil := func(text, what string) string {
			raw := unhex(text)
			if rapid.Bool().Draw(t, "spoil "+what) {
				raw[rapid.IntRange(0, len(raw)-1).Draw(t, "byte")] ^= rapid.ByteMin(1).Draw(t, "bits")
			}
			return hex.EncodeToString(raw)
		}
		event := signedBy(signer, spoil(signer.Public, "key"), rapid.String().Draw(t, "content"))
		event.Sig = spoil(event.Sig, "signature")

		key, badKey := schnorr.ParsePubKey(unhex(event.PubKey))
		signature, badSignature := schnorr.ParseSignature(unhex(event.Sig))
		valid := badKey == nil && badSignature == nil && signature.Verify(unhex(event.ID), key)
		for range 2 { // with the key new, and then known
			require.Equal(t, valid, protocol.CheckEvent(event) == nil)
		}
	})
}

func TestKeysThatStartAlikeAreKeptApart(t *testing.T) {
	var one, other protocoltest.Key
	for seen := map[string]protocoltest.Key{}; one.Public == ""; seen[other.Public[:4]] = other {
		other = protocoltest.NewKey()
		one = seen[other.Public[:4]]
	}
	for _, author := range []protocoltest.Key{one, other, one} {
		for _, signer := range []protocoltest.Key{one, other} {
			require.Equal(t, signer == author, protocol.CheckEvent(signedBy(signer, author.Public, "")) == nil)
		}
	}
}

func TestAKeyOffTheCurveSignsNothing(t *testing.T) {
	for _, digit := range []string{"0", "f"} {
		require.ErrorIs(t, protocol.CheckEvent(signedBy(protocoltest.NewKey(), strings.Repeat(digit, 64), "")), protocol.ErrBadSignature)
	}
}
