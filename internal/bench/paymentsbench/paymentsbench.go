// Package paymentsbench times purchases between real pods beside bare
// hold-invoice payments between the same two lnd nodes.
//
// The kinds of payment take turns, so that neither a busy moment nor the
// growth of the nodes' databases favours one.
package paymentsbench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/bench"
)

// AtOnce is how many payments are in flight while throughput is measured.
const AtOnce = 32

// Options size a run.
type Options struct {
	History int // rows in each of the long ledgers
	Singles int // payments of each kind, one at a time
	Firsts  int // new pods, each making its first purchase
	// Each kind is timed over Bursts runs of BurstSize payments, AtOnce at a time.
	Bursts, BurstSize int
	Progress          func(doing string)
}

// Result holds timings that are comparable within each group.
type Result struct {
	History int   `json:"history"`
	Single  Kinds `json:"one_at_a_time"`
	Crowd   Kinds `json:"at_once"`
	First   struct {
		Bare     bench.Timing `json:"bare"`
		Purchase bench.Timing `json:"purchase"`
	} `json:"first_purchase"`
}

// Kinds are three kinds of payment under one load.
type Kinds struct {
	Bare       bench.Timing `json:"bare"`
	Repeat     bench.Timing `json:"repeat_purchase"`
	LongLedger bench.Timing `json:"repeat_purchase_on_long_ledgers"`
}

// payment makes one payment and checks its outcome.
type payment func(context.Context) error

// Measure starts a market, times it, and checks that the nodes' balances moved by what was paid.
func Measure(ctx context.Context, options Options) (result Result, err error) {
	options.Progress("Starting a private Lightning network")
	m, err := startMarket(ctx, options)
	if err != nil {
		return result, err
	}
	defer m.close()
	result.History = options.History
	kinds := []payment{m.payBare, m.repeat(m.fresh), m.repeat(m.veteran)}
	if _, err := inTurns(ctx, 1, bench.Load{Count: 3}, kinds...); err != nil { // to warm up
		return result, err
	}

	options.Progress("Paying one at a time")
	timings, err := inTurns(ctx, options.Singles, bench.Load{Count: 1}, kinds...)
	if err != nil {
		return result, err
	}
	result.Single = Kinds{timings[0], timings[1], timings[2]}

	options.Progress("Making first purchases")
	if result.First.Bare, result.First.Purchase, err = m.timeFirstPurchases(ctx, options.Firsts); err != nil {
		return result, err
	}

	options.Progress(fmt.Sprintf("Paying %d at a time", AtOnce))
	if timings, err = inTurns(ctx, options.Bursts, bench.Load{Workers: AtOnce, Count: options.BurstSize}, kinds...); err != nil {
		return result, err
	}
	result.Crowd = Kinds{timings[0], timings[1], timings[2]}
	return result, m.checkTakings(ctx)
}

// inTurns puts each kind of payment under the load that many times, with another going first each time.
func inTurns(ctx context.Context, turns int, load bench.Load, kinds ...payment) ([]bench.Timing, error) {
	watches := make([]stopwatch, len(kinds))
	for turn := range turns {
		for i := range kinds {
			kind := (turn + i) % len(kinds)
			if err := watches[kind].run(ctx, load, kinds[kind]); err != nil {
				return nil, err
			}
		}
	}
	timings := make([]bench.Timing, len(kinds))
	for i := range watches {
		timings[i] = watches[i].timing()
	}
	return timings, nil
}

// rest lets the nodes finish signing for the last payment, which would otherwise delay the next.
const rest = 150 * time.Millisecond

// stopwatch pools the samples of several runs.
type stopwatch struct {
	mu      sync.Mutex
	samples []time.Duration
	elapsed time.Duration
}

func (s *stopwatch) run(ctx context.Context, load bench.Load, pay payment) error {
	// lnd commits on a ticker, and a fixed pause would keep hitting the same phase of it.
	time.Sleep(rest + rand.N(rest))
	timing, err := bench.Run(ctx, load, func(ctx context.Context, _, _ int) error {
		began := time.Now()
		err := pay(ctx)
		took := time.Since(began)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.samples = append(s.samples, took)
		return err
	})
	s.elapsed += timing.Elapsed
	return err
}

func (s *stopwatch) timing() bench.Timing { return bench.Summarize(s.samples, s.elapsed) }

// Tables present a result.
func (r Result) Tables() []*bench.Table {
	long := fmt.Sprintf("purchase, ledgers of %s rows", humanize.Comma(int64(r.History)))
	single := &bench.Table{Title: "Payments, one at a time"}
	single.Add("", "median", "slowest", "bare median", "against bare")
	for _, row := range []struct {
		name       string
		took, bare bench.Timing
	}{
		{"repeat purchase", r.Single.Repeat, r.Single.Bare},
		{"repeat " + long, r.Single.LongLedger, r.Single.Bare},
		{"first purchase, with discovery", r.First.Purchase, r.First.Bare},
	} {
		single.Add(row.name, bench.Duration(row.took.P50), bench.Duration(row.took.Max), bench.Duration(row.bare.P50),
			bench.Ratio(float64(row.took.P50), float64(row.bare.P50)))
	}
	crowd := &bench.Table{Title: fmt.Sprintf("Payments, %d at a time", AtOnce)}
	crowd.Add("", "per second", "median", "p99", "against bare")
	add := func(name string, took bench.Timing) {
		crowd.Add(name, bench.Number(took.Rate), bench.Duration(took.P50), bench.Duration(took.P99), bench.Ratio(took.Rate, r.Crowd.Bare.Rate))
	}
	add("bare hold invoice", r.Crowd.Bare)
	add("purchase", r.Crowd.Repeat)
	add(long, r.Crowd.LongLedger)
	return []*bench.Table{single, crowd}
}
