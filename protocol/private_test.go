package protocol_test

import (
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
)

// FR-6.4.1
func TestOnlyTheRecipientReadsAnEndpoint(t *testing.T) {
	reply := protocol.EndpointReply{Nonce: "n", Endpoint: protocol.Endpoint{URL: "https://shop.example", Pin: protocol.Hash{1}.String(), ExpiresAt: now}}
	wrap, err := protocol.Wrap(reply.Event(now), provider.Secret, buyer.Public)
	require.NoError(t, err)
	require.NoError(t, protocol.CheckEvent(wrap))
	require.NotContains(t, wrap.String(), "shop.example")
	require.NotContains(t, wrap.String(), provider.Public)
	_, err = protocol.Unwrap(wrap, stranger.Secret)
	require.Error(t, err)

	rumor, err := protocol.Unwrap(wrap, buyer.Secret)
	require.NoError(t, err)
	require.Equal(t, provider.Public, rumor.PubKey)
	read, err := protocol.ParseEndpointReply(rumor)
	require.NoError(t, err)
	require.Equal(t, reply, read)

	reply.URL = "http://shop.example"
	_, err = protocol.ParseEndpointReply(reply.Event(now))
	require.ErrorContains(t, err, "https")
}

func TestNobodySealsInAnothersName(t *testing.T) {
	rumor := nostr.Event{PubKey: provider.Public}.String()
	for want, seal := range map[string]*nostr.Event{
		"did not seal it": enclose(t, protocol.KindSeal, rumor, stranger), "not 13": enclose(t, 1, rumor, provider),
	} {
		_, err := protocol.Unwrap(enclose(t, protocol.KindGiftWrap, seal.String(), stranger), buyer.Secret)
		require.ErrorContains(t, err, want)
	}
}

func TestHTTPAuthCoversTheWholeRequest(t *testing.T) {
	request := protocol.HTTPRequest{Method: "POST", URL: "https://a.example/x", Body: []byte("body")}
	header, err := protocol.SignHTTPAuth(request, buyer.Secret, now)
	require.NoError(t, err)
	event, err := protocol.VerifyHTTPAuth(header, request, now)
	require.NoError(t, err)
	require.Equal(t, buyer.Public, event.PubKey)

	for want, other := range map[string]protocol.HTTPRequest{
		"another method": {Method: "GET", URL: request.URL, Body: request.Body},
		"another URL":    {Method: "POST", URL: "https://a.example/y", Body: request.Body},
		"another body":   {Method: "POST", URL: request.URL},
	} {
		_, err := protocol.VerifyHTTPAuth(header, other, now)
		require.ErrorContains(t, err, want)
	}
	for _, skew := range []time.Duration{-2 * time.Minute, 2 * time.Minute} {
		_, err := protocol.VerifyHTTPAuth(header, request, now.Add(skew))
		require.ErrorContains(t, err, "date")
	}
}
