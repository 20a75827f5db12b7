// Package rankingbench measures ranked discovery on a large made-up market,
// through a real `souk serve`, while events keep arriving.
package rankingbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/relay/client"
)

// patience is how long anything may take before the run fails.
const patience = time.Minute

// Size is how large the market is.
type Size struct {
	Offers  int `json:"offers"`
	Reviews int `json:"verified_reviews"`
}

// Options say what to measure.
type Options struct {
	Size
	Duration time.Duration // of each phase under load
	Commands bool          // whether to time export, import, backup, restore and audit
	Log      io.Writer
}

// Result holds the figures. Durations are in nanoseconds in JSON.
type Result struct {
	Size
	Restart        time.Duration `json:"restart_ns"`
	Ingest         float64       `json:"ingest_per_second"`
	Cores          Cores         `json:"cores"`
	Queries        bench.Timing  `json:"queries"`
	NewListing     bench.Timing  `json:"new_listing"`
	NewReview      bench.Timing  `json:"new_review"`
	NewViewer      bench.Timing  `json:"new_viewer"`
	FloodedQueries bench.Timing  `json:"queries_in_viewer_flood"`
	Requests       []Named       `json:"requests"`
	Commands       []Named       `json:"commands,omitempty"`
	Heap           uint64        `json:"live_heap_bytes"`
	PeakMemory     uint64        `json:"peak_resident_bytes"`
}

// Cores is how much of the machine each side had during a load. The rest was idle, or went to other programs.
type Cores struct {
	Server float64 `json:"server"`
	Load   float64 `json:"load"`
}

type run struct {
	Options
	market  *market
	souk    *bench.Souk
	relay   *client.Relay
	signed  int
	viewers atomic.Int64
}

// Run measures a copy of the cached market, making that first if need be.
func Run(ctx context.Context, options Options) (*Result, error) {
	if options.Offers < indexer.DefaultLimit || options.Reviews < anchors*reviewsPerAnchor || options.Duration < time.Second {
		return nil, fmt.Errorf("a run needs at least %d offers, %d reviews and a second", indexer.DefaultLimit, anchors*reviewsPerAnchor)
	}
	cached, err := prepare(ctx, newMarket(options.Size), options.Size, options.Log)
	if err != nil {
		return nil, err
	}
	group, err := child.NewGroup(filepath.Dir(cached), "ranking-run")
	if err != nil {
		return nil, err
	}
	defer group.Close()
	data := filepath.Join(group.Dir, "data")
	if err := os.CopyFS(data, os.DirFS(cached)); err != nil {
		return nil, err
	}
	syscall.Sync() // or the relay's first syncs would wait for the copy

	r, result := &run{Options: options, market: newMarket(options.Size)}, &Result{Size: options.Size}
	started := time.Now()
	if r.souk, err = bench.StartSouk(ctx, group, data, r.market.flags()...); err != nil {
		return nil, err
	}
	result.Restart = time.Since(started)
	if err := r.checkSize(ctx); err != nil {
		return nil, err
	}
	if r.relay, err = client.New("ws://"+r.souk.Address, client.Options{Dialer: netguard.Dialer{AllowPrivate: true}}); err != nil {
		return nil, err
	}
	defer r.relay.Close()
	if err = r.measure(ctx, result); err == nil && options.Commands {
		result.Commands, err = r.timeCommands(ctx, group, data)
	}
	return result, err
}

func (r *run) checkSize(ctx context.Context) error {
	var market indexer.Market
	answer, err := bench.Get(ctx, "http://"+r.souk.Address+"/v1/market")
	if err == nil {
		err = json.Unmarshal(answer, &market)
	}
	if ranked := (Size{market.Offers, market.VerifiedReviews}); err == nil && ranked != r.Size {
		err = fmt.Errorf("the relay said it was ready with %+v of %+v", ranked, r.Size)
	}
	return err
}

