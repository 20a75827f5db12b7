package clusterbench

import (
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/bench"
)

// Report is what a run measured.
type Report struct {
	Events int    `json:"events"`
	Rates  []Rate `json:"rates"`
	Costs  []Cost `json:"costs"`
	// CatchUp is how many events a second a new node applies from the stream, until it is ready.
	CatchUp float64 `json:"catch_up_per_second"`
}

// Rate is one workload's operations a second. For queries it is the median of the rounds.
type Rate struct {
	Workload string  `json:"workload"`
	Single   float64 `json:"single"`
	Cluster  float64 `json:"cluster"`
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
	rates.Add("workload", "single node", "cluster node", "cluster/single")
	for _, rate := range r.Rates {
		rates.Add(rate.Workload, bench.Number(rate.Single), bench.Number(rate.Cluster), bench.Ratio(rate.Cluster, rate.Single))
	}
	rates.Add("catch-up", bench.Missing, bench.Number(r.CatchUp), bench.Missing)
	rates.Write(out)

	costs := bench.Table{Title: "The cost of one event"}
	costs.Add("process", "CPU", "disk bytes", "heap bytes")
	for _, cost := range r.Costs {
		costs.Add(cost.Part, bench.Duration(cost.CPU), bench.Number(cost.Disk), bench.Number(cost.Heap))
	}
	costs.Write(out)
}
