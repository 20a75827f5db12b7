package policy_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

const (
	sat   = protocol.Sat
	alice = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	bob   = "c6047f9441ed7d6d3045406e95c07cd85c778e4b8cef3ca7abac09b95c709ee5"
)

var ctx = context.Background()

// machine has a date, which can be set, and an uptime, which cannot.
type machine struct {
	mu     sync.Mutex
	date   time.Time
	boot   string
	uptime time.Duration
}

func (m *machine) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.date
}

func (m *machine) Uptime() (string, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot, m.uptime
}

func (m *machine) pass(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.date, m.uptime = m.date.Add(d), m.uptime+d
}

func (m *machine) jump(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.date = m.date.Add(d)
}

// pod is a gate on a real ledger, driven as the buyer drives it.
type pod struct {
	*policy.Gate
	machine
	t      require.TestingT
	path   string
	ledger *ledger.Ledger
}

func openPod(t require.TestingT, dir string) *pod {
	p := &pod{t: t, path: filepath.Join(dir, ledger.FileName)}
	p.date = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	p.restart()
	return p
}

func newPod(t *testing.T) *pod {
	p := openPod(t, t.TempDir())
	t.Cleanup(func() { p.ledger.Close() })
	return p
}

func (p *pod) restart() {
	if p.ledger != nil {
		require.NoError(p.t, p.ledger.Close())
	}
	var err error
	p.ledger, err = ledger.Open(p.path, ledger.Options{Now: p.Now, NoSync: true})
	require.NoError(p.t, err)
	p.Gate, err = policy.Open(ctx, p.ledger, policy.Options{Uptime: p.Uptime, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(p.t, err)
}

func (p *pod) change(edit func(*rules.Rules)) { require.NoError(p.t, p.Change(ctx, edit)) }

func (p *pod) budget() policy.Budget {
	budget, err := p.Budget(ctx)
	require.NoError(p.t, err)
	return budget
}

func (p *pod) job(id string) job.Job {
	j, err := p.ledger.Job(ctx, id)
	require.NoError(p.t, err)
	return j
}

func intentFor(price protocol.Msat) job.Intent {
	return job.Intent{JobID: rand.Text(), Origin: rules.ByAgent, Provider: alice, Tags: []string{"text"}, Price: price}
}

func (p *pod) ask(intent job.Intent) job.Job {
	saved, _ := json.Marshal(intent)
	j := job.Job{
		ID: intent.JobID, Direction: job.Outgoing, Counterparty: intent.Provider,
		Amount: intent.Price, FeeLimit: intent.FeeLimit, Intent: string(saved),
	}
	require.NoError(p.t, p.ledger.Update(ctx, func(tx *ledger.Tx) error {
		decision, err := p.Decide(tx, intent)
		if err != nil {
			return err
		}
		j.Deadline, j.Reason = decision.Until, strings.Join(decision.Reasons, "; ")
		return tx.Move(&j, map[job.Verdict]job.Event{job.Run: job.Allowed, job.Delay: job.Postponed, job.Ask: job.Referred, job.Deny: job.Denied}[decision.Verdict])
	}))
	return j
}

// reserve approves the purchase if it is waiting, and reports whether its money was reserved.
func (p *pod) reserve(j *job.Job) bool {
	if j.State.IsWaiting() {
		require.NoError(p.t, p.Approve(ctx, j.ID))
		*j = p.job(j.ID)
	}
	if j.State != job.Cleared {
		return false
	}
	var intent job.Intent
	require.NoError(p.t, json.Unmarshal([]byte(j.Intent), &intent))
	require.NoError(p.t, p.ledger.Update(ctx, func(tx *ledger.Tx) error {
		decision, err := p.Confirm(tx, j, intent)
		if err != nil {
			return err
		}
		if j.Reason = strings.Join(decision.Reasons, "; "); decision.Verdict != job.Run {
			return tx.Move(j, job.Denied)
		}
		return tx.Move(j, job.Reserved)
	}))
	return j.State == job.Paying
}

func (p *pod) move(j *job.Job, events ...job.Event) {
	for _, event := range events {
		require.NoError(p.t, p.ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.Move(j, event) }))
	}
}

// look does what Run does moments after each payment.
func (p *pod) look() { require.NoError(p.t, p.SetTier(ctx, p.budget().Tier.Level)) }

func (p *pod) buy(price protocol.Msat) bool {
	j := p.ask(intentFor(price))
	if !p.reserve(&j) {
		return false
	}
	p.move(&j, job.PaymentSettled, job.ResultReceived)
	p.look()
	return true
}

func amount(msat protocol.Msat) *protocol.Amount { return &protocol.Amount{Msat: msat} }
