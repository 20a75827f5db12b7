// Package relay is Souk's Nostr relay: NIP-01, 09, 11, 40, 42, 45, 59, 70, 77 and 86.
//
// A connection's messages take effect in the order sent. "OK true" means synced to
// disk. A subscription gets each matching event once, stored or live. A gift wrap
// goes only to its authenticated recipient, by every route. Nobody waits for a slow reader.
package relay

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fiatjaf/khatru"
	"github.com/nbd-wtf/go-nostr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/souk-market/souk/relay/store"
)

// Policy may refuse an event whose signature is right. khatru's policies on events have this form.
type Policy = func(ctx context.Context, event *nostr.Event) (reject bool, reason string)

// Cluster joins a relay to others that serve the same events. Package cluster provides one.
type Cluster interface {
	store.Log
	// Broadcast passes an ephemeral event to the other relays' Announce.
	Broadcast(event []byte)
	// Claim reports whether the token is new to all the relays.
	Claim(ctx context.Context, token string) (isNew bool, err error)
}

// Options wire a Relay into a program. Only Dir and Config are needed.
type Options struct {
	// Dir is the data directory. The relay keeps its store in a folder there.
	Dir    string
	Config Config

	// Follower hears of every event that comes or goes, once Follow is called.
	Follower store.Follower
	// Search answers NIP-50 filters with event ids, best first. The relay takes them until enough match the rest of the filter.
	Search func(context.Context, nostr.Filter) (iter.Seq[[32]byte], error)
	// Self is the relay's own key in hex, and the only one that may publish rank assertions.
	Self string
	// NIPs are announced beside the relay's own.
	NIPs []int
	// Info holds further top-level fields for NIP-11.
	Info map[string]any
	// Handler serves every request that is not for the relay.
	Handler  http.Handler
	Policies []Policy
	Cluster  Cluster

	Version string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Now     func() time.Time
	// FreeDisk, if set, measures the store's free space in place of the file system.
	FreeDisk func(dir string) uint64
}

// Relay serves Nostr over HTTP and websockets. Its methods are safe for concurrent use.
type Relay struct {
	opts     Options
	limits   Limits
	store    *store.Store
	pipeline *khatru.Relay
	hub      *hub
	gate     *gate
	metrics  *metrics
	replays  replays
	backlogs backlogs
	// filterValues counts those of all subscriptions.
	filterValues atomic.Int64
	// syncing counts the events held by all negentropy sessions.
	syncing atomic.Int64

	closing     context.Context
	beginClose  context.CancelFunc
	connections sync.WaitGroup
}

// StoreDir is where a relay keeps its store within the data directory.
func StoreDir(dir string) string { return filepath.Join(dir, "events") }

// Open opens the store and returns a relay ready to serve.
func Open(opts Options) (*Relay, error) {
	if err := opts.Config.Validate(); err != nil {
		return nil, err
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Handler == nil {
		opts.Handler = http.HandlerFunc(serveGreeting)
	}
	config := opts.Config
	r := &Relay{opts: opts, limits: config.Limits, hub: newHub(), gate: newGate(config), pipeline: newPipeline(opts.Policies)}
	var err error
	r.store, err = store.Open(StoreDir(opts.Dir), store.Options{
		Follower:         opts.Follower,
		Announce:         r.hub.announce,
		Log:              opts.Cluster,
		GiftWrapLifetime: config.Storage.GiftWrapLifetime.Duration,
		MaxAddresses:     config.Limits.ListingsPerKey,
		Unlimited:        opts.Self,
		CacheBytes:       int(config.Storage.Cache),
		MinFreeDisk:      uint64(config.Storage.MinFreeDisk),
		FreeDisk:         opts.FreeDisk,
		Now:              opts.Now,
		Logger:           opts.Logger,
	})
	if err != nil {
		return nil, err
	}
	r.metrics = newMetrics(r)
	r.backlogs = backlogs{each: int(r.limits.Backlog), limit: int64(r.limits.TotalBacklog), onSlow: r.metrics.slowReaders.Inc}
	r.closing, r.beginClose = context.WithCancel(context.Background())
	return r, nil
}

// Close answers the events already received, says goodbye to every client and closes the store.
// Stop whatever calls the relay in process first.
func (r *Relay) Close() error {
	r.gate.close()
	r.beginClose()
	r.connections.Wait()
	return r.store.Close()
}

// Follow brings the follower up to date and returns; it then hears of each change. The relay serves meanwhile.
func (r *Relay) Follow(ctx context.Context) error { return r.store.Follow(ctx) }

// Store is the relay's store, for backups and tools. Events written straight to it bypass the relay's rules.
func (r *Relay) Store() *store.Store { return r.store }

// Announce gives subscribers an ephemeral event that another relay of the cluster has admitted.
func (r *Relay) Announce(event *nostr.Event) error {
	record, err := store.NewRecord(event, 0)
	if err == nil {
		r.hub.announce(ephemeral, record)
	}
	return err
}

// ServeHTTP serves websockets, NIP-11 and NIP-86, and passes everything else to Options.Handler.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch header := request.Header; {
	case strings.EqualFold(header.Get("Upgrade"), "websocket"):
		r.serveWebsocket(w, request)
	case request.Method == http.MethodPost && namesType(header.Values("Content-Type"), managementType):
		allowAnyOrigin(w)
		r.serveManagement(w, request)
	case request.Method == http.MethodOptions && r.isOwnPath(request.URL.Path):
		allowAnyOrigin(w)
		w.WriteHeader(http.StatusNoContent)
	case namesType(header.Values("Accept"), informationType):
		allowAnyOrigin(w)
		r.serveInformation(w)
	default:
		w.Header().Add("Vary", "Accept")
		r.opts.Handler.ServeHTTP(w, request)
	}
}

// Events yields the stored events that match, newest first, all of them unless the filter has a limit.
// It never yields a gift wrap.
func (r *Relay) Events(ctx context.Context, filter nostr.Filter) iter.Seq2[*nostr.Event, error] {
	return r.store.Events(ctx, filter, store.Access{})
}

// EventsByID returns the stored events in the order asked for, leaving out gift wraps and those it lacks.
func (r *Relay) EventsByID(ctx context.Context, ids [][32]byte) ([]*nostr.Event, error) {
	view := r.store.CopyingView()
	defer view.Close()
	events := make([]*nostr.Event, 0, len(ids))
	for _, id := range ids {
		record, err := view.Get(id, store.Access{})
		if err != nil {
			return nil, err
		}
		if record != nil {
			event, err := record.Event()
			if err != nil {
				return nil, err
			}
			events = append(events, event)
		}
	}
	return events, ctx.Err()
}

// Digest returns what the follower made of a stored event, or nil.
func (r *Relay) Digest(id [32]byte) ([]byte, error) { return r.store.Digest(id) }

// Refs is Events for callers that need only ids and times.
func (r *Relay) Refs(ctx context.Context, filter nostr.Filter) iter.Seq2[store.Ref, error] {
	return func(yield func(store.Ref, error) bool) {
		view := r.store.View()
		defer view.Close()
		if err := view.Refs(ctx, store.Compile(filter), store.Access{}, func(ref store.Ref) bool { return yield(ref, nil) }); err != nil {
			yield(store.Ref{}, err)
		}
	}
}

func (r *Relay) now() nostr.Timestamp { return nostr.Timestamp(r.opts.Now().Unix()) }
