package trade

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/agent"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/pod/seller"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

const (
	network   = "regtest"
	publicURL = "https://shop.test"
	price     = 30 * protocol.Sat
	funds     = 10 * protocol.Bitcoin
)

var (
	quiet  = slog.New(slog.DiscardHandler)
	errCut = errors.New("connection cut")
)

// world is one shop, and the network that its customers reach it by.
type world struct {
	*testing.T
	lightning *lightningtest.Network
	shop      *shop
}

func inWorld(t *testing.T, test func(*world), configure ...func(*shop)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, lightning: lightningtest.NewNetwork()}
		w.shop = &shop{party: w.newParty(), runs: map[string]int{}, buyerPreimage: true}
		w.shop.listing = protocol.Listing{Service: "work", Tags: []string{"text"}, Price: price}
		w.shop.boot = w.shop.bootSeller
		for _, change := range configure {
			change(w.shop)
		}
		w.shop.start()
		test(w)
	})
}

// party is a pod that can crash.
type party struct {
	t    *testing.T
	key  protocoltest.Key
	node *lightningtest.Node
	path string
	// boot starts the buyer or seller on an open ledger.
	boot func(*ledger.Ledger) (stop func())
	// beforeCommit may veto a write, and afterMove sees each move.
	beforeCommit atomic.Pointer[func([]ledger.Record) error]
	afterMove    func(job.Job)
	// staging makes a staged write wait for the next commit, as a real pod's does.
	staging bool

	book atomic.Pointer[ledger.Ledger]
	stop func()
}

func (w *world) newParty() *party {
	p := &party{t: w.T, key: protocoltest.NewKey(), node: w.lightning.NewNode(funds), path: filepath.Join(w.TempDir(), "ledger.db")}
	w.Cleanup(p.crash)
	return p
}

func (p *party) start() {
	book, err := ledger.Open(p.path, ledger.Options{NoSync: true, KeepStaging: p.staging, Committing: func(records []ledger.Record) error {
		if veto := p.beforeCommit.Load(); veto != nil {
			return (*veto)(records)
		}
		return nil
	}})
	require.NoError(p.t, err)
	if p.afterMove != nil {
		book.OnMove(p.afterMove)
	}
	p.book.Store(book)
	p.stop = p.boot(book)
}

func (p *party) crash() {
	p.book.Load().Close()
	p.stop()
}

// loseStagedWrites undoes what has not been committed, as a kill does.
func (p *party) loseStagedWrites() {
	require.Error(p.t, p.book.Load().Update(context.Background(), func(tx *ledger.Tx) error { return tx.Exec("ROLLBACK") }))
}

func (p *party) restart() {
	p.crash()
	p.start()
}

func (p *party) job(id string) job.Job {
	j, err := p.book.Load().Job(p.t.Context(), id)
	require.NoError(p.t, err)
	return j
}

func (p *party) jobs() (jobs []job.Job) {
	for j, err := range p.book.Load().All(p.t.Context(), ledger.Filter{}) {
		require.NoError(p.t, err)
		jobs = append(jobs, j)
	}
	return jobs
}

func (p *party) reserved() protocol.Msat {
	reserved, err := ledger.Read(p.t.Context(), p.book.Load(), (*ledger.Tx).Reserved)
	require.NoError(p.t, err)
	return reserved
}

// requireBooksRight checks the ledger against its chain, the node's records and the node's balance.
func (p *party) requireBooksRight() {
	p.t.Helper()
	audit, err := p.book.Load().Verify(p.t.Context(), p.node, nil)
	require.NoError(p.t, err)
	require.Empty(p.t, audit.Problems)
	require.Zero(p.t, audit.Open)
	require.Zero(p.t, p.reserved())
	balance := funds
	for _, j := range p.jobs() {
		if j.State.Status() == job.StatusSettled && j.Direction == job.Incoming {
			balance += j.Amount
		} else if j.State.Status() == job.StatusSettled {
			balance -= j.Amount + j.Fee
		}
	}
	require.Equal(p.t, balance, p.node.Balance())
}

