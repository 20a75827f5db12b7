package relay_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

func carolIsAdmin(o *relay.Options) { o.Config.Admins = []string{carol.Public} }

type answer struct {
	Result json.RawMessage
	Error  string
}

func post(t *testing.T, server *relaytest.Server, body []byte, authorization string) (status int, a answer) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, server.HTTPURL, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/nostr+json+rpc; charset=utf-8")
	request.Header.Set("Authorization", authorization)
	request.Close = true // the relay may be restarted
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(&a))
	return response.StatusCode, a
}

func call(t *testing.T, server *relaytest.Server, method string, params ...any) answer {
	t.Helper()
	body, err := json.Marshal(map[string]any{"method": method, "params": params})
	require.NoError(t, err)
	header, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: server.URL, Body: body}, carol.Secret, time.Now())
	require.NoError(t, err)
	status, a := post(t, server, body, header)
	require.Equal(t, http.StatusOK, status, a.Error)
	return a
}

func manage(t *testing.T, server *relaytest.Server, method string, params ...any) string {
	t.Helper()
	a := call(t, server, method, params...)
	require.Empty(t, a.Error)
	return string(a.Result)
}

func TestOnlyANamedAdminsFreshSignatureIsObeyed(t *testing.T) {
	server, c := start(t, carolIsAdmin)
	body := []byte(`{"method":"banpubkey","params":["` + alice.Public + `"]}`)
	sign := func(change func(*nostr.Event) string) string {
		header, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: server.HTTPURL + "/", Body: body}, carol.Secret, time.Now())
		require.NoError(t, err)
		decoded, err := base64.StdEncoding.DecodeString(header[len("Nostr "):])
		require.NoError(t, err)
		e := new(nostr.Event)
		require.NoError(t, e.UnmarshalJSON(decoded))
		require.NoError(t, e.Sign(change(e)))
		return "Nostr " + base64.StdEncoding.EncodeToString([]byte(e.String()))
	}
	for name, header := range map[string]string{
		"no header":      "",
		"another key":    sign(func(*nostr.Event) string { return bob.Secret }),
		"another kind":   sign(func(e *nostr.Event) string { e.Kind = 1; return carol.Secret }),
		"another method": sign(func(e *nostr.Event) string { e.Tags.Find("method")[1] = "GET"; return carol.Secret }),
		"another relay":  sign(func(e *nostr.Event) string { e.Tags.Find("u")[1] = "https://relay.example"; return carol.Secret }),
		"no payload":     sign(func(e *nostr.Event) string { e.Tags.Find("payload")[0] = "x"; return carol.Secret }),
		"no URL":         sign(func(e *nostr.Event) string { e.Tags.Find("u")[0] = "x"; return carol.Secret }),
		"future":         sign(func(e *nostr.Event) string { e.CreatedAt += 3600; return carol.Secret }),
		"old":            sign(func(e *nostr.Event) string { e.CreatedAt -= 3600; return carol.Secret }),
	} {
		status, _ := post(t, server, body, header)
		require.Equal(t, http.StatusUnauthorized, status, name)
	}
	c.Publish(feedback(alice))

	good := sign(func(*nostr.Event) string { return carol.Secret })
	status, _ := post(t, server, body, good)
	require.Equal(t, http.StatusOK, status)
	status, replayed := post(t, server, body, good)
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, replayed.Error, "used before")
}

func TestBansHideEventsUntilTheyAreLifted(t *testing.T) {
	server, c := start(t, carolIsAdmin)
	shop, rude, withdrawn, fine := listing(alice, past, "shop"), feedback(bob), feedback(bob), feedback(bob)
	c.Publish(shop, rude, withdrawn, fine)
	require.Equal(t, "true", manage(t, server, "banpubkey", protocol.Npub(alice.Public), "spam"))
	manage(t, server, "banevent", rude.ID)
	manage(t, server, "banevent", withdrawn.ID)

	server.Restart()
	c = relaytest.Dial(t, server.URL)
	require.JSONEq(t, `[{"pubkey":"`+alice.Public+`","reason":"spam"}]`, manage(t, server, "listbannedpubkeys"))
	require.Contains(t, manage(t, server, "listbannedevents"), rude.ID)
	require.Equal(t, ids(fine), ids(c.Query(everything)...))
	requireRefused(t, c, feedback(alice), "blocked:")
	requireRefused(t, c, rude, "blocked:")
	c.Publish(deletion(bob, past, tag{"e", withdrawn.ID}))

	manage(t, server, "unbanpubkey", alice.Public)
	manage(t, server, "allowevent", rude.ID)
	manage(t, server, "allowevent", withdrawn.ID)
	require.ElementsMatch(t, ids(shop, rude, fine), ids(c.Query(kinds(protocol.KindListing, protocol.KindReview))...))
	require.Equal(t, "[]", manage(t, server, "listbannedpubkeys"))
}

func TestAnAllowList(t *testing.T) {
	server, c := start(t, carolIsAdmin, func(o *relay.Options) { o.Config.AllowedKeysOnly = true })
	manage(t, server, "banpubkey", alice.Public)
	manage(t, server, "allowpubkey", alice.Public)
	c.Publish(feedback(alice), wrapFor(alice))
	requireRefused(t, c, feedback(bob), "restricted:")
	requireRefused(t, c, wrapFor(bob), "restricted:")
	require.Contains(t, manage(t, server, "listallowedpubkeys"), alice.Public)
	manage(t, server, "unallowpubkey", alice.Public)
	requireRefused(t, c, feedback(alice), "restricted:")
}

func TestKindsNamesAndAddresses(t *testing.T) {
	server, c := start(t, carolIsAdmin)
	manage(t, server, "allowkind", 1)
	manage(t, server, "disallowkind", 3)
	require.Equal(t, "[0,1,5,1059,7000,10002,10050,31990]", manage(t, server, "listallowedkinds"))
	c.Publish(event(alice, 1, past))
	requireRefused(t, c, event(alice, 3, past), "blocked:")

	manage(t, server, "changerelayname", "Bazaar")
	require.Equal(t, "Bazaar", information(t, server)["name"])

	manage(t, server, "blockip", "::ffff:127.0.0.1")
	require.Equal(t, http.StatusForbidden, dialStatus(t, server.URL, ""))
	c.Send("EVENT", feedback(alice))
	_, err := c.TryRead()
	require.Equal(t, websocket.StatusPolicyViolation, websocket.CloseStatus(err))
	manage(t, server, "unblockip", "127.0.0.1")
	require.Equal(t, http.StatusSwitchingProtocols, dialStatus(t, server.URL, ""))

	require.Contains(t, manage(t, server, "supportedmethods"), "unbanpubkey")
	for _, method := range []string{"banpubkey", "banevent", "blockip", "allowkind", "nosuchmethod"} {
		require.NotEmpty(t, call(t, server, method, "junk").Error, method)
		require.NotEmpty(t, call(t, server, method).Error, method)
	}
}
