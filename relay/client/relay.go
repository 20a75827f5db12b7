package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/internal/netguard"
)

const (
	dialTimeout = 20 * time.Second
	// After freeRedials failures in a row, calls fail at once for redialPause.
	freeRedials = 3
	redialPause = time.Second
	// maxQueries keeps under the subscription limit of most relays, commonly 20.
	maxQueries = 16
)

// DefaultTimeout is how long a pool waits for a relay unless told otherwise.
const DefaultTimeout = 3 * time.Second

// Options configures a Relay or a Pool.
type Options struct {
	// Dialer guards the connection. Set AllowPrivate for a relay that the owner chose.
	Dialer netguard.Dialer
	// Sign signs answers to NIP-42 challenges. Without it the client stays anonymous.
	Sign func(*nostr.Event) error
	// Timeout bounds one pooled query or one pooled publication.
	Timeout time.Duration
	// PingInterval is how often the connection is probed. The default is 30 s.
	PingInterval time.Duration
	Logger       *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.PingInterval = cmp.Or(o.PingInterval, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// Relay is a connection to one relay, opened on first use and reopened when
// lost. It is safe for concurrent use.
type Relay struct {
	url      string
	options  Options
	http     *http.Client
	verifier *verifier
	queries  chan struct{}
	ctx      context.Context
	stop     context.CancelCauseFunc

	mu        sync.Mutex
	conn      *conn
	dialing   chan struct{} // closed when the dial in progress ends; nil without one
	connected chan struct{} // closed and replaced at each new connection
	dialErr   error
	failures  int
	failedAt  time.Time
	lagging   bool

	latestInfo, earlierInfo *description
}

// New returns a client for the relay at address. It does not connect yet.
func New(address string, options Options) (*Relay, error) {
	return newRelay(address, options.withDefaults(), newVerifier())
}

func newRelay(address string, options Options, verifier *verifier) (*Relay, error) {
	url, err := NormalizeURL(address)
	if err != nil {
		return nil, err
	}
	r := &Relay{
		url:       url,
		options:   options,
		http:      options.Dialer.HTTPClient(),
		verifier:  verifier,
		queries:   make(chan struct{}, maxQueries),
		connected: make(chan struct{}),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	return r, nil
}

// URL returns the relay's normalized address.
func (r *Relay) URL() string { return r.url }

// Close drops the connection and ends every call in progress.
func (r *Relay) Close() {
	r.stop(ErrClosed)
	r.http.CloseIdleConnections()
}

// Status is what is known of a relay without asking it.
type Status struct {
	Connected bool
	// Lagging means that it missed its last deadline, so pools do not wait for it.
	Lagging bool
	// Err says why it is not connected, if a connection was tried.
	Err error
}

// Status reports the state of the connection.
func (r *Relay) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := Status{Connected: r.conn.alive(), Lagging: r.lagging, Err: r.dialErr}
	if status.Err == nil && r.conn != nil {
		status.Err = context.Cause(r.conn.ctx)
	}
	return status
}

// Connect opens the connection now, so that the first call need not.
func (r *Relay) Connect(ctx context.Context) error {
	_, err := r.connection(ctx)
	return err
}

func (r *Relay) connection(ctx context.Context) (*conn, error) {
	if r.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if dialing := r.dialIfNeeded(); dialing != nil {
		select {
		case <-dialing:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.conn, r.dialErr
}

func (r *Relay) dialIfNeeded() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	resting := r.failures >= freeRedials && time.Since(r.failedAt) < redialPause
	if r.dialing == nil && !r.conn.alive() && !resting {
		r.dialing = make(chan struct{})
		go r.dial()
	}
	return r.dialing
}

// dial belongs to no caller, so a relay too slow to connect within one call's
// deadline is still there for the next.
func (r *Relay) dial() {
	ctx, cancel := context.WithTimeout(r.ctx, dialTimeout)
	defer cancel()
	ws, _, err := websocket.Dial(ctx, r.url, &websocket.DialOptions{HTTPClient: r.http}) //nolint:bodyclose // Dial closes it.

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.dialErr, r.failedAt = fmt.Errorf("connect: %w", err), time.Now()
		r.failures++
	} else {
		if r.conn != nil || r.dialErr != nil {
			r.latestInfo, r.earlierInfo = nil, nil // it may have restarted with other settings
		}
		r.conn, r.dialErr, r.failures = r.newConn(ws), nil, 0
		close(r.connected)
		r.connected = make(chan struct{})
	}
	close(r.dialing)
	r.dialing = nil
}

func (r *Relay) neverConnected() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.conn == nil
}

func (r *Relay) nextConnection() bell.Bell {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.connected
}

// do runs ask on the connection, signing in if need be. A connection kept from
// earlier may have died unnoticed, so its loss earns one try on a new one.
func (r *Relay) do(ctx context.Context, ask func(*conn) error) error {
	for retry := r.Status().Connected; ; retry = false {
		c, err := r.connection(ctx)
		if err != nil {
			return err
		}
		err = r.withAuth(ctx, c, func() error { return ask(c) })
		if err == nil || c.alive() || !retry {
			return err
		}
	}
}

// bind returns a context that also ends when the client is closed.
func (r *Relay) bind(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unbind := context.AfterFunc(r.ctx, func() { cancel(ErrClosed) })
	return ctx, func(cause error) { unbind(); cancel(cause) }
}
