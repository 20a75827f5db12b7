// Package gatebench measures what the owner's gate adds to a purchase.
package gatebench

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/history"
	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// Target is the most that the gate may add to a purchase.
const Target = time.Millisecond

// inFlight is how many payments are open while the gate is timed.
const inFlight = 32

// Result is the time spent in the gate, without the ledger's commit.
type Result struct {
	History int          `json:"history"`
	Decide  bench.Timing `json:"decide"`
	Confirm bench.Timing `json:"confirm"`
	Both    bench.Timing `json:"both"`
}

// Measure makes purchases after a history of the given length, under every kind of limit and a Cedar policy.
func Measure(ctx context.Context, historyLength, purchases int) (Result, error) {
	dir, err := os.MkdirTemp("", "souk-bench-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	l, err := ledger.Open(filepath.Join(dir, ledger.FileName), ledger.Options{NoSync: true})
	if err != nil {
		return Result{}, err
	}
	defer l.Close()
	if err := history.Fill(ctx, l, historyLength); err != nil {
		return Result{}, err
	}
	gate, err := policy.Open(ctx, l, policy.Options{})
	if err != nil {
		return Result{}, err
	}
	if err := gate.Change(ctx, everyRule); err != nil {
		return Result{}, err
	}
	var decide, confirm, both []time.Duration
	var open []*job.Job
	started := time.Now()
	for n := range purchases {
		j, first, second, err := purchase(ctx, l, gate, history.Provider(n*7919))
		if open = append(open, j); err == nil && len(open) > inFlight {
			err = l.Update(ctx, func(tx *ledger.Tx) error { return deliver(tx, open[0]) })
			open = open[1:]
		}
		if err != nil {
			return Result{}, err
		}
		decide, confirm, both = append(decide, first), append(confirm, second), append(both, first+second)
	}
	elapsed := time.Since(started)
	budget, err := gate.Budget(ctx)
	if err != nil {
		return Result{}, err
	}
	if used, want := budget.Caps[2].Used, history.Price*protocol.Msat(historyLength+purchases); used != want {
		return Result{}, fmt.Errorf("the gate counts %s spent for life, not %s", used, want)
	}
	return Result{historyLength, bench.Summarize(decide, elapsed), bench.Summarize(confirm, elapsed), bench.Summarize(both, elapsed)}, nil
}

func everyRule(r *rules.Rules) {
	plenty := protocol.Amount{Msat: 1000 * protocol.Bitcoin}
	r.PerJob, r.PerDay, r.PerWindow, r.Lifetime, r.AskAbove = plenty, plenty, &plenty, &plenty, &plenty
	r.Window, r.Heartbeat = &tomlfile.Duration{Duration: 30 * rules.Day}, &tomlfile.Duration{Duration: rules.Day}
	r.Expires, r.Hours, r.DenyHashtags = "2999-01-01", "00:00-24:00", []string{"gambling"}
	r.Cedar = ""
	for _, template := range rules.Templates() {
		r.Cedar += template.Cedar
	}
}

// purchase takes one purchase through the gate as the buyer does, and times the two checks.
func purchase(ctx context.Context, l *ledger.Ledger, gate *policy.Gate, provider string) (j *job.Job, first, second time.Duration, err error) {
	intent := job.Intent{JobID: rand.Text(), Target: "31990:" + provider + ":upper", Provider: provider, Tags: []string{"text"}, Price: history.Price}
	saved, _ := json.Marshal(intent)
	j = &job.Job{ID: intent.JobID, Direction: job.Outgoing, Counterparty: provider, Amount: intent.Price, Intent: string(saved)}
	pass := func(event job.Event, check func(*ledger.Tx) (job.Decision, error)) (took time.Duration, err error) {
		err = l.Update(ctx, func(tx *ledger.Tx) error {
			started := time.Now()
			decision, err := check(tx)
			if took = time.Since(started); err != nil {
				return err
			}
			if decision.Verdict != job.Run {
				return fmt.Errorf("the gate said %s: %v", decision.Verdict, decision.Reasons)
			}
			return tx.Move(j, event)
		})
		return took, err
	}
	if first, err = pass(job.Allowed, func(tx *ledger.Tx) (job.Decision, error) { return gate.Decide(tx, intent) }); err == nil {
		second, err = pass(job.Reserved, func(tx *ledger.Tx) (job.Decision, error) { return gate.Confirm(tx, j, intent) })
	}
	return j, first, second, err
}

func deliver(tx *ledger.Tx, j *job.Job) error {
	if err := tx.Move(j, job.PaymentSettled); err != nil {
		return err
	}
	return tx.Move(j, job.ResultReceived)
}

// Table lays results out.
func Table(results []Result) *bench.Table {
	table := &bench.Table{Title: fmt.Sprintf("Time in the owner's gate, with %d payments in flight (target: both checks under %s)", inFlight, Target)}
	table.Add("Purchases before", "First check", "At payment", "Both", "Both, p99")
	for _, r := range results {
		table.Add(strconv.Itoa(r.History), bench.Duration(r.Decide.P50), bench.Duration(r.Confirm.P50), bench.Duration(r.Both.P50), bench.Duration(r.Both.P99))
	}
	return table
}
