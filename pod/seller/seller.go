// Package seller sells a pod's services over L402 with hold invoices.
//
// The agent runs once, and only while the full price is held. The money is
// taken only after the result is saved, and given back otherwise.
package seller

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/driver"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// Node is what a seller needs of its Lightning node.
type Node interface {
	lightning.Payee
	LookupPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error)
}

// Options configures a Seller.
type Options struct {
	Ledger *ledger.Ledger
	Node   Node
	// Network returns the node's network, or why the node cannot take payments now.
	Network   func() (string, error)
	SecretKey string
	PubKey    string
	Mint      l402.Mint
	// PublicURL is the address that buyers sign.
	PublicURL string
	// Allows says whether to serve a buyer. A stock client's key is empty.
	Allows func(buyer string) bool
	// BuyerPreimage admits buyers who hold the preimage themselves.
	BuyerPreimage bool
	Services      []*Service
	Logger        *slog.Logger
}

// Seller is an http.Handler for jobs.
type Seller struct {
	http.Handler
	options  Options
	ledger   *ledger.Ledger
	node     Node
	driver   *driver.Driver
	roster   *roster
	services atomic.Pointer[map[string]*Service]
	creating singleflight.Group
	closing  atomic.Bool
}

// Start returns a seller that has taken up the jobs an earlier run left open.
func Start(ctx context.Context, options Options) (*Seller, error) {
	s := &Seller{options: options, ledger: options.Ledger, node: options.Node, roster: newRoster()}
	s.SetServices(options.Services)
	s.driver = driver.New(s.ledger, map[job.State]driver.Step{
		job.Drafted:    s.issueInvoice,
		job.Invoiced:   s.awaitPayment,
		job.Held:       s.startWork,
		job.Running:    s.resumeWork,
		job.Settling:   s.settle,
		job.Cancelling: s.cancel,
		job.Expiring:   s.cancel,
	}, options.Logger)
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+l402.JobsPath+"{service}", s.serveJob)
	s.Handler = routes

	open, err := ledger.Read(ctx, s.ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.OpenJobs(job.Incoming) })
	if err != nil {
		return nil, fmt.Errorf("find the open sales: %w", err)
	}
	s.ledger.OnMove(s.roster.follow)
	for _, j := range open {
		s.roster.adopt(j)
		s.driver.Drive(j)
	}
	return s, nil
}

// SetServices replaces what is for sale. Jobs under way keep their price and deadline.
func (s *Seller) SetServices(services []*Service) {
	byAddress := map[string]*Service{}
	for _, service := range services {
		byAddress[s.address(service.listing.Service).String()] = service
	}
	s.services.Store(&byAddress)
}

func (s *Seller) address(service string) protocol.Address {
	return protocol.Address{Provider: s.options.PubKey, Service: service}
}

func (s *Seller) service(address string) *Service { return (*s.services.Load())[address] }

// Cancel stops a sale that has no result yet, and gives its payment back.
func (s *Seller) Cancel(ctx context.Context, id string) error {
	return s.interrupt(ctx, id, job.CauseInterrupted, "the seller cancelled the job", job.Invoiced, job.Held, job.Running)
}

// interrupt cancels a job if it is in one of the given states.
func (s *Seller) interrupt(ctx context.Context, id string, cause job.Cause, reason string, states ...job.State) error {
	err := s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		j, err := tx.Job(id)
		if err != nil {
			return err
		}
		for _, state := range states {
			if j.State == state {
				return tx.Move(&j, j.Explain(job.Failed, cause, reason))
			}
		}
		return fmt.Errorf("%w: it is %s", ledger.ErrStale, j.State)
	})
	if err == nil {
		s.driver.Interrupt(id)
	}
	return err
}

// Drain prepares for a stop, so that nobody's money stays held meanwhile. It
// takes no new jobs, closes the open invoices, lets agents finish for the
// grace period, cancels what is left, and waits for the node until ctx ends.
func (s *Seller) Drain(ctx context.Context, grace time.Duration) {
	s.closing.Store(true)
	const reason = "the seller shut down"
	if s.driver.Len() > 0 {
		defer bell.Sleep(ctx, time.Second) // for the last buyers to fetch their results
	}
	states := []job.State{job.Invoiced}
	for began := time.Now(); s.driver.Len() > 0; {
		if time.Since(began) >= grace {
			states = []job.State{job.Invoiced, job.Held, job.Running}
		}
		for _, id := range s.roster.in(states) {
			_ = s.interrupt(ctx, id, job.CauseInterrupted, reason, states...) // the next start deals with what is left
		}
		if !bell.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}

// Close stops at once. Open jobs stay in the ledger for the next start.
func (s *Seller) Close() { s.driver.Close() }
