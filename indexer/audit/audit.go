// Package audit checks a relay's ranking against its own public events.
//
// It trusts nothing that the relay says: it verifies every signature and all
// evidence, ranks the reviews with the anchors and at the time that the relay
// names, and compares. It cannot tell whether those anchors deserve trust.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Options say what to audit.
type Options struct {
	Relay string
	// Also are other relays, searched for reviews that Relay lacks.
	Also []string
	// Settle is the wait before a second look. The default is five seconds, in which a ranking catches up.
	Settle time.Duration
	// Progress is called for each event that is downloaded.
	Progress func()
}

// Kind classes a difference.
type Kind string

// The kinds of difference.
const (
	Settings  Kind = "settings"  // the relay contradicts itself, or its ranking is old
	Score     Kind = "score"     // a score is not what the reviews give
	Offer     Kind = "offer"     // an offer is left out, made up or misstated
	Order     Kind = "order"     // an offer is out of place in the catalogue or in a search
	Assertion Kind = "assertion" // a signed rank is wrong, missing or unfounded
	Dropped   Kind = "dropped"   // another relay has a verified review that this one lacks
)

// Difference is one way in which a relay's claims and the events disagree.
type Difference struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"` // a key, an address or an event id
	Detail  string `json:"detail"`
}

// Report is the outcome of an audit. A relay passes if it has no Differences.
type Report struct {
	Relay      string   `json:"relay"`
	AsOf       int64    `json:"as_of"`
	Network    string   `json:"network"`
	Anchors    []string `json:"anchors"`
	Offers     int      `json:"offers"`
	Providers  int      `json:"reviewed_providers"`
	Reviews    int      `json:"verified_reviews"`
	Assertions int      `json:"assertions"`
	// TooRecent counts the reviews that came while the ranking was made, and are not in it yet.
	TooRecent   int          `json:"too_recent"`
	Differences []Difference `json:"differences"`
}

func (r *Report) differs(kind Kind, subject, format string, args ...any) {
	r.Differences = append(r.Differences, Difference{kind, subject, fmt.Sprintf(format, args...)})
}

// Run audits a relay. A market moves while it is read, so if there are
// differences it looks again, and reports those that it saw both times.
func Run(ctx context.Context, options Options) (*Report, error) {
	first, err := look(ctx, options)
	if err != nil || len(first.Differences) == 0 {
		return first, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(cmp.Or(options.Settle, 5*time.Second)):
	}
	second, err := look(ctx, options)
	if err != nil {
		return nil, err
	}
	seen := map[Difference]bool{}
	for _, d := range first.Differences {
		seen[Difference{Kind: d.Kind, Subject: d.Subject}] = true
	}
	second.Differences = slices.DeleteFunc(second.Differences, func(d Difference) bool {
		return !seen[Difference{Kind: d.Kind, Subject: d.Subject}]
	})
	slices.SortFunc(second.Differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
	})
	return second, nil
}

func look(ctx context.Context, options Options) (*Report, error) {
	relay, err := dial(options.Relay, options.Progress)
	if err != nil {
		return nil, err
	}
	defer relay.close()
	// The claims come first, so that every event behind them is there to download.
	claimed, err := relay.claims(ctx)
	if err != nil {
		return nil, err
	}
	own, err := recompute(ctx, relay, claimed)
	if err != nil {
		return nil, err
	}
	report := compare(claimed, own)
	report.Relay = relay.URL()
	if len(options.Also) > 0 {
		err = own.findDropped(ctx, relay, options, report)
	}
	return report, err
}
