package draft_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/policy/draft"
	"github.com/souk-market/souk/pod/policy/draft/drafttest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

const webhook = "http://127.0.0.1/hook/hush"

func write(t *testing.T, key string, replies ...drafttest.Reply) (draft.Draft, []string, error) {
	t.Helper()
	server := drafttest.Start(replies...)
	defer server.Close()
	present := rules.Default()
	present.Webhook, present.Lifetime = webhook, &protocol.Amount{Msat: protocol.Bitcoin}
	written, err := draft.Write(t.Context(), draft.Model{Name: draft.DefaultModel, APIKey: key, BaseURL: server.URL},
		draft.Request{Words: "200 sats a job, no gambling", Present: present, Now: time.Now()})
	return written, server.Requests(), err
}

func TestDraftChangesOnlyWhatAModelMayWrite(t *testing.T) {
	written, requests, err := write(t, drafttest.Key,
		drafttest.Rules(map[string]any{"per_job": "200 sats", "deny_hashtags": []string{"#Gambling"}, "webhook": "http://127.0.0.1/other"}))
	require.NoError(t, err)
	require.Equal(t, 200*protocol.Sat, written.Rules.PerJob.Msat)
	require.Equal(t, []string{"gambling"}, written.Rules.DenyHashtags)
	require.Nil(t, written.Rules.Lifetime)
	require.Equal(t, webhook, written.Rules.Webhook)
	require.Len(t, requests, 1)
	for _, sent := range []string{"no gambling", "100,000,000 sats", "past_purchases", "json_schema"} {
		require.Contains(t, requests[0], sent)
	}
	require.NotContains(t, requests[0], "hush")
}

func TestModelIsShownItsMistakeAndOverloadIsRetried(t *testing.T) {
	_, requests, err := write(t, drafttest.Key,
		drafttest.Reply{Status: 529, ErrorType: "overloaded_error"},
		drafttest.Rules(map[string]any{"cedar": "permit (principal, action, resource) when { context.cost < 5 };"}),
		drafttest.Rules(nil))
	require.NoError(t, err)
	require.Len(t, requests, 3)
	require.Contains(t, requests[2], "not valid: cedar: line 1")
}

func TestFailuresNameCauseAndRemedy(t *testing.T) {
	for want, reply := range map[string]drafttest.Reply{
		"name another with --model": {Status: 404, ErrorType: "not_found_error"},
		"try again later":           {Status: 429, ErrorType: "rate_limit_error"},
		"credit balance":            {Status: 400, ErrorType: "invalid_request_error", Text: "Your credit balance is too low"},
		"declined":                  {StopReason: "refusal"},
		"cut short":                 {StopReason: "max_tokens", Text: `{"per_job": "2`},
		"not a JSON object":         {StopReason: "end_turn", Text: "Certainly!"},
		"per_day is missing":        drafttest.Rules(map[string]any{"per_day": nil}),
		`"$5" is not an amount`:     drafttest.Rules(map[string]any{"per_job": "$5"}),
	} {
		_, _, err := write(t, drafttest.Key, reply)
		require.ErrorContains(t, err, want)
	}
	_, _, err := write(t, "another key", drafttest.Rules(nil))
	require.ErrorContains(t, err, "check ANTHROPIC_API_KEY")
}
