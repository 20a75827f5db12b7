// Package bench holds what Souk's benchmarks share: timing, percentiles, the
// resources a process uses, result tables, and starting the programs under test.
//
// Load goes to loopback only, and every run ends by itself.
package bench

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Load says how hard and how long to run an operation. It ends at Duration
// or after Count operations, whichever is set and comes first.
type Load struct {
	Workers  int // one if zero
	Duration time.Duration
	Count    int
}

// Timing sums up a run. Durations are in nanoseconds in JSON.
type Timing struct {
	Count   int           `json:"count"`
	Elapsed time.Duration `json:"elapsed_ns"`
	Rate    float64       `json:"per_second"`
	P50     time.Duration `json:"p50_ns"`
	P99     time.Duration `json:"p99_ns"`
	Max     time.Duration `json:"max_ns"`
}

// Run times op, which gets its worker's number and its own, both from zero.
// Operations under way at the end finish and count. The first error ends the run.
func Run(ctx context.Context, load Load, op func(ctx context.Context, worker, n int) error) (Timing, error) {
	if load.Duration <= 0 && load.Count <= 0 {
		return Timing{}, errors.New("a load needs a duration or a count")
	}
	samples := make([][]time.Duration, max(1, load.Workers))
	var started atomic.Int64
	group, running := errgroup.WithContext(ctx)
	start := time.Now()
	for worker := range samples {
		group.Go(func() error {
			for running.Err() == nil {
				n, began := int(started.Add(1))-1, time.Since(start)
				if load.Count > 0 && n >= load.Count || load.Duration > 0 && began >= load.Duration {
					return nil
				}
				if err := op(running, worker, n); err != nil {
					return err
				}
				samples[worker] = append(samples[worker], time.Since(start)-began)
			}
			return running.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return Timing{}, err
	}
	elapsed := time.Since(start)
	return Summarize(slices.Concat(samples...), elapsed), nil
}

// Summarize sorts the samples of a run that took elapsed in all.
func Summarize(samples []time.Duration, elapsed time.Duration) Timing {
	if len(samples) == 0 {
		return Timing{Elapsed: elapsed}
	}
	slices.Sort(samples)
	return Timing{
		Count: len(samples), Elapsed: elapsed, Rate: float64(len(samples)) / elapsed.Seconds(),
		P50: Percentile(samples, 50), P99: Percentile(samples, 99), Max: samples[len(samples)-1],
	}
}

// Percentile is the least of the sorted samples that covers that percentage of them.
func Percentile(sorted []time.Duration, percent float64) time.Duration {
	return sorted[max(0, int(math.Ceil(percent*float64(len(sorted))/100))-1)]
}
