package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// state is the gate's one small row. Its format is versioned with the ledger's.
// Durations are readings of the steady clock.
type state struct {
	Clock       clock         `json:"clock"`
	Revision    int           `json:"revision"`
	RulesID     string        `json:"rules_id"` // unlike Revision, never used twice
	RulesSaved  clock         `json:"rules_saved"`
	Tier        int           `json:"tier"`
	Frozen      *Freeze       `json:"frozen,omitempty"`
	Heartbeat   time.Duration `json:"heartbeat"`
	Conduct     conduct       `json:"conduct"`
	SettledJobs int64         `json:"settled_jobs"`
	Marked      protocol.Msat `json:"marked_msat"` // as in the last row of gate_marks
}

// moment is the gate as one transaction sees it.
type moment struct {
	state
	tx    *ledger.Tx
	rules *compiledRules
	paid  protocol.Msat // ever, with fees
}

func (g *Gate) observe(tx *ledger.Tx) (*moment, error) {
	m := &moment{tx: tx}
	if err := load(tx, "state", &m.state); err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return nil, err
	}
	boot, uptime := g.uptime()
	m.Clock = m.Clock.advance(boot, uptime, tx.Now())
	settled, err := tx.Settled(job.Outgoing, time.Time{}, time.Time{})
	if err != nil {
		return nil, err
	}
	m.paid = settled.Amount + settled.Fees
	m.Conduct.Trust += int(settled.Jobs - m.SettledJobs)
	m.SettledJobs = settled.Jobs
	m.rules, err = g.rulesFor(tx, m.RulesID)
	return m, err
}

func (m *moment) save() error {
	if m.paid != m.Marked {
		if err := m.tx.Exec("INSERT OR REPLACE INTO gate_marks VALUES (?, ?)", m.steady(), m.paid); err != nil {
			return err
		}
		m.Marked = m.paid
	}
	return store(m.tx, "state", m.state)
}

func (g *Gate) view(ctx context.Context, read func(*moment) error) error {
	return g.ledger.View(ctx, func(tx *ledger.Tx) error {
		m, err := g.observe(tx)
		if err != nil {
			return err
		}
		return read(m)
	})
}

// update first springs the dead man's switch, so that nothing can paper over a missed heartbeat.
func (g *Gate) update(ctx context.Context, change func(*moment) error) error {
	defer g.wake.Ring()
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		m, err := g.observe(tx)
		if err == nil && m.heartbeatMissed() {
			err = m.freeze(m.missedHeartbeatFreeze())
		}
		if err == nil {
			err = change(m)
		}
		if err != nil {
			return err
		}
		return m.save()
	})
}

func (m *moment) steady() time.Duration { return m.Clock.Steady }

// time is a Situation that holds only the time.
func (m *moment) time() rules.Situation {
	situation := rules.Situation{Now: m.tx.Now()}
	if m.Revision > 0 {
		expected := m.RulesSaved.Wall.Add(m.steady() - m.RulesSaved.Steady)
		situation.ClockBehind = max(0, expected.Sub(situation.Now))
	}
	return situation
}

func (m *moment) situation() (rules.Situation, error) {
	situation := m.time()
	situation.Tier = m.Tier
	situation.Attempts, situation.Refusals = m.Conduct.lastDay(m.steady())
	reserved, err := m.tx.Reserved()
	if err != nil {
		return situation, err
	}
	total := m.paid + reserved
	within := func(span time.Duration) (protocol.Msat, error) {
		var before protocol.Msat
		err := m.tx.Get([]any{&before},
			"SELECT coalesce((SELECT spent_msat FROM gate_marks WHERE steady <= ? ORDER BY steady DESC LIMIT 1), 0)", m.steady()-span)
		return total - before, err
	}
	situation.Spent.Lifetime = total
	if situation.Spent.Day, err = within(rules.Day); err == nil && m.rules.Window != nil {
		situation.Spent.Window, err = within(m.rules.Window.Duration)
	}
	return situation, err
}

func load(tx *ledger.Tx, name string, value any) error {
	var text []byte
	if err := tx.Get([]any{&text}, "SELECT value FROM gate WHERE name = ?", name); err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%w: the gate's %s: %w", errUnreadable, name, err)
	}
	return nil
}

var errUnreadable = errors.New("unreadable")

func store(tx *ledger.Tx, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Exec("INSERT OR REPLACE INTO gate VALUES (?, ?)", name, string(text))
}
