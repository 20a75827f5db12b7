package apibench

import (
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/souk-market/souk/internal/bench"
)

type withToken string

func (token withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return bench.HTTP.Transport.RoundTrip(request)
}

func (s *scene) tools() ([]call, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "souk-bench"}, nil).Connect(s.ctx, &mcp.StreamableClientTransport{
		Endpoint: s.pod.URL + "/mcp", HTTPClient: &http.Client{Transport: withToken(s.pod.Vault.AgentToken())}, DisableStandaloneSSE: true,
	}, nil)
	// use gives a tool that asks for a job the latest.
	use := func(tool string, arguments object) func() error {
		return func() error {
			if _, wanted := arguments["job_id"]; wanted {
				arguments["job_id"] = s.job
			}
			result, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
			if err == nil && result.IsError {
				return fmt.Errorf("it said %+v", result.Content[0])
			}
			return err
		}
	}
	return []call{
		{"find_services", nil, use("find_services", object{"tag": "text"})},
		{"buy (until the gate has decided)", nil, use("buy", object{"address": s.seller.Address("dear")})},
		{"cancel_job", s.buyDear, use("cancel_job", object{"job_id": ""})},
		{"review", s.buyCheap, use("review", object{"job_id": "", "rating": 1})},
		{"get_job", nil, use("get_job", object{"job_id": ""})},
		{"get_budget", nil, use("get_budget", object{})},
		{"heartbeat", nil, use("heartbeat", object{})},
	}, err
}
