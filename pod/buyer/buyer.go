// Package buyer makes a pod's purchases, each through the owner's gate.
//
// A purchase is saved before anything is done about it, its cost is reserved
// before it is paid, and it goes on whether or not its caller waits. Nothing
// that this package returns names a provider's endpoint.
package buyer

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/pod/driver"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

// Gate is the owner's say in every payment. It runs inside the write that acts on its answer.
type Gate interface {
	// Decide judges a purchase before its provider is contacted.
	Decide(tx *ledger.Tx, intent job.Intent) (job.Decision, error)
	// Confirm judges it again as its cost is about to be reserved. Only job.Run lets it be paid.
	Confirm(tx *ledger.Tx, j *job.Job, intent job.Intent) (job.Decision, error)
	// Halted reports whether the owner has stopped all spending.
	Halted(tx *ledger.Tx) (bool, error)
}

// Market is the part of sdk.Client that a buyer uses.
type Market interface {
	PubKey() string
	Find(ctx context.Context, query sdk.Query) ([]sdk.Candidate, error)
	Lookup(ctx context.Context, address protocol.Address) (sdk.Candidate, error)
	Resolve(ctx context.Context, provider string) (protocol.Endpoint, error)
	Forget(provider string)
	Publish(ctx context.Context, event *nostr.Event) (sdk.Delivery, error)
}

// Options configures a Buyer.
type Options struct {
	Ledger *ledger.Ledger
	Node   lightning.Payer
	// Network returns the node's network, or why the node cannot pay now.
	Network   func() (string, error)
	Gate      Gate
	Market    Market
	SecretKey string
	// Providers connects to an endpoint that a provider named.
	Providers func(protocol.Endpoint) http.RoundTripper
	// Web connects to the URLs that the owner allowed.
	Web    http.RoundTripper
	Rules  Rules
	Logger *slog.Logger
}

// Buyer finds, buys and reviews.
type Buyer struct {
	options Options
	ledger  *ledger.Ledger
	node    lightning.Payer
	market  Market
	rules   Rules
	driver  *driver.Driver
}

// Start returns a buyer that has taken up the purchases an earlier run left open.
func Start(ctx context.Context, options Options) (*Buyer, error) {
	b := &Buyer{options: options, ledger: options.Ledger, node: options.Node, market: options.Market, rules: options.Rules}
	b.driver = driver.New(b.ledger, map[job.State]driver.Step{
		job.Delayed:    b.awaitOwner,
		job.Asking:     b.awaitOwner,
		job.Cleared:    b.order,
		job.Paying:     b.resumePayment,
		job.Collecting: b.collect,
	}, options.Logger)
	open, err := ledger.Read(ctx, b.ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.OpenJobs(job.Outgoing) })
	if err != nil {
		return nil, fmt.Errorf("find the open purchases: %w", err)
	}
	for _, j := range open {
		b.driver.Drive(j)
	}
	b.driver.Go(b.watchLost)
	return b, nil
}

// Close stops at once. Payments in flight go on, and the next start finds out how they ended.
func (b *Buyer) Close() { b.driver.Close() }
