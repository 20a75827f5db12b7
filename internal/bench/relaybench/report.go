package relaybench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/cli"
)

// Result is one figure of one relay: a timing, a number of bytes, or an error.
type Result struct {
	Relay    string        `json:"relay"`
	Events   int           `json:"events"`
	Workload string        `json:"workload"`
	Timing   bench.Timing  `json:"timing,omitzero"`
	RelayCPU time.Duration `json:"relay_cpu_ns,omitzero"`
	LoadCPU  time.Duration `json:"load_cpu_ns,omitzero"`
	Bytes    uint64        `json:"bytes,omitzero"`
	Note     string        `json:"note,omitzero"`
	Error    string        `json:"error,omitzero"`
}

func (r Result) String() string {
	text := r.Workload + " " + r.cell()
	if count := time.Duration(r.Timing.Count); count > 0 && r.LoadCPU > 0 {
		text += fmt.Sprintf("; CPU each: relay %s, load %s", bench.Duration(r.RelayCPU/count), bench.Duration(r.LoadCPU/count))
	}
	if remark := cmp.Or(r.Error, r.Note); remark != "" {
		text += "; " + cli.Line(remark)
	}
	return text
}

func (r Result) cell() string {
	switch {
	case r.Error != "":
		return "failed"
	case r.Timing.Count > 0:
		return fmt.Sprintf("%s/s (p99 %s)", bench.Number(r.Timing.Rate), bench.Duration(r.Timing.P99))
	default:
		return bench.MiB(r.Bytes)
	}
}

func (r Result) value() float64 { return r.Timing.Rate + float64(r.Bytes) }

// Report is all results of a run, in the order measured.
type Report []Result

// Err says whether a relay failed any workload.
func (r Report) Err(relay string) error {
	for _, result := range r {
		if result.Relay == relay && result.Error != "" {
			return fmt.Errorf("%s failed %s: %s", relay, result.Workload, result.Error)
		}
	}
	return nil
}

// Write prints a table for each size, then how the figures change with size, then notes and errors.
func (r Report) Write(out io.Writer) {
	relays := distinct(r, func(result Result) string { return result.Relay })
	sizes := distinct(r, func(result Result) int { return result.Events })
	rows := distinct(r, func(result Result) string { return result.Workload })
	for _, size := range sizes {
		table := bench.Table{Title: humanize.Comma(int64(size)) + " events"}
		heading := append([]string{"workload"}, relays...)
		for _, peer := range relays[1:] {
			heading = append(heading, relays[0]+"/"+peer)
		}
		table.Add(heading...)
		for _, row := range rows {
			cells := []string{row}
			for _, relay := range relays {
				cells = append(cells, r.find(relay, size, row).cell())
			}
			for _, peer := range relays[1:] {
				cells = append(cells, bench.Ratio(r.find(relays[0], size, row).value(), r.find(peer, size, row).value()))
			}
			table.Add(cells...)
		}
		table.Write(out)
	}
	if len(sizes) > 1 {
		r.writeGrowth(out, relays, rows, slices.Min(sizes), slices.Max(sizes))
	}
	for _, result := range r {
		if remark := cmp.Or(result.Error, result.Note); remark != "" {
			fmt.Fprintf(out, "%s, %s events, %s: %s\n", result.Relay, humanize.Comma(int64(result.Events)), result.Workload, cli.Line(remark))
		}
	}
}

func (r Report) writeGrowth(out io.Writer, relays, rows []string, small, large int) {
	table := bench.Table{Title: fmt.Sprintf("%s events against %s", humanize.Comma(int64(large)), humanize.Comma(int64(small)))}
	table.Add(append([]string{"workload"}, relays...)...)
	for _, row := range rows {
		cells := []string{row}
		for _, relay := range relays {
			cells = append(cells, bench.Ratio(r.find(relay, large, row).value(), r.find(relay, small, row).value()))
		}
		table.Add(cells...)
	}
	table.Write(out)
}

// find returns the last match, so that a failed check outweighs the figure before it.
func (r Report) find(relay string, size int, workload string) Result {
	for _, result := range slices.Backward(r) {
		if result.Relay == relay && result.Events == size && result.Workload == workload {
			return result
		}
	}
	return Result{}
}

func distinct[T comparable](report Report, field func(Result) T) (values []T) {
	for _, result := range report {
		if value := field(result); !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}
