// Package pod joins a pod's parts: its ledger, gate, buyer, seller and presence on Nostr.
//
// Open gives the parts, for a look or a change by any process. Start makes
// the one process that buys and sells.
package pod

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/schedule"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/pod/seller"
)

const lockFile = "pod.lock"

// Options configures a Pod.
type Options struct {
	Dir    string
	Config config.Config
	Vault  *keys.Vault
	Node   lightning.Node
	Logger *slog.Logger
	// Findings are what the caller knows of the node's credentials, for Doctor.
	Findings []Finding

	// Ledger and Gate are for tests.
	Ledger ledger.Options
	Gate   policy.Options
}

// Pod is one agent's daemon.
type Pod struct {
	Dir       string
	Vault     *keys.Vault
	Node      lightning.Node
	Ledger    *ledger.Ledger
	Gate      *policy.Gate
	Schedules *schedule.Scheduler
	Nostr     *sdk.Client
	// Buyer and Seller are set by Start.
	Buyer  *buyer.Buyer
	Seller *seller.Seller

	log      *slog.Logger
	findings []Finding
	node     nodeWatch
	changed  bell.Bell // the listings need announcing

	mu     sync.Mutex
	config config.Config
	jobs   *http.Server

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	closers    []func()
}

// Open reads a pod's folder. The node and the relays need not be up.
func Open(ctx context.Context, options Options) (_ *Pod, err error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	p := &Pod{
		Dir: options.Dir, Vault: options.Vault, Node: options.Node, config: options.Config,
		log: options.Logger, findings: options.Findings, changed: bell.New(),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if p.Ledger, err = ledger.Open(filepath.Join(p.Dir, ledger.FileName), options.Ledger); err != nil {
		return nil, err
	}
	p.closers = append(p.closers, func() { p.Ledger.Close() })
	options.Gate.Logger = p.log
	if p.Gate, err = policy.Open(ctx, p.Ledger, options.Gate); err != nil {
		return nil, err
	}
	p.Schedules = schedule.New(p.Ledger, p.log)
	p.Nostr, err = sdk.New(sdk.Options{
		SecretKey: p.Vault.SecretKey(), Relays: p.config.Relays, Store: p.Ledger, Peers: p.config.Peers.Dialer(), Logger: p.log,
	})
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, p.Nostr.Close)
	return p, nil
}

// Lock keeps any other pod from starting in dir, or fails if one is running there.
func Lock(dir string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	if alone, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !alone {
		return nil, fmt.Errorf("a pod is already running in %s", dir)
	}
	return func() { lock.Close() }, nil
}

// Start takes up the jobs that an earlier run left open, and then takes new ones.
// Whether or not it fails, the pod must be closed.
func (p *Pod) Start(ctx context.Context) error {
	unlock, err := Lock(p.Dir)
	if err != nil {
		return err
	}
	p.closers = append([]func(){unlock}, p.closers...)

	p.Ledger.OnMove(p.logMove)
	p.pollNode(ctx)
	if err := p.startSeller(ctx); err != nil {
		return err
	}
	if err := p.startBuyer(ctx); err != nil {
		return err
	}
	for _, task := range []func(context.Context){p.watchNode, p.keepAnnounced, p.answerEndpointRequests, p.prune, p.Gate.Run, p.runSchedules} {
		p.background.Go(func() { task(p.ctx) })
	}
	return nil
}

func (p *Pod) logMove(j job.Job) {
	level := slog.LevelDebug
	if j.State.IsFinal() && j.Cause != job.CauseUnpaid || j.State.IsWaiting() {
		level = slog.LevelInfo
	}
	p.log.Log(p.ctx, level, "job "+string(j.State), "job", j.ID, "direction", j.Direction, "amount", j.Amount, "reason", j.Reason)
}

func (p *Pod) startSeller(ctx context.Context) error {
	services, err := p.config.BuildServices(p.Dir)
	if err != nil {
		return err
	}
	p.Seller, err = seller.Start(ctx, seller.Options{
		Ledger: p.Ledger, Node: p.Node, Network: p.Network, Logger: p.log,
		SecretKey: p.Vault.SecretKey(), PubKey: p.Vault.PubKey(), Mint: l402.Mint{RootKey: p.Vault.Derive("l402")},
		PublicURL: p.config.Selling.URL(), Allows: p.config.Selling.Allows, BuyerPreimage: p.config.Selling.BuyerPreimage,
		Services: services,
	})
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.Seller.Close)
	// A pod that has withdrawn its services still owes its buyers their results.
	sales, err := ledger.Read(ctx, p.Ledger, func(tx *ledger.Tx) ([]job.Job, error) {
		return tx.List(ledger.Filter{Direction: job.Incoming}, 1)
	})
	if err != nil || len(services)+len(sales) == 0 {
		return err
	}
	return p.listenForJobs()
}

func (p *Pod) startBuyer(ctx context.Context) (err error) {
	providers := buyer.NewTransports(p.config.Peers.Dialer().DialContext)
	// The owner named these URLs, so they may be private.
	web := netguard.Dialer{AllowPrivate: true, SOCKSProxy: p.config.Peers.SOCKSProxy}.HTTPClient()
	p.Buyer, err = buyer.Start(ctx, buyer.Options{
		Ledger: p.Ledger, Node: p.Node, Network: p.Network, Logger: p.log, Gate: p.Gate, Market: p.Nostr,
		SecretKey: p.Vault.SecretKey(), Providers: providers.For, Web: web.Transport, Rules: p.config.Buying,
	})
	if err == nil {
		p.closers = append(p.closers, providers.Close, web.CloseIdleConnections, p.Buyer.Close)
	}
	return err
}

func (p *Pod) runSchedules(ctx context.Context) {
	p.Schedules.Run(ctx, func(ctx context.Context, order schedule.Order) (job.Job, error) {
		return p.Buyer.Buy(ctx, buyer.Order{Origin: order.Origin, Key: order.Key, Target: order.Address, Input: order.Input, MaxPrice: order.MaxPrice})
	})
}

func (p *Pod) prune(ctx context.Context) {
	for ctx.Err() == nil {
		if err := p.Ledger.Prune(ctx, p.Config().KeepResults.Duration); err != nil && !errors.Is(err, context.Canceled) {
			p.log.Warn("old results could not be removed", "error", err)
		}
		bell.Sleep(ctx, 10*time.Minute)
	}
}

// Drain lets running sales finish and gives back every other payment that is held, so that the pod can stop.
func (p *Pod) Drain() {
	const grace = 30 * time.Second
	ctx, cancel := context.WithTimeout(p.ctx, grace+10*time.Second)
	defer cancel()
	p.Seller.Drain(ctx, grace)
}

// Close stops at once, as a crash would. The next Start finishes what was open.
func (p *Pod) Close() {
	p.stop()
	p.mu.Lock()
	if p.jobs != nil {
		p.jobs.Close()
	}
	closers := p.closers
	p.closers = nil
	p.mu.Unlock()
	p.background.Wait()
	for i := range closers {
		closers[len(closers)-1-i]()
	}
}
