package store

import (
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	lingerStep = 2 * time.Millisecond
	maxLinger  = 4 * lingerStep
	// ampleBatch is a number of events beside whose own cost that of a sync is small.
	ampleBatch = 256
	// crowd is how many goroutines wait for each processor when they have work for a whole step.
	crowd = 4
)

// linger lets a batch grow while the processors have other work. Syncing sooner would only add
// to that work, and would idle a processor meanwhile. A relay with time to spare does not wait.
func (s *Store) linger() {
	start := time.Now()
	for seen := 0; seen < len(s.jobs) && len(s.jobs) < ampleBatch && time.Since(start) < maxLinger && processorsAreCrowded(); {
		seen = len(s.jobs)
		time.Sleep(lingerStep)
	}
}

func processorsAreCrowded() bool {
	waiting := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(waiting)
	return waiting[0].Value.Uint64() >= uint64(crowd*runtime.GOMAXPROCS(0))
}
