package pod_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/schedule"
	"github.com/souk-market/souk/protocol"
)

func callAPI[Reply any](t *testing.T, c *client.Client, method, path string, body any) (reply Reply) {
	t.Helper()
	require.NoError(t, c.Do(t.Context(), method, path, body, &reply))
	return reply
}

func setRules(t *testing.T, p *podtest.Pod, assignments ...string) {
	t.Helper()
	settings := callAPI[policy.Settings](t, p.Owner, http.MethodGet, "/v1/policy", nil)
	next, err := settings.Rules.Assign(assignments)
	require.NoError(t, err)
	require.NotEmpty(t, callAPI[rules.Preview](t, p.Owner, http.MethodPost, "/v1/policy/preview", next).Diff)
	callAPI[policy.Settings](t, p.Owner, http.MethodPut, "/v1/policy", api.RulesChange{Rules: next, Revision: settings.Revision})
}

func TestOwnerSteersPurchasesThroughTheAPI(t *testing.T) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	upper := market.Pod("seller", podtest.Selling(market.Service("upper", podtest.Upper))).Address("upper")
	p := market.Pod("buyer")

	answer := callAPI[api.Answer](t, p.Owner, http.MethodPost, "/v1/policy/check", api.Question{Order: client.Order{Address: upper}, Route: true})
	require.Equal(t, job.Run, answer.Verdict)
	require.Len(t, answer.Risk.Factors, 5)
	require.Equal(t, lightningtest.Fee(podtest.Price), answer.Route.Fee, answer.RouteProblem)
	require.Equal(t, podtest.Balance, p.Lightning.Balance())
	require.Equal(t, job.Delivered, p.Buy(upper, "a first small purchase").State)

	setRules(t, p, "ask_above=10", "per_window=500", "window=1h")
	approved, rejected, cancelled, frozen := p.Buy(upper, "one"), p.Buy(upper, "two"), p.Buy(upper, "three"), p.Buy(upper, "four")
	p.Restart()
	waiting := callAPI[[]policy.Approval](t, p.Owner, http.MethodGet, "/v1/approvals", nil)
	require.Len(t, waiting, 4)
	require.Equal(t, `"one" (3 bytes)`, waiting[0].Input)
	callAPI[client.Job](t, p.Owner, http.MethodPost, "/v1/approvals/"+approved.ID+"/approve", nil)
	p.Await(approved.ID, job.Delivered)
	require.Equal(t, "rejected by the owner: too dear",
		callAPI[client.Job](t, p.Owner, http.MethodPost, "/v1/approvals/"+rejected.ID+"/reject", api.Remark{Reason: "too dear"}).Reason)
	require.Equal(t, job.Refused, callAPI[client.Job](t, p.Agent, http.MethodPost, "/v1/jobs/"+cancelled.ID+"/cancel", nil).State)
	require.Equal(t, rules.ByAgent, callAPI[policy.Budget](t, p.Agent, http.MethodPost, "/v1/freeze", nil).Frozen.By)
	p.Await(frozen.ID, job.Refused)

	budget := callAPI[policy.Budget](t, p.Owner, http.MethodPost, "/v1/unfreeze", nil)
	require.Equal(t, podtest.Balance-p.Lightning.Balance(), budget.Caps[1].Used)
	require.EqualValues(t, 398, budget.AvailableSats)
	require.Equal(t, 2, callAPI[policy.Budget](t, p.Owner, http.MethodPut, "/v1/tier", api.TierChange{Level: 2}).Tier.Level)

	entry, err := p.Ledger.Entry(t.Context(), approved.ID)
	require.NoError(t, err)
	receipts := map[string]string{}
	for _, record := range entry.Timeline {
		receipts[record.Kind] = string(record.Detail)
	}
	require.Contains(t, receipts["gate_decided"], "a job over 10 sats needs the owner's approval")
	require.Contains(t, receipts["gate_decided"], `"factors"`)
	require.Contains(t, receipts["approved"], "by the owner")
	require.Contains(t, receipts["gate_checked_again"], `"rules_revision":1`)

	callAPI[policy.Budget](t, p.Owner, http.MethodPost, "/v1/revoke", nil)
	require.ErrorContains(t, p.Agent.Do(t.Context(), http.MethodGet, "/v1/budget", nil, nil), "wrong token")
}

func TestSchedulesBuyThroughTheGate(t *testing.T) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	upper := market.Pod("seller", podtest.Selling(market.Service("upper", podtest.Upper))).Address("upper")
	var behind atomic.Int64
	p := market.Pod("buyer", func(options *pod.Options) {
		options.Ledger.Now = func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }
	})
	awaitRun := func(state schedule.RunState) (runs []schedule.Run) {
		podtest.Eventually(t, "a run to be "+string(state), func() bool {
			runs = callAPI[[]schedule.Run](t, p.Owner, http.MethodGet, "/v1/schedule-runs?state="+string(state), nil)
			return len(runs) > 0
		})
		return runs
	}
	setRules(t, p, "deny_hashtags=text")
	behind.Store(int64(3 * 366 * rules.Day))
	callAPI[schedule.Status](t, p.Owner, http.MethodPost, "/v1/schedules", api.NewSchedule{
		Schedule: schedule.Schedule{Name: "shout", Cron: "@yearly", Address: upper, MaxPrice: protocol.Amount{Msat: podtest.Price}}, Input: client.Text("news"),
	})
	p.Crash()
	behind.Store(0)
	p.Restart()
	dead := awaitRun(schedule.Dead)
	require.Len(t, dead, 1, "three were missed")
	require.Contains(t, dead[0].Problem, "deny list")

	setRules(t, p, "deny_hashtags=")
	callAPI[[]schedule.Run](t, p.Owner, http.MethodPost, "/v1/schedule-runs/1/retry", nil)
	bought, err := p.Agent.Job(t.Context(), awaitRun(schedule.Done)[0].JobID, 0)
	require.NoError(t, err)
	require.Equal(t, "NEWS", string(bought.Output()))
	require.True(t, callAPI[[]schedule.Status](t, p.Owner, http.MethodPost, "/v1/schedules/shout/pause", nil)[0].Paused)
	require.Empty(t, callAPI[[]schedule.Status](t, p.Owner, http.MethodDelete, "/v1/schedules/shout", nil))
}
