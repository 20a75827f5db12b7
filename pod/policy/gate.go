// Package policy is the owner's gate: the one path that every payment takes.
//
// The rules, the tier and the freeze live in the ledger, so a decision and the
// reservation that rests on it are one transaction, and every change is in the
// ledger's chain. Decide, Confirm, Halted, Budget, Cancel and Freeze are safe
// to reach with an agent's token. The other methods are the owner's, and the
// caller checks that. None of them is disabled by a freeze, an expiry or rules
// that no longer compile: those only deny purchases.
package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// maxWaiting keeps an agent from burying the owner in questions.
const maxWaiting = 100

// Options may be left zero.
type Options struct {
	// Uptime names the present boot and says how long it has lasted, sleep
	// included. Spans are measured with it, since nobody can set it. A test
	// that fakes the ledger's clock fakes this one too.
	Uptime func() (boot string, elapsed time.Duration)
	Logger *slog.Logger
}

// Gate is safe for concurrent use, also beside another process on the same ledger.
type Gate struct {
	ledger   *ledger.Ledger
	uptime   func() (string, time.Duration)
	log      *slog.Logger
	compiled atomic.Pointer[compiledRules]
	wake     bell.Bell
}

// Open returns the gate of a ledger. A new one starts with rules.Default.
func Open(ctx context.Context, l *ledger.Ledger, options Options) (*Gate, error) {
	g := &Gate{ledger: l, uptime: options.Uptime, log: cmp.Or(options.Logger, slog.Default()), wake: bell.New()}
	if g.uptime == nil {
		g.uptime = systemUptime
	}
	l.OnMove(func(j job.Job) {
		if j.State.IsWaiting() || j.State == job.Collecting {
			g.wake.Ring()
		}
	})
	if err := g.update(ctx, func(*moment) error { return nil }); err != nil {
		return nil, fmt.Errorf("open the gate: %w", err)
	}
	return g, nil
}

// Receipt is what the chain keeps of a decision besides its reasons.
type Receipt struct {
	Revision int           `json:"rules_revision"`
	Tier     int           `json:"tier"`
	Day      protocol.Msat `json:"day_msat" doc:"Paid or reserved before this purchase"`
	Risk     *rules.Risk   `json:"risk,omitempty"`
}

// Decide judges a new purchase, in the Update that saves it.
func (g *Gate) Decide(tx *ledger.Tx, intent job.Intent) (job.Decision, error) {
	m, err := g.observe(tx)
	if err != nil {
		return job.Decision{}, err
	}
	judgement, situation, err := m.admit(intent)
	if err != nil {
		return job.Decision{}, err
	}
	if m.stopped() == "" { // a stopped pod refuses through no fault of the agent's
		m.Conduct.attempted(m.steady())
		if judgement.Verdict == job.Deny {
			m.Conduct.refused(m.steady(), deniedPenalty)
		}
	}
	return m.decision(judgement, situation), m.save()
}

// Confirm judges a cleared purchase again, in the Update that reserves its
// money. Neither an approval nor a delay that has run out exempts it from the
// limits and the policy, and either covers only the intent that was shown.
func (g *Gate) Confirm(tx *ledger.Tx, j *job.Job, intent job.Intent) (job.Decision, error) {
	m, err := g.observe(tx)
	if err != nil {
		return job.Decision{}, err
	}
	judgement, situation, err := m.judge(intent, 0)
	if err != nil {
		return job.Decision{}, err
	}
	if !covers(j, intent) {
		judgement = rules.Denied("the purchase is not the one that was cleared")
	} else if judgement.Verdict != job.Deny {
		judgement = rules.Judgement{Verdict: job.Run, Reasons: []string{"still within the limits and the policy"}}
	}
	return m.decision(judgement, situation), nil
}

// covers reports whether what is about to be reserved lies within the intent saved with the job.
func covers(j *job.Job, intent job.Intent) bool {
	var cleared job.Intent
	return json.Unmarshal([]byte(j.Intent), &cleared) == nil &&
		cleared.JobID == j.ID && intent.JobID == j.ID && intent.Target == cleared.Target && intent.InputHash == cleared.InputHash &&
		j.Amount <= intent.Price && intent.Price <= cleared.Price && j.FeeLimit <= intent.FeeLimit && intent.FeeLimit <= cleared.FeeLimit
}

// Halted reports whether no new payment may start, even one that is reserved.
func (g *Gate) Halted(tx *ledger.Tx) (bool, error) {
	m, err := g.observe(tx)
	if err != nil {
		return true, err
	}
	return m.stopped() != "", nil
}

// Check says what Decide would say now, and changes nothing.
func (g *Gate) Check(ctx context.Context, intent job.Intent) (judgement rules.Judgement, err error) {
	err = g.view(ctx, func(m *moment) error {
		judgement, _, err = m.admit(intent)
		return err
	})
	return judgement, err
}

// admit judges a purchase that is not in the ledger yet.
func (m *moment) admit(intent job.Intent) (rules.Judgement, rules.Situation, error) {
	var queued protocol.Msat
	var waiting int
	err := m.tx.Get([]any{&queued, &waiting},
		`SELECT coalesce(sum(amount_msat + fee_limit_msat), 0), count(*) FILTER (WHERE state != ?1)
		FROM jobs INDEXED BY jobs_open WHERE final = 0 AND state IN (?1, ?2, ?3)`, job.Cleared, job.Delayed, job.Asking)
	if err != nil {
		return rules.Judgement{}, rules.Situation{}, err
	}
	judgement, situation, err := m.judge(intent, queued)
	if waiting >= maxWaiting && (judgement.Verdict == job.Delay || judgement.Verdict == job.Ask) {
		judgement = rules.Denied(fmt.Sprintf("%d purchases are waiting already", waiting))
	}
	return judgement, situation, err
}

func (m *moment) judge(intent job.Intent, queued protocol.Msat) (rules.Judgement, rules.Situation, error) {
	situation, err := m.situation()
	history, historyErr := m.tx.History(job.Outgoing, intent.Provider)
	if err := errors.Join(err, historyErr); err != nil {
		return rules.Judgement{}, rules.Situation{}, err
	}
	if reason := m.stopped(); reason != "" {
		return rules.Denied(reason), situation, nil
	}
	situation.Queued, situation.PastPurchases = queued, history.Succeeded
	situation.LetDown = history.Undelivered > 0 || history.RatedBadly()
	return m.rules.judge.Decide(intent, situation), situation, nil
}

// stopped says why nothing at all can be bought, or is empty.
func (m *moment) stopped() string {
	switch {
	case m.Frozen != nil || m.heartbeatMissed():
		return "the pod is frozen until its owner unfreezes it"
	case m.rules.err != nil:
		return "the saved rules cannot be read; the owner must set them again"
	case m.rules.judge.Expired(m.time()):
		return "the owner's permission to spend has expired"
	default:
		return ""
	}
}

func (m *moment) decision(judgement rules.Judgement, situation rules.Situation) job.Decision {
	decision := job.Decision{
		Verdict: judgement.Verdict, Reasons: judgement.Reasons,
		Receipt: Receipt{Revision: m.Revision, Tier: m.Tier, Day: situation.Spent.Day, Risk: judgement.Risk},
	}
	switch judgement.Verdict {
	case job.Delay:
		decision.Until = m.tx.Now().Add(rules.DelayFor)
	case job.Ask:
		decision.Until = m.tx.Now().Add(rules.AskFor)
	}
	return decision
}
