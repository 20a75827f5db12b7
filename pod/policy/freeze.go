package policy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy/rules"
)

const (
	bySwitch  = "dead man's switch"
	maxReason = 200
)

// ErrOwnersHeartbeat refuses an agent's heartbeat when the rules want the owner's.
var ErrOwnersHeartbeat = errors.New("only the owner's heartbeat counts on this pod")

// Freeze says who stopped all purchases.
type Freeze struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty" doc:"Untrusted if the agent froze the pod"`
	At     time.Time `json:"at"`
}

// Freeze stops all purchases and rejects those that are waiting. Payments in
// flight still resolve, and sales go on. by is rules.ByOwner or rules.ByAgent.
func (g *Gate) Freeze(ctx context.Context, by, reason string) error {
	return g.update(ctx, func(m *moment) error {
		return m.freeze(Freeze{By: by, Reason: fmt.Sprintf("%.*s", maxReason, reason), At: m.tx.Now().UTC()})
	})
}

func (m *moment) freeze(freeze Freeze) error {
	if m.Frozen != nil {
		return nil
	}
	m.Frozen = &freeze
	if err := m.tx.Record(nil, "frozen", freeze); err != nil {
		return err
	}
	waiting, err := m.tx.Waiting()
	if err != nil {
		return err
	}
	for _, j := range waiting {
		if err := m.tx.Move(&j, j.Explain(job.Denied, job.CauseGate, m.stopped())); err != nil {
			return err
		}
	}
	return nil
}

// Revoke ends the agent's mandate: it freezes the pod, and makes the agent's token worthless.
func (g *Gate) Revoke(ctx context.Context, vault interface{ RotateAgentToken() (string, error) }) error {
	_, err := vault.RotateAgentToken()
	return errors.Join(err, g.Freeze(ctx, rules.ByOwner, "the agent's token was revoked"))
}

// Unfreeze lets purchases through again, and counts as a heartbeat.
func (g *Gate) Unfreeze(ctx context.Context) error {
	return g.update(ctx, func(m *moment) error {
		m.Heartbeat = m.steady()
		if m.Frozen == nil {
			return nil
		}
		m.Frozen = nil
		return m.tx.Record(nil, "unfrozen", struct{}{})
	})
}

// Heartbeat winds the dead man's switch up. One that comes too late does not undo the freeze.
func (g *Gate) Heartbeat(ctx context.Context, by string) error {
	return g.update(ctx, func(m *moment) error {
		if by != rules.ByOwner && m.rules.HeartbeatFrom == rules.ByOwner {
			return ErrOwnersHeartbeat
		}
		m.Heartbeat = m.steady()
		return nil
	})
}

// untilHeartbeat reports how long the switch will wait, if it is armed.
func (m *moment) untilHeartbeat() (left time.Duration, armed bool) {
	if m.Frozen != nil || m.rules.Heartbeat == nil {
		return 0, false
	}
	return m.Heartbeat + m.rules.Heartbeat.Duration - m.steady(), true
}

func (m *moment) heartbeatMissed() bool {
	left, armed := m.untilHeartbeat()
	return armed && left <= 0
}

func (m *moment) missedHeartbeatFreeze() Freeze {
	return Freeze{By: bySwitch, Reason: fmt.Sprintf("no heartbeat for %s", m.rules.Heartbeat), At: m.tx.Now().UTC()}
}
