package policy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/souk-market/souk/pod/policy/rules"
)

// Trust rises by one with each paid job, and falls by these.
const (
	deniedPenalty   = 1
	rejectedPenalty = 3
)

// conduct is how the agent has behaved. What providers do leaves no trace in it.
type conduct struct {
	Trust     int           `json:"trust"`
	CleanFrom time.Duration `json:"clean_from"` // a day after the owner last rejected or demoted
	Hours     []hourTally   `json:"hours"`      // of the last day, oldest first
}

type hourTally struct {
	Hour     int `json:"h"`
	Attempts int `json:"a"`
	Refusals int `json:"r"`
}

func (c *conduct) tally(now time.Duration) *hourTally {
	hour := int(now / time.Hour)
	c.Hours = slices.DeleteFunc(c.Hours, func(t hourTally) bool { return t.Hour <= hour-24 })
	if len(c.Hours) == 0 || c.Hours[len(c.Hours)-1].Hour != hour {
		c.Hours = append(c.Hours, hourTally{Hour: hour})
	}
	return &c.Hours[len(c.Hours)-1]
}

func (c *conduct) attempted(now time.Duration) { c.tally(now).Attempts++ }

func (c *conduct) refused(now time.Duration, penalty int) {
	c.tally(now).Refusals++
	c.Trust = max(0, c.Trust-penalty)
}

func (c *conduct) lastDay(now time.Duration) (attempts, refusals int) {
	c.tally(now)
	for _, hour := range c.Hours {
		attempts, refusals = attempts+hour.Attempts, refusals+hour.Refusals
	}
	return attempts, refusals
}

// Autonomy is the agent's tier, and the rise that the pod proposes.
type Autonomy struct {
	Tier     rules.Tier `json:"tier"`
	Trust    int        `json:"trust"`
	Proposal *Proposal  `json:"proposal,omitempty"`
}

// Proposal is a rise that has been earned. Only SetTier grants it.
type Proposal struct {
	Tier    rules.Tier `json:"tier"`
	Summary string     `json:"summary" doc:"What granting it would change"`
}

func (m *moment) autonomy() Autonomy {
	autonomy := Autonomy{Tier: rules.Tiers[m.Tier], Trust: m.Conduct.Trust}
	if m.Tier+1 == len(rules.Tiers) || m.steady() < m.Conduct.CleanFrom || m.stopped() != "" {
		return autonomy
	}
	if next := rules.Tiers[m.Tier+1]; autonomy.Trust >= next.MinTrust {
		limits := m.rules.MoveTier(autonomy.Tier, next)
		autonomy.Proposal = &Proposal{next, fmt.Sprintf(
			"With a trust of %d the agent has earned tier %d (%s): purchases would wait from risk %d and need approval from %d, within %s a job and %s a day.",
			autonomy.Trust, next.Level, next.Name, next.DelayFrom, next.AskFrom, limits.PerJob, limits.PerDay)}
	}
	return autonomy
}

// SetTier moves the agent to any tier, earned or not.
func (g *Gate) SetTier(ctx context.Context, level int) error {
	if level < 0 || level >= len(rules.Tiers) {
		return fmt.Errorf("%w tier: they go from 0 to %d", ErrInvalid, len(rules.Tiers)-1)
	}
	return g.update(ctx, func(m *moment) error {
		from := m.Tier
		if level == from {
			return nil
		}
		if m.Tier = level; level < from {
			m.Conduct.CleanFrom = m.steady() + rules.Day
		}
		if err := m.tx.Record(nil, "tier_changed", map[string]int{"from": from, "to": level}); err != nil {
			return err
		}
		if moved := m.rules.MoveTier(rules.Tiers[from], rules.Tiers[level]); m.rules.err == nil && moved.PerJob != m.rules.PerJob {
			return m.setRules(moved)
		}
		return nil
	})
}
