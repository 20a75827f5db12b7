package policy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
)

var (
	// ErrInvalid wraps a mistake in what the owner asked for.
	ErrInvalid = errors.New("invalid")
	// ErrChanged says that the owner confirmed a change to rules that are no longer the present ones.
	ErrChanged = errors.New("the rules were changed in the meantime; look at them again")
)

// compiledRules has either a judge or an error.
type compiledRules struct {
	rules.Rules
	id    string
	judge *rules.Judge
	err   error
}

func (g *Gate) rulesFor(tx *ledger.Tx, id string) (*compiledRules, error) {
	if cached := g.compiled.Load(); cached != nil && cached.id == id {
		return cached, nil
	}
	compiled := &compiledRules{id: id}
	if id == "" {
		compiled.Rules = rules.Default()
	} else if compiled.err = load(tx, "rules", &compiled.Rules); compiled.err != nil && !errors.Is(compiled.err, errUnreadable) {
		return nil, compiled.err
	}
	if compiled.err == nil {
		compiled.judge, compiled.err = rules.Compile(compiled.Rules)
	}
	g.compiled.Store(compiled)
	return compiled, nil
}

// Settings are the rules as they stand. They include the webhook, so they are not for an agent.
type Settings struct {
	Rules    rules.Rules `json:"rules"`
	Revision int         `json:"revision"`
	Problem  string      `json:"problem,omitempty" doc:"Why the saved rules deny everything"`
}

// Settings returns the present rules.
func (g *Gate) Settings(ctx context.Context) (settings Settings, err error) {
	err = g.view(ctx, func(m *moment) error {
		settings = Settings{Rules: m.rules.Clone(), Revision: m.Revision}
		if m.rules.err != nil {
			settings.Problem = m.rules.err.Error()
		}
		return nil
	})
	return settings, err
}

// Preview shows what SetRules would change.
func (g *Gate) Preview(ctx context.Context, next rules.Rules) (rules.Preview, error) {
	judge, err := compile(next)
	if err != nil {
		return rules.Preview{}, err
	}
	var present *moment
	if err := g.view(ctx, func(m *moment) error { present = m; return nil }); err != nil {
		return rules.Preview{}, err
	}
	return rules.Compare(present.rules.Rules, judge, present.Tier, present.Clock.Wall), nil
}

// SetRules replaces the rules if they are still at the revision that the owner saw.
func (g *Gate) SetRules(ctx context.Context, next rules.Rules, seenRevision int) error {
	judge, err := compile(next)
	if err != nil {
		return err
	}
	return g.update(ctx, func(m *moment) error {
		if m.Revision != seenRevision {
			return ErrChanged
		}
		return m.setRules(judge.Rules())
	})
}

// Change applies edit to the present rules.
func (g *Gate) Change(ctx context.Context, edit func(*rules.Rules)) error {
	settings, err := g.Settings(ctx)
	if err != nil {
		return err
	}
	edit(&settings.Rules)
	return g.SetRules(ctx, settings.Rules, settings.Revision)
}

func (m *moment) setRules(next rules.Rules) error {
	m.Revision++
	m.RulesID, m.RulesSaved, m.Heartbeat = rand.Text(), m.Clock, m.steady()
	if err := store(m.tx, "rules", next); err != nil {
		return err
	}
	if next.Webhook != "" {
		next.Webhook = "(set)" // its URL is often a secret
	}
	return m.tx.Record(nil, "rules_changed", Settings{Rules: next, Revision: m.Revision})
}

func compile(next rules.Rules) (*rules.Judge, error) {
	judge, err := rules.Compile(next)
	if err != nil {
		return nil, fmt.Errorf("%w rules: %w", ErrInvalid, err)
	}
	return judge, nil
}
