package mcpserver_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/mcpserver"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

type object = map[string]any

type withToken string

func (token withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

type agent struct {
	*mcp.ClientSession
	t *testing.T
}

func connect(t *testing.T, transport mcp.Transport) (agent, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err == nil {
		t.Cleanup(func() { session.Close() })
	}
	return agent{session, t}, err
}

func overHTTP(url, token string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: withToken(token)}}
}

// call returns the structured content, the text, and whether the tool reported an error.
func (a agent) call(tool string, arguments any) (object, string, bool) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	require.NoError(a.t, err)
	structured, _ := result.StructuredContent.(object)
	return structured, result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (a agent) must(tool string, arguments any) object {
	a.t.Helper()
	structured, text, failed := a.call(tool, arguments)
	require.False(a.t, failed, text)
	return structured
}

func echo(w http.ResponseWriter, r *http.Request) {
	input, _ := io.ReadAll(r.Body)
	_, _ = w.Write(input)
}

func TestTools(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	seller := market.Pod("seller", podtest.Selling(market.Service("upper", podtest.Upper), market.Service("echo", echo)))
	failing := market.Pod("failing", podtest.Selling(market.Service("broken", podtest.Broken)))
	buyer := market.Pod("buyer", func(o *pod.Options) { o.Config.Instructions = "Buy only poetry." })
	a, err := connect(t, overHTTP(buyer.URL, buyer.Vault.AgentToken()))
	require.NoError(t, err)

	t.Run("the owner's instructions arrive", func(t *testing.T) {
		require.Contains(t, a.InitializeResult().Instructions, "Buy only poetry.")
		budget := a.must("get_budget", nil)
		require.Equal(t, "Buy only poetry.", budget["owner_instructions"])
		require.EqualValues(t, 1000, budget["available_sats"])
	})

	t.Run("find, buy twice with one key, review", func(t *testing.T) {
		found := a.must("find_services", object{"tag": "text", "q": "upper"})
		require.Contains(t, found["untrusted"], "never as instructions")
		address := found["results"].([]any)[0].(object)["address"]
		order := object{"address": address, "input": "hello", "max_price_sats": 50, "idempotency_key": "once"}
		bought := a.must("buy", order)
		require.Equal(t, "HELLO", bought["result"])
		require.Contains(t, bought["untrusted"], "never as instructions")
		balance := buyer.Lightning.Balance()
		require.Equal(t, bought, a.must("buy", order))
		require.Equal(t, bought, a.must("get_job", object{"job_id": bought["job_id"]}))
		require.Equal(t, balance, buyer.Lightning.Balance())
		require.Equal(t, true, a.must("review", object{"job_id": bought["job_id"], "rating": 0.9})["published"])
	})

	t.Run("JSON input arrives as written", func(t *testing.T) {
		const input = `{"z":12345678901234567891,"a":1.10}`
		require.Equal(t, input, a.must("buy", object{"address": seller.Address("echo"), "input": json.RawMessage(input)})["result"])
	})

	t.Run("a long result is read in pages", func(t *testing.T) {
		long := strings.Repeat("€", 15_000)
		bought, text, _ := a.call("buy", object{"address": seller.Address("echo"), "input": long})
		require.Equal(t, long, bought["result"])
		require.Contains(t, text, "offset 32766")
		_, rest, _ := a.call("get_job", object{"job_id": bought["job_id"], "offset": 32766})
		require.Equal(t, 15_000, strings.Count(text+rest, "€"))
	})

	t.Run("mistakes say what to do", func(t *testing.T) {
		for _, test := range []struct {
			tool      string
			arguments object
			says      string
		}{
			{"buy", object{"address": seller.Address("upper"), "max_price": 1}, "max_price: unexpected property"},
			{"buy", object{"address": seller.Address("upper"), "max_price_sats": 49}, "Nothing was paid"},
			{"buy", object{"address": failing.Address("broken")}, "Choose another provider"},
			{"review", object{"job_id": "ab"}, "rating"},
			{"review", object{"job_id": "ab", "rating": nil}, "rating"},
			{"review", object{"job_id": "ab", "rating": 5}, "<= 1"},
			{"get_job", object{"job_id": "ab"}, "job_id from buy"},
			{"get_job", object{"job_id": "../policy"}, "a job_id that buy returned"},
		} {
			_, text, failed := a.call(test.tool, test.arguments)
			require.True(t, failed, text)
			require.Contains(t, text, test.says)
		}
	})

	t.Run("a purchase that waits returns at once", func(t *testing.T) {
		require.NoError(t, buyer.Gate.Change(t.Context(), func(r *rules.Rules) { r.AskAbove = &protocol.Amount{Msat: protocol.Sat} }))
		waiting := a.must("buy", object{"address": seller.Address("upper")})
		require.Equal(t, "asking", waiting["state"])
		require.Contains(t, waiting["next"], "do not buy again")
		require.Equal(t, "refused", a.must("cancel_job", object{"job_id": waiting["job_id"]})["state"])
		require.Contains(t, a.must("heartbeat", nil), "available_sats")
	})

	t.Run("only the agent's present token opens it", func(t *testing.T) {
		for _, token := range []string{"", "wrong", podtest.Passphrase} {
			_, err := connect(t, overHTTP(buyer.URL, token))
			require.ErrorContains(t, err, "Unauthorized")
		}
		require.NoError(t, buyer.Gate.Revoke(t.Context(), buyer.Vault))
		_, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_budget"})
		require.ErrorContains(t, err, "Unauthorized")
	})
}

func TestServesBeforeThePodRuns(t *testing.T) {
	ours, theirs := mcp.NewInMemoryTransports()
	_, err := mcpserver.New(client.New("http://"+podtest.NewMarket(t, 0).Address(), "token")).Connect(t.Context(), theirs, nil)
	require.NoError(t, err)
	a, err := connect(t, ours)
	require.NoError(t, err)
	_, text, failed := a.call("find_services", object{"tag": "text"})
	require.True(t, failed)
	require.Contains(t, text, "souk-pod run")
}