// shop sells one service, whose agent does what its input says: "fail", "hang", "slow" or nothing special.
type shop struct {
	*party
	listing       protocol.Listing
	terms         seller.Terms
	buyerPreimage bool
	allows        func(string) bool
	agentDown     atomic.Bool
	seller        atomic.Pointer[seller.Seller]

	mu   sync.Mutex
	runs map[string]int
}

const slowWork = 10 * time.Second

func (s *shop) bootSeller(book *ledger.Ledger) func() {
	service, err := seller.NewService(s.listing, s, s.terms)
	require.NoError(s.t, err)
	started, err := seller.Start(s.t.Context(), seller.Options{
		Ledger: book, Node: s.node, Network: func() (string, error) { return network, nil }, Logger: quiet,
		SecretKey: s.key.Secret, PubKey: s.key.Public, PublicURL: publicURL, BuyerPreimage: s.buyerPreimage,
		Allows: func(key string) bool { return s.allows == nil || s.allows(key) }, Services: []*seller.Service{service},
	})
	require.NoError(s.t, err)
	s.seller.Store(started)
	return func() {
		s.seller.Store(nil)
		started.Close()
	}
}

func (s *shop) Check(context.Context) error {
	if s.agentDown.Load() {
		return errors.New("down")
	}
	return nil
}

func (s *shop) Run(ctx context.Context, work agent.Job) (agent.Result, error) {
	s.mu.Lock()
	s.runs[work.ID]++
	s.mu.Unlock()
	var takes time.Duration
	switch order, _, _ := strings.Cut(string(work.Input), " "); order {
	case "fail":
		return agent.Result{}, errors.New("failed")
	case "hang":
		takes = 1000 * time.Hour
	case "slow":
		takes = slowWork
	case "long":
		takes = time.Hour
	}
	select {
	case <-time.After(takes):
		return agent.Result{ContentType: "text/plain", Output: bytes.ToUpper(work.Input)}, nil
	case <-ctx.Done():
		return agent.Result{}, ctx.Err()
	}
}

func (s *shop) totalRuns() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, runs := range s.runs {
		total += runs
	}
	return total
}

func (s *shop) address() protocol.Address {
	return protocol.Address{Provider: s.key.Public, Service: s.listing.Service}
}

