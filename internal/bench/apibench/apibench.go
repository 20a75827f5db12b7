// Package apibench times every page, API call and MCP tool of a real pod with a long ledger.
package apibench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/history"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// Target is the most that an answer may take.
const Target = 50 * time.Millisecond

// Options size a run.
type Options struct {
	History  int // purchases in the ledger
	Rounds   int // of each call
	Progress io.Writer
}

// Result is one kind of request, timed from the client's side.
type Result struct {
	Interface string `json:"interface"`
	Call      string `json:"call"`
	bench.Timing
}

// call is timed. Its before is not: that brings about whatever the call needs.
type call struct {
	name       string
	before, do func() error
}

// scene is the pod under test, and another with a cheap service and one that is dear enough to need approval.
type scene struct {
	ctx         context.Context
	pod, seller *livemarket.Pod
	ledger      *ledger.Ledger
	rows        int
	job         string // the latest that was made
}

// Measure fills a pod's ledger, runs the pod in market, and makes each call in turn.
func Measure(ctx context.Context, market *livemarket.Market, options Options) (results []Result, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "done") })}
	go func() { _ = agent.Serve(listener) }()
	defer agent.Close()

	fmt.Fprintf(options.Progress, "Filling a ledger with %d purchases...\n", options.History)
	s := &scene{ctx: ctx, rows: options.History}
	if err := s.open(market, "http://"+listener.Addr().String()); err != nil {
		return nil, err
	}
	defer s.ledger.Close()
	for _, group := range []struct {
		name  string
		calls func() ([]call, error)
	}{{"Page", s.pages}, {"MCP", s.tools}, {"HTTP", s.operations}} {
		fmt.Fprintf(options.Progress, "Timing each %s...\n", group.name)
		calls, err := group.calls()
		if err != nil {
			return nil, err
		}
		for _, c := range calls {
			timing, err := c.time(options.Rounds)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", group.name, c.name, err)
			}
			results = append(results, Result{group.name, c.name, timing})
		}
	}
	return results, nil
}

func (s *scene) open(market *livemarket.Market, agentURL string) (err error) {
	service := func(id string, sats protocol.Msat) config.Service {
		return config.Service{ID: id, Tags: []string{"text"}, Price: protocol.Amount{Msat: sats * protocol.Sat}, URL: agentURL}
	}
	if s.pod, err = market.NewPod("buyer", service("own", 1)); err != nil {
		return err
	}
	if s.seller, err = market.NewPod("seller", service("cheap", 1), service("dear", 20)); err != nil {
		return err
	}
	if err := errors.Join(s.pod.Register(s.ctx), s.seller.Register(s.ctx)); err != nil {
		return err
	}
	if err := market.StartRelays(s.ctx, s.pod.Vault.PubKey()); err != nil {
		return err
	}
	if s.ledger, err = s.pod.OpenLedger(); err != nil {
		return err
	}
	if err = history.Fill(s.ctx, s.ledger, s.rows); err == nil {
		err = s.pod.ChangeRules(s.ctx, func(r *rules.Rules) {
			livemarket.NoLimits(r)
			r.AskAbove = &protocol.Amount{Msat: 10 * protocol.Sat}
		})
	}
	if err == nil {
		err = errors.Join(s.seller.Start(s.ctx), s.pod.Start(s.ctx))
	}
	if err != nil {
		s.ledger.Close()
	}
	return err
}

// time counts every round, so the first, cold one shows in the worst.
func (c call) time(rounds int) (bench.Timing, error) {
	var samples []time.Duration
	var spent time.Duration
	for range rounds {
		if c.before != nil {
			if err := c.before(); err != nil {
				return bench.Timing{}, err
			}
		}
		started := time.Now()
		if err := c.do(); err != nil {
			return bench.Timing{}, err
		}
		took := time.Since(started)
		samples, spent = append(samples, took), spent+took
	}
	return bench.Summarize(samples, spent), nil
}

// Table lays results out.
func Table(options Options, results []Result) *bench.Table {
	table := &bench.Table{Title: fmt.Sprintf("A pod's answers on a ledger of %s purchases, %d times each (target: under %s)",
		bench.Number(float64(options.History)), options.Rounds, Target)}
	table.Add("Call", "Median", "Worst", "")
	for _, r := range results {
		verdict := ""
		if r.P50 >= Target {
			verdict = "over"
		}
		table.Add(r.Interface+" "+r.Call, bench.Duration(r.P50), bench.Duration(r.Max), verdict)
	}
	return table
}
