package l402_test

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/macaroon.v2"

	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/protocol"
)

var (
	mint     = l402.Mint{RootKey: [32]byte{7}}
	preimage = protocol.Preimage{1}
	request  = l402.Request{Method: "POST", Path: "/v1/jobs/a", BodyHash: protocol.Hash{2}}
)

func TestTheIdentifierHasTheStockLayout(t *testing.T) {
	encoded, tokenID, err := mint.Issue("job", preimage.Hash(), request)
	require.NoError(t, err)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)
	var issued macaroon.Macaroon
	require.NoError(t, issued.UnmarshalBinary(raw))
	id := issued.Id()
	require.Len(t, id, 66)
	require.Equal(t, []any{[]byte{0, 0}, preimage.Hash(), tokenID}, []any{id[:2], protocol.Hash(id[2:34]), protocol.Hash(id[34:]).String()})
}

func TestATokenOpensOnlyItsRequest(t *testing.T) {
	encoded, _, err := mint.Issue("job", preimage.Hash(), request)
	require.NoError(t, err)
	token := l402.Token{Macaroon: encoded, Preimage: preimage}
	id, err := mint.Redeem(token, request)
	require.NoError(t, err)
	require.Equal(t, "job", id)
	for _, other := range []l402.Request{
		{Method: "GET", Path: request.Path, BodyHash: request.BodyHash},
		{Method: "POST", Path: "/v1/jobs/b", BodyHash: request.BodyHash},
		{Method: "POST", Path: request.Path},
	} {
		_, err := mint.Redeem(token, other)
		require.ErrorIs(t, err, l402.ErrOtherRequest)
	}
}

func TestChallengesOfOtherServers(t *testing.T) {
	for _, values := range [][]string{
		{l402.Challenge{Macaroon: "bWFj+/==", Invoice: "lnbc1"}.Header()},
		{`L402 version="0", token="bWFj+/==", invoice="lnbc1"`},
		{`Basic realm="x"`, `lsat macaroon=bWFj+/==,invoice=lnbc1`},
		{`Basic realm="L402 token=a, invoice=b", L402 token = "bWFj+/==", invoice="lnbc1", Bearer token="other"`},
		{`L402 note="a \" token=a", refresh-token="b", invoice="lnbc1", token="bWFj+/=="`},
	} {
		challenge, err := l402.ParseChallenge(http.Header{"Www-Authenticate": values})
		require.NoError(t, err)
		require.Equal(t, l402.Challenge{Macaroon: "bWFj+/==", Invoice: "lnbc1"}, challenge)
	}
}

func TestATokenIsTakenWholeOrNotAtAll(t *testing.T) {
	challenge, err := l402.ParseChallenge(http.Header{"Www-Authenticate": {`L402 token="a.b.c", invoice="lnbc1"`}})
	require.NoError(t, err)
	require.Equal(t, "a.b.c", challenge.Macaroon)
	for _, value := range []string{`L402 token="a:b", invoice="lnbc1"`, `L402 token="a", Bearer invoice="lnbc1"`} {
		_, err = l402.ParseChallenge(http.Header{"Www-Authenticate": {value}})
		require.Error(t, err, value)
	}
}

func FuzzHeaders(f *testing.F) {
	encoded, _, err := mint.Issue("job", preimage.Hash(), request)
	require.NoError(f, err)
	f.Add(l402.Token{Macaroon: encoded, Preimage: preimage}.Header())
	f.Add(l402.Challenge{Macaroon: encoded, Invoice: "lnbc1"}.Header())
	f.Fuzz(func(t *testing.T, value string) {
		header := http.Header{"Authorization": {value}, "Www-Authenticate": {value}}
		if challenge, err := l402.ParseChallenge(header); err == nil {
			require.NotRegexp(t, `[\s:",]`, challenge.Macaroon, "it goes back into a header")
		}
		if token, err := l402.ParseToken(header); err == nil {
			if id, err := mint.Redeem(token, request); err == nil {
				require.Equal(t, []any{"job", preimage}, []any{id, token.Preimage})
			}
		}
	})
}
