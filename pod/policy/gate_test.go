package policy_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
)

func TestRiskRunsDelaysOrAsks(t *testing.T) {
	p := newPod(t)
	small, middling, large := p.ask(intentFor(50*sat)), p.ask(intentFor(300*sat)), p.ask(intentFor(900*sat))
	require.Equal(t, []job.State{job.Cleared, job.Delayed, job.Asking}, []job.State{small.State, middling.State, large.State})
	waiting, err := p.Approvals(ctx)
	require.NoError(t, err)
	require.Len(t, waiting, 2)
	require.Equal(t, p.Now().Add(time.Minute), waiting[0].Until)
	require.Equal(t, p.Now().Add(10*time.Minute), waiting[1].Until)
	require.Equal(t, 900*sat, waiting[1].Price)

	require.NoError(t, p.Cancel(ctx, middling.ID))
	require.ErrorIs(t, p.Approve(ctx, middling.ID), policy.ErrNotWaiting)
	p.pass(10 * time.Minute)
	require.ErrorContains(t, p.Approve(ctx, large.ID), "lapsed")

	scheduled := intentFor(900 * sat)
	scheduled.Origin = rules.BySchedule + ":news"
	require.ErrorIs(t, p.Cancel(ctx, p.ask(scheduled).ID), ledger.ErrNotFound, "it is not the agent's to cancel")
}

func TestABurstIsScoredAsIfItCameOneByOne(t *testing.T) {
	p := newPod(t)
	var unattended int
	for range 140 {
		if p.ask(intentFor(50*sat)).State == job.Cleared {
			unattended++
		}
	}
	require.Less(t, unattended, 50)
	waiting, err := p.Approvals(ctx)
	require.NoError(t, err)
	require.Len(t, waiting, 100)
}

func TestAnApprovalCoversOneIntentWithinTheRulesOfTheMoment(t *testing.T) {
	p := newPod(t)
	dearer, late := p.ask(intentFor(900*sat)), p.ask(intentFor(900*sat))
	require.NoError(t, p.Approve(ctx, dearer.ID))
	dearer = p.job(dearer.ID)
	dearer.Amount++
	require.False(t, p.reserve(&dearer))
	require.Contains(t, dearer.Reason, "not the one that was cleared")

	p.change(func(r *rules.Rules) { r.DenyHashtags = []string{"text"} })
	require.False(t, p.reserve(&late))
	require.Contains(t, late.Reason, "deny list")
}

func TestFreeze(t *testing.T) {
	p := newPod(t)
	inFlight, cleared, waiting := p.ask(intentFor(10*sat)), p.ask(intentFor(10*sat)), p.ask(intentFor(900*sat))
	require.True(t, p.reserve(&inFlight))
	require.NoError(t, p.Freeze(ctx, rules.ByOwner, "odd purchases"))
	require.Equal(t, job.Refused, p.job(waiting.ID).State)
	require.False(t, p.reserve(&cleared))

	p.restart()
	require.False(t, p.buy(sat))
	halted, err := ledger.Read(ctx, p.ledger, p.Halted)
	require.NoError(t, err)
	require.True(t, halted)
	p.move(&inFlight, job.PaymentSettled)
	budget := p.budget()
	require.Equal(t, "odd purchases", budget.Frozen.Reason)
	require.Equal(t, 10*sat, budget.Caps[0].Used)
	require.Zero(t, budget.AvailableSats)

	p.change(func(r *rules.Rules) { r.PerJob = *amount(500 * sat) })
	require.NoError(t, p.Unfreeze(ctx))
	require.True(t, p.buy(sat))
}

func TestDeadMansSwitch(t *testing.T) {
	p := newPod(t)
	p.pass(time.Hour)
	p.change(func(r *rules.Rules) { r.Heartbeat = &tomlfile.Duration{Duration: 30 * time.Minute} })
	p.pass(29 * time.Minute)
	require.NoError(t, p.Heartbeat(ctx, rules.ByAgent))
	p.pass(29 * time.Minute)
	require.True(t, p.buy(sat))
	waiting := p.ask(intentFor(900 * sat))

	p.pass(time.Minute)
	p.jump(-time.Hour)
	require.False(t, p.buy(sat))
	require.NoError(t, p.Heartbeat(ctx, rules.ByAgent))
	require.False(t, p.buy(sat), "a late heartbeat does not unfreeze")
	require.Equal(t, job.Refused, p.job(waiting.ID).State)

	require.NoError(t, p.Unfreeze(ctx))
	p.change(func(r *rules.Rules) { r.HeartbeatFrom = "Owner" })
	require.ErrorIs(t, p.Heartbeat(ctx, rules.ByAgent), policy.ErrOwnersHeartbeat)
	require.NoError(t, p.Heartbeat(ctx, rules.ByOwner))
	require.True(t, p.buy(sat))
}

