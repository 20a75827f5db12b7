package policy

import (
	"context"
	"time"

	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// Budget is where the gate stands. It holds no secret, so an agent may see it.
type Budget struct {
	AvailableSats int64         `json:"available_sats" doc:"The most that one purchase can cost now, fee limit included"`
	Stopped       string        `json:"stopped,omitempty" doc:"Why nothing can be bought"`
	PerJob        protocol.Msat `json:"per_job_msat"`
	Caps          []rules.Cap   `json:"caps" doc:"The daily limit first"`
	Reserved      protocol.Msat `json:"reserved_msat" doc:"In payments that have not ended"`
	Expires       time.Time     `json:"expires,omitzero"`
	HeartbeatDue  time.Time     `json:"heartbeat_due,omitzero" doc:"When the pod freezes unless a heartbeat comes"`
	Frozen        *Freeze       `json:"frozen,omitempty"`
	Autonomy
}

// Budget reports the limits and what is left of them.
func (g *Gate) Budget(ctx context.Context) (budget Budget, err error) {
	err = g.view(ctx, func(m *moment) error {
		budget, err = m.budget()
		return err
	})
	return budget, err
}

func (m *moment) budget() (Budget, error) {
	situation, err := m.situation()
	if err != nil {
		return Budget{}, err
	}
	budget := Budget{
		Stopped: m.stopped(), PerJob: m.rules.PerJob.Msat, Caps: m.rules.Caps(situation.Spent),
		Reserved: situation.Spent.Lifetime - m.paid, Frozen: m.Frozen, Autonomy: m.autonomy(),
	}
	if m.rules.err == nil {
		budget.Expires = m.rules.judge.Expires()
	}
	if left, armed := m.untilHeartbeat(); m.heartbeatMissed() {
		budget.Frozen = new(m.missedHeartbeatFreeze())
	} else if armed {
		budget.HeartbeatDue = m.tx.Now().Add(left).UTC()
	}
	if budget.Stopped == "" {
		available := budget.PerJob
		for _, limit := range budget.Caps {
			available = min(available, limit.Left())
		}
		budget.AvailableSats = int64(available / protocol.Sat)
	}
	return budget, nil
}
