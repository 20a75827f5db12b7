package relaybench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/corpus"
	"github.com/souk-market/souk/internal/bench/wire"
)

const (
	eventsInFlight = 64
	// In the mix, a few writers are enough to keep a store committing without pause.
	mixedWriters, mixedInFlight = 4, 16
)

// workloads run in this order, after ingest. Memory is read at the stated size, and again
// once fanout has added to the store: the faster a relay is, the more events it then holds.
var workloads = []struct {
	name string
	run  func(*session, context.Context) error
}{
	{"listings", func(s *session, ctx context.Context) error { return s.read(ctx, "listings", s.market.Listings()) }},
	{"feedback", func(s *session, ctx context.Context) error { return s.read(ctx, "feedback", s.market.Feedback()) }},
	{"profiles", func(s *session, ctx context.Context) error { return s.read(ctx, "profiles", s.market.Profiles()) }},
	{"memory", func(s *session, ctx context.Context) error { return s.memory(ctx, "") }},
	{"fanout", (*session).fanout},
	{"memory", func(s *session, ctx context.Context) error {
		if !slices.Contains(s.Workloads, "fanout") {
			return nil
		}
		return s.memory(ctx, " after fanout")
	}},
	{"topup", func(s *session, ctx context.Context) error {
		return s.add(ctx, "topup", corpus.Market("topup", s.Batch))
	}},
	{"evidence", func(s *session, ctx context.Context) error { return s.add(ctx, "evidence", corpus.Evidence(s.Batch)) }},
	{"inbox", (*session).inbox},
	{"mixed", (*session).mixed},
	{"connections", (*session).connections},
}

// Workloads names those that can be chosen. Ingest runs whenever the relay lacks the events, chosen or not.
func Workloads() []string {
	names := []string{"ingest"}
	for _, workload := range workloads {
		if !slices.Contains(names, workload.name) {
			names = append(names, workload.name)
		}
	}
	return names
}

// measure records what do timed, with the processor time that both sides spent meanwhile.
func (s *session) measure(workload string, do func() (bench.Timing, string, error)) error {
	cpu := func(pid int) time.Duration {
		usage, _ := bench.UsageOf(pid) // zero where it cannot be read
		return usage.CPU
	}
	relayBefore, loadBefore := cpu(s.target.Pid), cpu(os.Getpid())
	timing, note, err := do()
	if err == nil {
		s.record(Result{
			Workload: workload, Timing: timing, Note: note,
			RelayCPU: cpu(s.target.Pid) - relayBefore, LoadCPU: cpu(os.Getpid()) - loadBefore,
		})
	}
	return err
}

func (s *session) dial(ctx context.Context, count int) (clients, error) {
	return dial(ctx, s.target.URL, count, wire.Busy)
}

// stored returns what the relay gives for a query, on a connection of its own.
func (s *session) stored(ctx context.Context, query corpus.Query) (corpus.Tally, error) {
	all, err := s.dial(ctx, 1)
	if err != nil {
		return corpus.Tally{}, err
	}
	defer all.close()
	return all[0].fetch(query.Filter)
}

func (s *session) ingest(ctx context.Context) error {
	sample := s.market.Sample(s.size)
	switch got, err := s.stored(ctx, sample); {
	case err != nil || got == sample.Want:
		return err
	case got.Count > 0:
		return errors.New("it returns only some of the events, as after a run that was cut short; start it on an empty store")
	}
	fmt.Fprintf(s.Progress, "%s: publishing %s events\n", s.target.Name, humanize.Comma(int64(s.size)))
	s.loaded = true
	return s.write(ctx, "ingest", &publisher{set: s.market, inFlight: eventsInFlight})
}

// unseen returns events that the relay lacks: the cached ones, unless an earlier run used them.
func (s *session) unseen(ctx context.Context, recipe corpus.Recipe) (*corpus.Set, error) {
	set, err := s.cached(ctx, recipe)
	if err != nil {
		return nil, err
	}
	got, err := s.stored(ctx, set.Sample(1))
	if err == nil && got.Count == 0 {
		return set, nil
	}
	if err := errors.Join(err, set.Close()); err != nil {
		return nil, err
	}
	return recipe.Fresh(ctx, time.Now())
}

func (s *session) add(ctx context.Context, workload string, recipe corpus.Recipe) error {
	set, err := s.unseen(ctx, recipe)
	if err != nil {
		return err
	}
	defer set.Close()
	return s.write(ctx, workload, &publisher{set: set, inFlight: eventsInFlight, duration: s.Duration})
}

func (s *session) write(ctx context.Context, workload string, p *publisher) error {
	writers, err := s.dial(ctx, s.Connections)
	if err != nil {
		return err
	}
	defer writers.close()
	return s.measure(workload, func() (bench.Timing, string, error) {
		timing, err := publish(p, writers)
		return timing, p.note(), err
	})
}

