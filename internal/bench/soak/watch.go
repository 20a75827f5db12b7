package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/souk-market/souk/internal/bench"
)

// resources are read from each process's own metrics. slack is what one may grow by beyond a tenth.
var resources = []struct {
	name, metric string
	unit, slack  float64
}{
	{"goroutines", "go_goroutines", 1, 10},
	{"descriptors", "process_open_fds", 1, 10},
	{"heap goal, MiB", "go_memstats_next_gc_bytes", 1 << 20, 4},
	{"resident, MiB", "process_resident_memory_bytes", 1 << 20, 16},
}

// Trend compares the median of a run's second quarter, when caches have filled, with that of its last.
type Trend struct {
	Process  string  `json:"process"`
	Resource string  `json:"resource"`
	Early    float64 `json:"early"`
	Late     float64 `json:"late"`
	Flat     bool    `json:"flat"`
}

func (r *run) watch(ctx context.Context, every time.Duration, progress io.Writer) (trends []Trend, err error) {
	processes := [][2]string{{"relay", "http://" + r.market.Relays[0].AdminAddress}, {"buyer", r.buyer.URL}, {"seller", r.seller.URL}}
	samples := map[[2]string][]float64{}
	for ticks := time.Tick(every); wait(ctx, ticks); {
		fmt.Fprint(progress, time.Now().Format(time.TimeOnly))
		for _, process := range processes {
			values, err := sample(context.WithoutCancel(ctx), process[1])
			if err != nil {
				return nil, fmt.Errorf("the %s's metrics: %w", process[0], err)
			}
			for i, resource := range resources {
				key := [2]string{process[0], resource.name}
				samples[key] = append(samples[key], values[i])
			}
			fmt.Fprintf(progress, "  %s %.0f", process[0], values)
		}
		fmt.Fprintln(progress)
	}
	for _, process := range processes {
		for _, resource := range resources {
			series := samples[[2]string{process[0], resource.name}]
			quarter := len(series) / 4
			if quarter == 0 {
				return nil, errors.New("the run was too short to show a trend")
			}
			early, late := median(series[quarter:2*quarter]), median(series[3*quarter:])
			trends = append(trends, Trend{process[0], resource.name, early, late, late <= early*1.1+resource.slack})
		}
	}
	return trends, nil
}

func sample(ctx context.Context, baseURL string) (values []float64, err error) {
	text, err := bench.Get(ctx, baseURL+"/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	for _, resource := range resources {
		metrics := families[resource.metric].GetMetric()
		if len(metrics) == 0 {
			return nil, fmt.Errorf("there is no %s", resource.metric)
		}
		values = append(values, metrics[0].GetGauge().GetValue()/resource.unit)
	}
	return values, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// problems includes a market that has stopped trading, as that would not grow either.
func (r Report) problems() (err error) {
	settled := r.Counts["purchase: settled"]
	if others := r.Counts["purchase: cancelled"] + r.Counts["purchase: pending"] + r.Counts["purchase: error"]; settled <= others {
		err = fmt.Errorf("only %d of %d purchases were settled", settled, settled+others)
	}
	for _, trend := range r.Trends {
		if !trend.Flat {
			err = errors.Join(err, fmt.Errorf("the %s grew: %s went from %.0f to %.0f", trend.Process, trend.Resource, trend.Early, trend.Late))
		}
	}
	return err
}

// Write prints the report for people.
func (r Report) Write(out io.Writer) {
	counts := bench.Table{Title: fmt.Sprintf("What happened in %v", r.Duration)}
	counts.Add("", "count")
	for _, what := range slices.Sorted(maps.Keys(r.Counts)) {
		counts.Add(what, fmt.Sprint(r.Counts[what]))
	}
	counts.Write(out)
	trends := bench.Table{Title: "Medians"}
	trends.Add("", "", "second quarter", "last quarter")
	for _, trend := range r.Trends {
		trends.Add(trend.Process, trend.Resource, bench.Number(trend.Early), bench.Number(trend.Late))
	}
	trends.Write(out)
}
