// Package clusterbench measures a cluster's node beside a single one, with the relay's workloads and their checks.
package clusterbench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer/server"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/relaybench"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/internal/natsnet"
	"github.com/souk-market/souk/relay"
)

// Options describe a run. Start from DefaultOptions.
type Options struct {
	Events   int
	Duration time.Duration
	Rounds   int
	Progress io.Writer
}

// DefaultOptions take about two minutes.
func DefaultOptions() Options {
	return Options{Events: 100_000, Duration: 2 * time.Second, Rounds: 5, Progress: io.Discard}
}

var queries = []string{"listings", "feedback", "profiles"}

type run struct {
	Options
	Report
	group *child.Group
	key   string
}

// node is a running souk, or a NATS server if it has no URLs.
type node struct {
	name, data string
	pid        int
	url, admin string
}

// Run fills a single node and a cluster, lets a third node catch up, and queries that one and the single node in turns.
func Run(ctx context.Context, options Options) (Report, error) {
	if options.Rounds < 1 || options.Rounds > 100 {
		return Report{}, fmt.Errorf("--rounds is %d; it must be from 1 to 100", options.Rounds)
	}
	group, err := child.NewGroup("", "souk-bench")
	if err != nil {
		return Report{}, err
	}
	defer group.Close()
	r := &run{Options: options, Report: Report{Events: options.Events}, group: group, key: nostr.GeneratePrivateKey()}
	err = r.all(ctx)
	return r.Report, err
}

func (r *run) all(ctx context.Context) error {
	single, err := r.start(ctx, "single node")
	if err != nil {
		return err
	}
	alone, err := r.ingest(ctx, single)
	if err != nil {
		return err
	}
	nats, err := natsnet.Start(ctx, r.group, natsnet.Options{Servers: 3})
	if err != nil {
		return err
	}
	defer nats.Close()
	var parts []node
	for _, name := range []string{"node written to", "other node"} {
		n, err := r.start(ctx, name, nats.Flags()...)
		if err != nil {
			return err
		}
		parts = append(parts, n)
	}
	for _, s := range nats.Servers {
		parts = append(parts, node{name: s.Name, data: s.Dir, pid: s.Pid()})
	}
	together, err := r.ingest(ctx, parts...)
	if err != nil {
		return err
	}
	r.Rates = append(r.Rates, Rate{"ingest", alone, together})

	began := time.Now()
	late, err := r.start(ctx, "late node", nats.Flags()...)
	if err != nil {
		return err
	}
	r.CatchUp = float64(r.Options.Events) / time.Since(began).Seconds()
	return r.query(ctx, single, late)
}

func (r *run) start(ctx context.Context, name string, flags ...string) (node, error) {
	fmt.Fprintln(r.Progress, "starting the", name)
	data := filepath.Join(r.group.Dir, name)
	if err := errors.Join(os.Mkdir(data, 0o700), os.WriteFile(filepath.Join(data, server.KeyFile), []byte(r.key), 0o600)); err != nil {
		return node{}, err
	}
	souk, err := bench.StartSouk(ctx, r.group, data, flags...)
	if err != nil {
		return node{}, err
	}
	return node{name: name, data: relay.StoreDir(data), pid: souk.Pid(), url: "ws://" + souk.Address, admin: souk.AdminURL}, nil
}

func (r *run) measure(ctx context.Context, n node, workloads ...string) (relaybench.Report, error) {
	options := relaybench.DefaultOptions()
	options.Targets = []relaybench.Target{{Name: n.name, URL: n.url, Pid: n.pid}}
	options.Sizes, options.Workloads, options.Duration, options.Progress = []int{r.Options.Events}, workloads, r.Duration, r.Progress
	report, err := relaybench.Run(ctx, options)
	return report, errors.Join(err, report.Err(n.name))
}

// ingest publishes to the first part, notes what that cost each, and returns its speed.
func (r *run) ingest(ctx context.Context, parts ...node) (Speed, error) {
	before, err := totals(ctx, parts)
	if err != nil {
		return Speed{}, err
	}
	report, err := r.measure(ctx, parts[0], "ingest")
	if err != nil {
		return Speed{}, err
	}
	time.Sleep(2 * time.Second) // for the other node's last entries, and the catalogue
	after, err := totals(ctx, parts)
	if err != nil {
		return Speed{}, err
	}
	events := float64(r.Options.Events)
	for i, was := range before {
		now := after[i]
		r.Costs = append(r.Costs, Cost{now.Part, (now.CPU - was.CPU) / time.Duration(events), (now.Disk - was.Disk) / events, (now.Heap - was.Heap) / events})
	}
	return speedOf(report[0]), nil
}

// totals are what the parts have used so far.
func totals(ctx context.Context, parts []node) (costs []Cost, err error) {
	for _, part := range parts {
		usage, _ := bench.UsageOf(part.pid) // zero where it cannot be read
		var heap uint64
		if part.admin != "" {
			if heap, err = bench.Heap(ctx, part.admin); err != nil {
				return nil, err
			}
		}
		costs = append(costs, Cost{part.name, usage.CPU, float64(bytesUnder(part.data)), float64(heap)})
	}
	return costs, nil
}

func bytesUnder(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		if info, _ := os.Stat(path); info != nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

// query alternates between the two, so that whatever else the machine does falls on both.
func (r *run) query(ctx context.Context, single, clustered node) error {
	for _, workload := range queries {
		rounds := map[node][]relaybench.Result{}
		for range r.Rounds {
			for _, n := range []node{single, clustered} {
				report, err := r.measure(ctx, n, workload)
				if err != nil {
					return err
				}
				if len(report) > 1 {
					return fmt.Errorf("the %s was ready, yet had none of the events", n.name)
				}
				rounds[n] = append(rounds[n], report[0])
			}
		}
		r.Rates = append(r.Rates, Rate{workload, speedOf(rounds[single]...), speedOf(rounds[clustered]...)})
	}
	return nil
}