// publish runs p, and then checks that a sample of what the relay accepted can be read back.
func publish(p *publisher, writers clients) (bench.Timing, error) {
	timing, err := p.run(writers)
	if err != nil || timing.Count == 0 {
		return timing, err
	}
	return timing, writers[0].ask(p.set.Sample(timing.Count))
}

func (s *session) read(ctx context.Context, workload string, queries []corpus.Query) error {
	readers, err := s.dial(ctx, s.Connections)
	if err != nil {
		return err
	}
	defer readers.close()
	return s.measureReads(ctx, workload, readers, anyOf(queries))
}

func anyOf(queries []corpus.Query) func(int) corpus.Query {
	return func(int) corpus.Query { return queries[rand.IntN(len(queries))] }
}

func (s *session) measureReads(ctx context.Context, workload string, readers clients, pick func(reader int) corpus.Query) error {
	if _, err := query(ctx, readers, s.Duration/5, pick); err != nil { // to warm caches
		return err
	}
	return s.measure(workload, func() (bench.Timing, string, error) {
		timing, err := query(ctx, readers, s.Duration, pick)
		return timing, "", err
	})
}

func query(ctx context.Context, readers clients, duration time.Duration, pick func(reader int) corpus.Query) (bench.Timing, error) {
	return bench.Run(ctx, bench.Load{Workers: len(readers), Duration: duration}, func(_ context.Context, reader, _ int) error {
		return readers[reader].ask(pick(reader))
	})
}

func (s *session) memory(ctx context.Context, when string) error {
	if usage, err := bench.UsageOf(s.target.Pid); err == nil {
		peak := Result{Workload: "peak memory" + when, Bytes: usage.Peak}
		if !s.loaded {
			peak.Note = "the events were stored before this run"
		}
		s.record(peak)
	} else if s.target.Pid != 0 {
		fmt.Fprintln(s.Progress, "peak memory is not reported:", err)
	}
	if s.target.adminURL == "" {
		return nil
	}
	heap, err := bench.Heap(ctx, s.target.adminURL)
	if err == nil {
		s.record(Result{Workload: "live heap" + when, Bytes: heap})
	}
	return err
}

// inbox has each connection read its own gift wraps, authenticated if the relay asks for that.
func (s *session) inbox(ctx context.Context) error {
	wraps, err := corpus.Inbox().Fresh(ctx, time.Now()) // relays drop old ones
	if err != nil {
		return err
	}
	readers, err := s.dial(ctx, s.Connections)
	if err != nil {
		return err
	}
	defer readers.close()
	if _, err := (&publisher{set: wraps, inFlight: eventsInFlight}).run(readers); err != nil {
		return err
	}
	queries := make([]corpus.Query, len(readers))
	for i, reader := range readers {
		queries[i] = wraps.Wraps(i)
		err := reader.ask(queries[i])
		if errors.Is(err, errAuthRequired) {
			err = reader.authenticate(s.target.URL, wraps.Key(i))
		}
		if err != nil {
			return err
		}
	}
	return s.measureReads(ctx, "inbox", readers, func(reader int) corpus.Query { return queries[reader] })
}

// mixed runs the three queries in equal shares for as long as writers add other events.
func (s *session) mixed(ctx context.Context) error {
	set, err := s.unseen(ctx, corpus.Market("mixed", s.Batch))
	if err != nil {
		return err
	}
	defer set.Close()
	all, err := s.dial(ctx, mixedWriters+s.Connections)
	if err != nil {
		return err
	}
	defer all.close()
	kinds := [][]corpus.Query{s.market.Listings(), s.market.Feedback(), s.market.Profiles()}

	p := &publisher{set: set, inFlight: mixedInFlight, duration: s.Duration}
	written := make(chan struct{})
	samples := make([][]time.Duration, s.Connections)
	var readers errgroup.Group
	start := time.Now()
	for i, reader := range all[mixedWriters:] {
		readers.Go(func() error {
			for n := i; ; n++ {
				began := time.Now()
				if err := reader.ask(anyOf(kinds[n%len(kinds)])(i)); err != nil {
					return err
				}
				samples[i] = append(samples[i], time.Since(began))
				select {
				case <-written:
					return nil
				default:
				}
			}
		})
	}
	writes, err := publish(p, all[:mixedWriters])
	close(written)
	if err := errors.Join(err, readers.Wait()); err != nil {
		return err
	}
	elapsed := time.Since(start)
	s.record(Result{Workload: "mixed reads", Timing: bench.Summarize(slices.Concat(samples...), elapsed)})
	s.record(Result{Workload: "mixed writes", Timing: writes, Note: p.note()})
	return nil
}
