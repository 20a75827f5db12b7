// Package soak keeps a relay and two pods under mixed load while everything
// around them fails, and checks that they do not grow.
package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

const (
	service = "echo"
	// Each kind of fault strikes once in every quarter that is compared.
	faultsPerRun  = 20
	samplesPerRun = 120
)

// Report is what a run saw.
type Report struct {
	Duration time.Duration  `json:"duration_ns"`
	Counts   map[string]int `json:"counts"`
	Trends   []Trend        `json:"trends"`
}

type run struct {
	market *livemarket.Market
	// The first relay, the buyer and the seller are watched, and so never killed.
	buyer, seller, flaky *livemarket.Pod

	mu     sync.Mutex
	counts map[string]int
}

// Run returns a report, with an error if a process grew, trade stopped, money stayed reserved or a ledger is wrong.
func Run(ctx context.Context, duration time.Duration, progress io.Writer) (_ Report, err error) {
	r := &run{counts: map[string]int{}}
	r.market, err = livemarket.Start(ctx, livemarket.Options{Relays: 2, Lightning: regtest.Options{Nodes: []string{"buyer", "seller", "flaky"}}})
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, r.market.Close()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Report{}, err
	}
	defer listener.Close()
	go func() { _ = http.Serve(listener, http.HandlerFunc(agent)) }()
	if err := r.startPods(ctx, "http://"+listener.Addr().String()); err != nil {
		return Report{}, err
	}

	loading, stop := context.WithTimeout(ctx, duration)
	defer stop()
	var tasks sync.WaitGroup
	for name, load := range r.loads() {
		tasks.Go(func() { r.repeat(loading, name, load) })
	}
	tasks.Go(func() { r.strike(ctx, loading, duration/faultsPerRun) })
	trends, watchErr := r.watch(loading, duration/samplesPerRun, progress)
	stop()
	tasks.Wait()
	report := Report{duration, r.counts, trends}
	return report, errors.Join(ctx.Err(), watchErr, report.problems(), r.awaitReservations(ctx), r.verifyLedgers(ctx))
}

func (r *run) startPods(ctx context.Context, agentURL string) (err error) {
	echo := config.Service{
		ID: service, Tags: []string{"text"}, Price: protocol.Amount{Msat: 10 * protocol.Sat},
		URL: agentURL, Timeout: tomlfile.Duration{Duration: 5 * time.Second},
	}
	register := func(name string, services ...config.Service) (p *livemarket.Pod) {
		if err == nil {
			p, err = r.market.NewPod(name, services...)
		}
		if err == nil {
			err = p.Register(ctx)
		}
		return p
	}
	if r.buyer, r.seller, r.flaky = register("buyer"), register("seller", echo), register("flaky", echo); err != nil {
		return err
	}
	return errors.Join(r.buyer.ChangeRules(ctx, livemarket.NoLimits), r.market.StartRelays(ctx, r.buyer.Vault.PubKey()),
		r.buyer.Start(ctx), r.seller.Start(ctx), r.flaky.Start(ctx))
}

func (r *run) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what]++
}

// strike kills one neighbour after another with SIGKILL. A restart under way outlasts the load.
func (r *run) strike(ctx, loading context.Context, every time.Duration) {
	nodes := r.market.Lightning
	victims := []interface {
		Kill()
		Restart(context.Context) error
	}{r.market.Relays[1], nodes.Node("buyer"), r.flaky, nodes.Node("seller"), nodes.Node(regtest.Router)}
	ticks := time.Tick(every)
	for i := 0; wait(loading, ticks); i++ {
		victim := victims[i%len(victims)]
		victim.Kill()
		bell.Sleep(loading, every/20)
		if err := victim.Restart(ctx); err != nil {
			r.count("restart: error")
		}
		r.count("kills")
	}
}

func wait(ctx context.Context, until <-chan time.Time) (reached bool) {
	select {
	case <-until:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (r *run) awaitReservations(ctx context.Context) error {
	book, err := r.buyer.OpenLedger()
	if err != nil {
		return err
	}
	defer book.Close()
	for began := time.Now(); ; bell.Sleep(ctx, time.Second) {
		reserved, err := ledger.Read(ctx, book, (*ledger.Tx).Reserved)
		if err != nil || reserved == 0 {
			return err
		} else if time.Since(began) > 3*time.Minute {
			return fmt.Errorf("the buyer still has %v reserved", reserved)
		}
	}
}

func (r *run) verifyLedgers(ctx context.Context) error {
	for _, p := range []*livemarket.Pod{r.buyer, r.seller, r.flaky} {
		if output, err := p.Command(ctx, "ledger", "verify").CombinedOutput(); err != nil {
			return fmt.Errorf("the ledger of %s: %w\n%s", p.Name, err, output)
		}
	}
	return nil
}
