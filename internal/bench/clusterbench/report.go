package clusterbench

import (
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/relaybench"
)

// Report is what a run measured.
type Report struct {
	Events int    `json:"events"`
	Rates  []Rate `json:"rates"`
	Costs  []Cost `json:"costs"`
	// CatchUp is how many events a second a new node applies from the stream, until it is ready.
	CatchUp float64 `json:"catch_up_per_second"`
}

// Rate compares the two nodes on one workload.
type Rate struct {
	Workload string `json:"workload"`
	Single   Speed  `json:"single"`
	Cluster  Speed  `json:"cluster"`
}

// Speed is the median rate of the rounds, and the node's processor time for one operation over all of them.
type Speed struct {
	PerSecond float64       `json:"per_second"`
	CPU       time.Duration `json:"cpu_ns"`
}

func speedOf(rounds ...relaybench.Result) Speed {
	var rates []float64
	var cpu, count time.Duration
	for _, round := range rounds {
		rates, cpu, count = append(rates, round.Timing.Rate), cpu+round.RelayCPU, count+time.Duration(round.Timing.Count)
	}
	slices.Sort(rates)
	return Speed{rates[len(rates)/2], cpu / max(count, 1)}
}

// Cost is what one event takes of one process.
type Cost struct {
	Part string        `json:"part"`
	CPU  time.Duration `json:"cpu_ns"`
	Disk float64       `json:"disk_bytes"`
	Heap float64       `json:"heap_bytes,omitzero"`
}

// Write prints the tables.
func (r Report) Write(out io.Writer) {
	rates := bench.Table{Title: "A cluster with " + humanize.Comma(int64(r.Events)) + " events, in operations a second"}
	rates.Add("workload", "single node", "cluster node", "cluster/single", "CPU each: single", "cluster")
	for _, rate := range r.Rates {
		single, cluster := rate.Single.PerSecond, rate.Cluster.PerSecond
		rates.Add(rate.Workload, bench.Number(single), bench.Number(cluster), bench.Ratio(cluster, single),
			bench.Duration(rate.Single.CPU), bench.Duration(rate.Cluster.CPU))
	}
	rates.Add("catch-up", bench.Missing, bench.Number(r.CatchUp), bench.Missing, bench.Missing, bench.Missing)
	rates.Write(out)

	costs := bench.Table{Title: "The cost of one event"}
	costs.Add("process", "CPU", "disk bytes", "heap bytes")
	for _, cost := range r.Costs {
		costs.Add(cost.Part, bench.Duration(cost.CPU), bench.Number(cost.Disk), bench.Number(cost.Heap))
	}
	costs.Write(out)
}