// RoundTrip is the network: it fails if the seller is down, or goes down meanwhile.
func (s *shop) RoundTrip(request *http.Request) (*http.Response, error) {
	serving := s.seller.Load()
	if serving == nil {
		return nil, errCut
	}
	recorder := httptest.NewRecorder()
	serving.ServeHTTP(recorder, request.Clone(request.Context()))
	if _, err := s.book.Load().Job(context.Background(), ""); errors.Is(err, ledger.ErrClosed) || s.seller.Load() != serving {
		return nil, errCut
	}
	return recorder.Result(), request.Context().Err()
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// customer is a buyer with the real gate, on a market that has only the shop.
type customer struct {
	*party
	shop      *shop
	rules     buyer.Rules
	transport http.RoundTripper
	gate      *policy.Gate
	buyer     atomic.Pointer[buyer.Buyer]
	published []*nostr.Event
}

func holdingPreimage(c *customer) { c.rules.HoldPreimage = true }

func (w *world) customer(configure ...func(*customer)) *customer {
	c := &customer{party: w.newParty(), shop: w.shop, rules: buyer.DefaultRules(), transport: w.shop}
	c.boot = c.bootBuyer
	for _, change := range configure {
		change(c)
	}
	c.start()
	c.limit(protocol.Bitcoin, 10*protocol.Bitcoin)
	return c
}

func (c *customer) bootBuyer(book *ledger.Ledger) func() {
	var err error
	c.gate, err = policy.Open(c.t.Context(), book, policy.Options{Logger: quiet, Uptime: func() (string, time.Duration) {
		return "boot", time.Since(time.Unix(0, 0))
	}})
	require.NoError(c.t, err)
	started, err := buyer.Start(c.t.Context(), buyer.Options{
		Ledger: book, Node: c.node, Network: func() (string, error) { return network, nil }, Logger: quiet,
		Gate: c.gate, Market: c, SecretKey: c.key.Secret, Rules: c.rules, Web: c.transport,
		Providers: func(protocol.Endpoint) http.RoundTripper { return c.transport },
	})
	require.NoError(c.t, err)
	c.buyer.Store(started)
	return started.Close
}

func (c *customer) limit(perJob, perDay protocol.Msat) {
	require.NoError(c.t, c.gate.Change(c.t.Context(), func(r *rules.Rules) { r.PerJob.Msat, r.PerDay.Msat = perJob, perDay }))
}

func (c *customer) PubKey() string { return c.key.Public }
func (c *customer) Forget(string)  {}

func (c *customer) Find(context.Context, sdk.Query) ([]sdk.Candidate, error) {
	offer := protocol.Offer{Listing: c.shop.listing, Provider: c.shop.key.Public}
	return []sdk.Candidate{{Offer: offer, Rank: 90, Anchored: true}}, nil
}

func (c *customer) Lookup(ctx context.Context, _ protocol.Address) (sdk.Candidate, error) {
	found, err := c.Find(ctx, sdk.Query{})
	return found[0], err
}

func (c *customer) Resolve(context.Context, string) (protocol.Endpoint, error) {
	return protocol.Endpoint{URL: publicURL}, nil
}

func (c *customer) Publish(_ context.Context, event *nostr.Event) (sdk.Delivery, error) {
	c.published = append(c.published, event)
	return nil, nil
}

func (c *customer) order(key, input string) buyer.Order {
	return buyer.Order{Origin: rules.ByAgent, Key: key, Target: c.shop.address().String(), Input: job.Payload{Body: []byte(input)}}
}

// begin starts a purchase, and returns once nothing more happens without time passing.
func (c *customer) begin(input string) (id string) {
	j, err := c.buyer.Load().Buy(c.t.Context(), c.order("", input))
	require.NoError(c.t, err)
	synctest.Wait()
	return j.ID
}

func (c *customer) finish(id string) job.Job {
	j, err := c.buyer.Load().Wait(c.t.Context(), id, 3*time.Hour)
	require.NoError(c.t, err)
	require.True(c.t, j.State.IsFinal(), "the job is still %s", j.State)
	synctest.Wait()
	return j
}

func (c *customer) buy(input string) job.Job { return c.finish(c.begin(input)) }

func (c *customer) result(j job.Job) string {
	c.t.Helper()
	require.Equal(c.t, job.Delivered, j.State, j.Reason)
	result, err := c.book.Load().Payload(c.t.Context(), &j, ledger.Result)
	require.NoError(c.t, err)
	return string(result.Body)
}

// answer is a seller's reply to a request made by hand.
type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) challenge(t *testing.T) l402.Challenge {
	t.Helper()
	require.Equal(t, http.StatusPaymentRequired, a.status, a.body)
	challenge, err := l402.ParseChallenge(a.header)
	require.NoError(t, err)
	return challenge
}

// post sends a request with headers given as name, value, name, value. "From" is the caller's address.
func (w *world) post(body string, headers ...string) answer {
	request := httptest.NewRequestWithContext(w.Context(), http.MethodPost, l402.JobURL(publicURL, "work"), strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	if from := request.Header.Get("From"); from != "" {
		request.RemoteAddr = from + ":1"
	}
	response, err := w.shop.RoundTrip(request)
	require.NoError(w, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (w *world) postSigned(by protocoltest.Key, key, body string) answer {
	covered := protocol.HTTPRequest{Method: http.MethodPost, URL: l402.JobURL(publicURL, "work"), Body: []byte(body)}
	signature, err := protocol.SignHTTPAuth(covered, by.Secret, time.Now())
	require.NoError(w, err)
	return w.post(body, "Authorization", signature, l402.HeaderIdempotencyKey, key)
}
