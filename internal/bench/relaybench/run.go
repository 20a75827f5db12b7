// Package relaybench measures any Nostr relay on loopback from the outside,
// and checks every reply: a wrong answer gives an error, never a figure.
package relaybench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/bench/corpus"
	"github.com/souk-market/souk/internal/child"
)

// Options describe a run. Start from DefaultOptions.
type Options struct {
	Targets   []Target // the first is compared with the others
	Sizes     []int    // events stored
	Workloads []string
	Duration  time.Duration // of each workload but ingest
	// Batch is the most events that a workload other than ingest publishes.
	Batch         int
	Connections   int
	Subscriptions int    // in fanout
	Idle          int    // open connections in connections
	Data          string // keeps the stores for the next run; temporary if empty
	Progress      io.Writer
}

// DefaultOptions measure Souk beside stock khatru, with every workload at both sizes.
func DefaultOptions() Options {
	return Options{
		Targets: []Target{{Name: Souk}, {Name: Khatru}}, Sizes: []int{100_000, 1_000_000}, Workloads: Workloads(),
		Duration: 5 * time.Second, Batch: 50_000, Connections: 16, Subscriptions: 5000, Idle: 10_000, Progress: io.Discard,
	}
}

func (o Options) check() error {
	var errs []error
	within := func(flag string, value, least, most int) {
		if value < least || value > most {
			errs = append(errs, fmt.Errorf("--%s is %d; it must be from %d to %d", flag, value, least, most))
		}
	}
	for _, size := range o.Sizes {
		within("events", size, corpus.MinMarket, 10_000_000)
	}
	within("batch", o.Batch, 1, 1_000_000)
	within("connections", o.Connections, 1, corpus.Recipients)
	within("subscriptions", o.Subscriptions, 1, 100_000)
	within("idle", o.Idle, 1, 25_000)
	if o.Duration <= 0 || o.Duration > time.Hour {
		errs = append(errs, fmt.Errorf("--duration is %v; it must be above zero and at most an hour", o.Duration))
	}
	if len(o.Sizes) == 0 || len(o.Workloads) == 0 || len(o.Targets) == 0 {
		errs = append(errs, errors.New("there is nothing to measure; name a relay, a size and a workload"))
	}
	for _, name := range o.Workloads {
		if !slices.Contains(Workloads(), name) {
			errs = append(errs, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(Workloads(), ", ")))
		}
	}
	for i, target := range o.Targets {
		if slices.ContainsFunc(o.Targets[:i], func(other Target) bool { return other.Name == target.Name }) {
			errs = append(errs, fmt.Errorf("two relays are called %s; name one with NAME=URL", target.Name))
		}
		if target.URL != "" && len(o.Sizes) > 1 {
			errs = append(errs, fmt.Errorf("%s keeps its events, so it can be measured at one size only; choose it with --events", target.Name))
		}
	}
	return errors.Join(errs...)
}

// Run measures the relays one after another. A workload that fails is
// recorded in the report, and the rest still run.
func Run(ctx context.Context, options Options) (Report, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	group, err := child.NewGroup("", "souk-bench")
	if err != nil {
		return nil, err
	}
	defer group.Close()
	var report Report
	for _, size := range options.Sizes {
		for _, target := range options.Targets {
			s := &session{Options: options, target: target, size: size}
			err := s.run(ctx, group)
			report = append(report, s.results...)
			if err != nil {
				return report, fmt.Errorf("%s: %w", target.Name, cmp.Or(ctx.Err(), err))
			}
		}
	}
	return report, nil
}

// session is one relay at one size.
type session struct {
	Options
	target  Target
	size    int
	market  *corpus.Set
	loaded  bool // by this session, and not found in the store
	results []Result
}

func (s *session) run(ctx context.Context, group *child.Group) (err error) {
	if s.market, err = s.cached(ctx, corpus.Market("market", s.size)); err != nil {
		return err
	}
	defer s.market.Close()
	data := filepath.Join(cmp.Or(s.Data, group.Dir), fmt.Sprintf("%s-%d", s.target.Name, s.size))
	if s.Data == "" {
		defer os.RemoveAll(data)
	}
	var stop func()
	if s.target, stop, err = s.target.start(ctx, group, data); err != nil {
		return err
	}
	defer stop()

	if err := s.ingest(ctx); err != nil {
		return err
	}
	for _, workload := range workloads {
		if !slices.Contains(s.Workloads, workload.name) {
			continue
		}
		s.target.settle(ctx)
		if err := workload.run(s, ctx); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			s.record(Result{Workload: workload.name, Error: err.Error()})
		}
	}
	return nil
}

func (s *session) cached(ctx context.Context, recipe corpus.Recipe) (*corpus.Set, error) {
	return recipe.Cached(ctx, time.Now(), func() {
		fmt.Fprintf(s.Progress, "signing %s events for %s, once\n", humanize.Comma(int64(recipe.Count)), recipe.Name)
	})
}

func (s *session) record(result Result) {
	result.Relay, result.Events = s.target.Name, s.size
	s.results = append(s.results, result)
	fmt.Fprintf(s.Progress, "%s, %s events: %s\n", result.Relay, humanize.Comma(int64(s.size)), result)
}