// task is a load, and where its timing goes.
type task struct {
	run  func(context.Context) (bench.Timing, error)
	into *bench.Timing
}

func (r *run) measure(ctx context.Context, result *Result) (err error) {
	result.Ingest, result.Cores, err = r.duringIngest(ctx, task{r.queryLoad, &result.Queries},
		task{r.probeListings, &result.NewListing}, task{r.probeReviews, &result.NewReview})
	if err != nil {
		return err
	}
	if _, _, err = r.duringIngest(ctx, task{r.queryLoad, new(bench.Timing)}, task{r.probeViewers, &result.NewViewer}); err != nil {
		return err
	}
	if _, _, err = r.duringIngest(ctx, task{r.queryLoad, &result.FloodedQueries}, task{r.floodViewers, new(bench.Timing)}); err != nil {
		return err
	}
	result.Requests, err = r.timeRequests(ctx)
	usage, noUsage := bench.UsageOf(r.souk.Pid())
	heap, noHeap := bench.Heap(ctx, r.souk.AdminURL)
	result.PeakMemory, result.Heap = usage.Peak, heap
	return errors.Join(err, noUsage, noHeap)
}

func (r *run) duringIngest(ctx context.Context, tasks ...task) (ingested float64, cores Cores, err error) {
	events := r.signAhead()
	server, load := coresOf(r.souk.Pid()), coresOf(os.Getpid())
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() (err error) {
		ingested, err = r.ingest(ctx, events)
		return err
	})
	for _, t := range tasks {
		all.Go(func() (err error) {
			*t.into, err = t.run(ctx)
			return err
		})
	}
	err = all.Wait()
	return ingested, Cores{server(), load()}, err
}

// coresOf returns a function that tells how many cores a process has used since, or 0 where that is unknown.
func coresOf(pid int) func() float64 {
	started := time.Now()
	before, _ := bench.UsageOf(pid)
	return func() float64 {
		after, _ := bench.UsageOf(pid)
		return (after.CPU - before.CPU).Seconds() / time.Since(started).Seconds()
	}
}

// Write prints the figures beside their targets.
func (r *Result) Write(out io.Writer) {
	table := bench.Table{Title: fmt.Sprintf("Ranked discovery: %s offers, %s verified reviews, %s new events a second",
		bench.Number(float64(r.Offers)), bench.Number(float64(r.Reviews)), bench.Number(r.Ingest))}
	table.Add("", "MEASURED", "TARGET")
	table.Add("Ranked queries a second", bench.Number(r.Queries.Rate), "10,000")
	table.Add("Their p50", bench.Duration(r.Queries.P50), "")
	table.Add("Their p99", bench.Duration(r.Queries.P99), "10 ms")
	table.Add("Cores used by server + load", bench.Number(r.Cores.Server)+" + "+bench.Number(r.Cores.Load), "")
	table.Add("Slowest new listing to be found", bench.Duration(r.NewListing.Max), "1 s")
	table.Add("Slowest new review to count", bench.Duration(r.NewReview.Max), "5 s")
	table.Add("Slowest first answer to a viewer", bench.Duration(r.NewViewer.Max), "1 s")
	table.Add("Queries a second in a flood of viewers", bench.Number(r.FloodedQueries.Rate), "")
	table.Add("Their p99", bench.Duration(r.FloodedQueries.P99), "")
	for _, request := range r.Requests {
		table.Add(request.Name+", p50 and p99", bench.Duration(request.P50)+", "+bench.Duration(request.P99), "")
	}
	for _, command := range r.Commands {
		table.Add(command.Name, bench.Duration(command.Max), "")
	}
	table.Add("Restart until ready", bench.Duration(r.Restart), "10 s")
	table.Add("Live heap", bench.MiB(r.Heap), "")
	table.Add("Peak resident memory", bench.MiB(r.PeakMemory), "1,536 MiB")
	table.Write(out)
}
