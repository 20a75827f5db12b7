// Package podtest runs whole pods in a test's process: on real relays and
// sockets, and on the in-memory Lightning network.
package podtest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/daemon"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/protocol"
)

const (
	// Passphrase is every pod's.
	Passphrase = "correct horse battery"
	// Balance is what every pod's node starts with.
	Balance = 1_000_000 * protocol.Sat
	// Price is what a Service costs.
	Price = 50 * protocol.Sat
)

func init() { keys.ScryptLogN = 2 }

// Market is some relays and a Lightning network. All of it stops when the test ends.
type Market struct {
	Relays    []*indexertest.Server
	Lightning *lightningtest.Network

	t     testing.TB
	ports *child.Group
}

// NewMarket starts relays whose indexers have no anchor.
func NewMarket(t testing.TB, relays int) *Market {
	ports, err := child.NewGroup("", "podtest")
	require.NoError(t, err)
	t.Cleanup(func() { ports.Close() })
	m := &Market{Lightning: lightningtest.NewNamedNetwork(indexertest.Network), t: t, ports: ports}
	for range relays {
		m.Relays = append(m.Relays, indexertest.Start(t, indexer.Config{}))
	}
	return m
}

// Address reserves a loopback address.
func (m *Market) Address() string {
	address, err := m.ports.Address()
	require.NoError(m.t, err)
	return address
}

// Service returns a service under the hashtag "text" whose agent is work, on a server of its own.
func (m *Market) Service(id string, work http.HandlerFunc) config.Service {
	agent := httptest.NewServer(work)
	m.t.Cleanup(agent.Close)
	return config.Service{ID: id, Tags: []string{"text"}, Price: protocol.Amount{Msat: Price}, URL: agent.URL}
}

// Upper is an agent that returns its input in capitals.
func Upper(w http.ResponseWriter, r *http.Request) {
	input, _ := io.ReadAll(r.Body)
	_, _ = w.Write(bytes.ToUpper(input))
}

// Broken is an agent that always fails.
func Broken(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "out of order", http.StatusInternalServerError)
}

// Selling is an option of Market.Pod.
func Selling(services ...config.Service) func(*pod.Options) {
	return func(options *pod.Options) { options.Config.Services = services }
}

// Pod is a running pod. The embedded one is replaced at each Restart.
type Pod struct {
	*pod.Pod
	// Options may be changed for the next Restart.
	Options   pod.Options
	Lightning *lightningtest.Node
	// URL is the API's, which Agent and Owner call.
	URL          string
	Agent, Owner *client.Client

	t      testing.TB
	server *http.Server
	log    lockedBuffer
}

// Pod registers and starts a pod with a new pod's limits, and returns once the relays have its listings.
func (m *Market) Pod(name string, configure ...func(*pod.Options)) *Pod {
	t := m.t
	t.Helper()
	p := &Pod{t: t, Lightning: m.Lightning.NewNode(Balance)}
	settings := config.Default()
	settings.Name, settings.Relays, settings.Peers.AllowPrivate = name, nil, true
	settings.APIListen, settings.Selling.Listen = m.Address(), m.Address()
	for _, relay := range m.Relays {
		settings.Relays = append(settings.Relays, relay.URL)
	}
	logger := slog.New(slog.NewTextHandler(&p.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p.Options = pod.Options{Dir: t.TempDir(), Config: settings, Node: p.Lightning, Logger: logger}
	for _, option := range configure {
		option(&p.Options)
	}
	var err error
	p.Options.Vault, err = setup.Create(p.Options.Dir, p.Options.Config, Passphrase)
	require.NoError(t, err)
	Eventually(t, "a relay to take the listings", func() bool {
		delivery, err := setup.Announce(t.Context(), p.Options.Dir, p.Options.Vault)
		require.NoError(t, err)
		return delivery.Accepted() > 0
	})
	p.URL = "http://" + p.Options.Config.APIListen
	p.Agent, p.Owner = client.New(p.URL, p.Options.Vault.AgentToken()), client.New(p.URL, Passphrase)
	t.Cleanup(func() {
		if p.Crash(); t.Failed() {
			t.Logf("log of %s:\n%s", name, p.Log())
		}
	})
	p.Restart()
	return p
}

// Crash stops the pod without letting anything finish.
func (p *Pod) Crash() {
	if p.server != nil {
		p.server.Close()
		p.Agent.Close()
		p.Owner.Close()
	}
	if p.Pod != nil {
		p.Close()
	}
}

// Restart crashes the pod if it runs, and starts it on the same folder and ports.
func (p *Pod) Restart() {
	p.t.Helper()
	p.Crash()
	var err error
	p.Pod, err = pod.Open(p.t.Context(), p.Options)
	require.NoError(p.t, err)
	require.NoError(p.t, p.Start(p.t.Context()))
	listener, err := net.Listen("tcp", p.Options.Config.APIListen)
	require.NoError(p.t, err)
	server := &http.Server{Handler: daemon.Handler(p.Pod, p.Options.Logger)}
	p.server = server
	go func() { _ = server.Serve(listener) }()
}

// Address is the listing of one of the pod's services.
func (p *Pod) Address(service string) string {
	return protocol.Address{Provider: p.Vault.PubKey(), Service: service}.String()
}

// RaiseLimits lets every purchase run at once.
func (p *Pod) RaiseLimits() {
	require.NoError(p.t, p.Gate.Change(p.t.Context(), func(r *rules.Rules) { r.PerJob.Msat, r.PerDay.Msat = protocol.Bitcoin, protocol.Bitcoin }))
}

// Buy buys as the agent, and returns the job once it has ended or the gate holds it back.
func (p *Pod) Buy(address, input string) client.Job {
	p.t.Helper()
	bought, err := p.Agent.Buy(p.t.Context(), client.Order{Address: address, Input: client.Text(input), WaitSeconds: new(120)})
	require.NoError(p.t, err)
	return bought
}

// Await returns one of the pod's jobs once it is in a state.
func (p *Pod) Await(id string, state job.State) (j job.Job) {
	p.t.Helper()
	Eventually(p.t, "job "+id+" to be "+string(state), func() bool {
		j, _ = p.Ledger.Job(context.Background(), id)
		require.False(p.t, j.State != state && j.State.IsFinal(), "the job is %s, not %s: %s", j.State, state, j.Reason)
		return j.State == state
	})
	return j
}

// Log is all that the pod has logged, at every level.
func (p *Pod) Log() string {
	p.log.mu.Lock()
	defer p.log.mu.Unlock()
	return p.log.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

// Eventually waits for a condition, which runs on the test's goroutine and so may fail the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}