func TestSettingTheDateBackDoesNotUndoAnExpiry(t *testing.T) {
	p := newPod(t)
	p.change(func(r *rules.Rules) { r.Expires, r.TimeZone = "2030-01-08", "UTC" })
	require.True(t, p.buy(sat))
	p.pass(12 * time.Hour)
	p.jump(-48 * time.Hour)
	p.restart()
	require.False(t, p.buy(sat))
	require.Contains(t, p.budget().Stopped, "expired")
	p.change(func(r *rules.Rules) { r.Expires = "" })
	require.True(t, p.buy(sat))
}

func TestRulesThatCannotBeReadDenyEverythingAndCanBeReplaced(t *testing.T) {
	for _, stored := range []string{`{"per_job": "5", "per_day": "5", "cedar": "permit ("}`, "{"} {
		p := newPod(t)
		p.change(func(*rules.Rules) {})
		require.NoError(t, p.ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.Exec("UPDATE gate SET value = ? WHERE name = 'rules'", stored) }))
		p.restart()
		require.False(t, p.buy(sat))
		require.Contains(t, p.budget().Stopped, "cannot be read")
		settings, err := p.Settings(ctx)
		require.NoError(t, err)
		require.NotEmpty(t, settings.Problem)
		_, err = p.Preview(ctx, rules.Default())
		require.NoError(t, err)
		require.ErrorIs(t, p.SetRules(ctx, rules.Default(), settings.Revision-1), policy.ErrChanged)
		require.ErrorIs(t, p.SetRules(ctx, rules.Rules{Cedar: "permit"}, settings.Revision), policy.ErrInvalid)
		require.NoError(t, p.SetRules(ctx, rules.Default(), settings.Revision))
		require.True(t, p.buy(sat))
	}
}

func TestARiseIsProposedAndOnlyTheOwnerGrantsIt(t *testing.T) {
	p := newPod(t)
	for range 13 {
		require.True(t, p.buy(sat))
		cancelled := p.ask(intentFor(sat))
		require.True(t, p.reserve(&cancelled))
		p.move(&cancelled, job.Failed)
	}
	judgement, err := p.Check(ctx, intentFor(sat))
	require.NoError(t, err)
	require.Equal(t, rules.Factor{Name: "refusals", Weight: 15, Why: "0 of 26 attempts refused in a day"}, judgement.Risk.Factors[4],
		"jobs that a provider cancelled do not count against the agent")
	require.Equal(t, 1, p.budget().Proposal.Tier.Level)

	require.NoError(t, p.Reject(ctx, p.ask(intentFor(1000*sat)).ID, "no"))
	require.Nil(t, p.budget().Proposal)
	p.pass(rules.Day)
	budget := p.budget()
	require.Equal(t, 10, budget.Trust)
	require.Contains(t, budget.Proposal.Summary, "2,500 sats a job")
	require.Zero(t, budget.Tier.Level)
	require.False(t, p.buy(1001*sat))

	require.NoError(t, p.SetTier(ctx, 1))
	require.True(t, p.buy(1001*sat))
	require.NoError(t, p.SetTier(ctx, 0))
	require.Equal(t, 1000*sat, p.budget().PerJob)
	require.ErrorIs(t, p.SetTier(ctx, 5), policy.ErrInvalid)
}

func TestTheOwnerIsToldAndTheChainKeepsNoWebhook(t *testing.T) {
	notices := make(chan policy.Notice, 8)
	var calls atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var notice policy.Notice
		if calls.Add(1) == 1 || json.NewDecoder(r.Body).Decode(&notice) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		notices <- notice
	}))
	defer hook.Close()
	p := newPod(t)
	running, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { p.Run(running) })
	defer watcher.Wait()
	defer stop()

	p.change(func(r *rules.Rules) {
		r.Webhook, r.Heartbeat = hook.URL+"/hush", &tomlfile.Duration{Duration: time.Second}
	})
	waiting := p.ask(intentFor(900 * sat))
	notice := <-notices
	require.Equal(t, "asking", notice.Event)
	require.Equal(t, waiting.ID, notice.Approval.JobID)
	p.pass(time.Second)
	require.Equal(t, policy.Notice{Event: "frozen", Text: "The pod was frozen by the dead man's switch."}, <-notices)

	records, err := ledger.Read(ctx, p.ledger, func(tx *ledger.Tx) ([]ledger.Record, error) { return tx.Records(0, 10) })
	require.NoError(t, err)
	var kinds []string
	for _, record := range records {
		kinds = append(kinds, record.Kind)
		require.NotContains(t, string(record.Detail), "hush")
	}
	require.Equal(t, []string{"denied", "frozen", "referred", "rules_changed"}, kinds)
}
