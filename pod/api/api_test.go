package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/podtest"
)

func statusOfCall(t *testing.T, method, url string, headers ...string) int {
	request, err := http.NewRequest(method, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	p := podtest.NewMarket(t, 1).Pod("shopper")
	var document struct {
		Paths map[string]map[string]struct{ Tags []string }
	}
	require.NoError(t, p.Agent.Do(t.Context(), http.MethodGet, "/openapi.json", nil, &document))
	require.Contains(t, document.Paths, "/v1/jobs")
	for path, operations := range document.Paths {
		url := p.URL + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1")
		for method, operation := range operations {
			method = strings.ToUpper(method)
			require.Equal(t, http.StatusUnauthorized, statusOfCall(t, method, url), path)
			if !slices.Contains(operation.Tags, "agent") {
				require.Equal(t, http.StatusForbidden, statusOfCall(t, method, url, "Authorization", "Bearer "+p.Vault.AgentToken()), path)
			}
		}
	}
	require.Equal(t, http.StatusMisdirectedRequest, statusOfCall(t, http.MethodGet, p.URL+"/healthz", "Host", "rebound.example"))
	require.Equal(t, http.StatusForbidden, statusOfCall(t, http.MethodPost, p.URL+"/v1/jobs", "Sec-Fetch-Site", "cross-site"))
}

func TestInputsArriveAsTheyWereGiven(t *testing.T) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	seller := market.Pod("shop", podtest.Selling(market.Service("echo", func(w http.ResponseWriter, r *http.Request) {
		input, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(input)
	})))
	buyer := market.Pod("shopper")
	for want, order := range map[[2]string]client.Order{
		{"a \"b\"\n", "text/plain; charset=utf-8"}:                 {Input: client.Text("a \"b\"\n")},
		{`{"n":12345678901234567890,"s":"<"}`, "application/json"}: {Input: json.RawMessage(`{"n":12345678901234567890,"s":"<"}`)},
		{"\xff\x00", "image/png"}:                                  {InputBase64: []byte("\xff\x00"), ContentType: "image/png"},
		{"", "text/plain; charset=utf-8"}:                          {},
	} {
		order.Address = seller.Address("echo")
		bought, err := buyer.Agent.Buy(t.Context(), order)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{string(bought.Output()), bought.ResultType})
	}

	for want, order := range map[string]client.Order{
		"max_price_sats is 0": {Address: seller.Address("echo"), MaxPriceSats: new(int64(0))},
		"listed at 50 sats":   {Address: seller.Address("echo"), MaxPriceSats: new(int64(49))},
		"no such offer":       {Address: seller.Address("other")},
	} {
		_, err := buyer.Agent.Buy(t.Context(), order)
		require.ErrorContains(t, err, want)
	}
}

func TestAFailureAfterPayingIsNotTakenForARefusal(t *testing.T) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	upper := market.Pod("shop", podtest.Selling(market.Service("upper", podtest.Upper))).Address("upper")
	buyer := market.Pod("shopper")
	tooLargeToKeepInMemory := client.Text(strings.Repeat("x", 100_000))
	order := client.Order{Address: upper, Input: tooLargeToKeepInMemory, IdempotencyKey: "once", WaitSeconds: new(120)}
	_, err := buyer.Agent.Buy(t.Context(), order)
	require.NoError(t, err)

	require.NoError(t, buyer.Ledger.Update(t.Context(), func(tx *ledger.Tx) error { return tx.Exec("DROP TABLE payloads") }))
	_, err = buyer.Agent.Buy(t.Context(), order)
	require.ErrorIs(t, err, client.ErrUnanswered)
	_, err = buyer.Agent.Buy(t.Context(), client.Order{Address: "nowhere"})
	require.NotErrorIs(t, err, client.ErrUnanswered)
}
