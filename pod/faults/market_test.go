//go:build faults

package faults

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// The seller's services.
const (
	works     = "works"
	fails     = "fails"
	hangs     = "hangs"
	absent    = "absent"  // its agent is down
	shunned   = "shunned" // the owner may come to deny its hashtag
	risky     = "risky"   // the gate delays it
	dear      = "dear"    // the gate asks the owner
	forbidden = "forbidden"
)

// hangFor leaves a busy machine time to start the agent.
const hangFor = 10 * time.Second

// market is one seller, and on one node a buyer for each flow.
type market struct {
	*livemarket.Market
	seller                                *livemarket.Pod
	buyers                                []*livemarket.Pod
	toSeller, toBuyersNode, toSellersNode *link
	buyersNode, sellersNode               *lnd.Node
	opening                               balances
	stage                                 stage
	agentURL                              string

	mu   sync.Mutex
	runs map[string]int // of the agent, by job
}

func startMarket(t *testing.T) *market {
	m := &market{Market: livetest.Start(t, livemarket.Options{}), runs: map[string]int{}}
	stage, agent := httptest.NewServer(&m.stage), httptest.NewServer(http.HandlerFunc(m.work))
	t.Cleanup(func() { m.kill(job.Incoming); m.kill(job.Outgoing); stage.Close(); agent.Close() })
	m.agentURL = agent.URL
	m.buyersNode, m.toBuyersNode = m.dial(t, "buyer")
	m.sellersNode, m.toSellersNode = m.dial(t, "seller")
	m.opening = m.balances(t)

	m.seller = livetest.NewPod(t, m.Market, "seller", m.services(t)...)
	m.toSeller, m.seller.NodeAddress = newLink(t, m.seller.Config.Selling.Listen), m.toSellersNode.address
	m.seller.Config.Selling.PublicURL, m.seller.Config.Selling.BuyerPreimage = "https://"+m.toSeller.address, true
	for name, holdsPreimage := range map[string]bool{"buyer": false, "holder": true} {
		buyer := livetest.NewPod(t, m.Market, name)
		buyer.Node, buyer.NodeAddress = m.Lightning.Node("buyer"), m.toBuyersNode.address
		buying := &buyer.Config.Buying
		buying.HoldPreimage, buying.AllowedURLs, buying.MaxPending.Msat = holdsPreimage, []string{agent.URL}, protocol.Bitcoin
		m.buyers = append(m.buyers, buyer)
	}

	require.NoError(t, m.StartRelays(t.Context()))
	self, err := os.Executable()
	require.NoError(t, err)
	for _, p := range m.pods() {
		p.Run = []string{self, asPod, p.Dir(), stage.URL}
		require.NoError(t, p.Register(t.Context()))
		require.NoError(t, p.Start(t.Context()))
	}
	for _, buyer := range m.buyers {
		m.tuneGate(t, buyer)
	}
	return m
}

func (m *market) dial(t *testing.T, name string) (*lnd.Node, *link) {
	return dialNode(t, m.Lightning.Node(name)), newLink(t, m.Lightning.Node(name).GRPCAddress)
}

func dialNode(t *testing.T, running *regtest.Node) *lnd.Node {
	node, err := lnd.Dial(running.Credentials)
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func (m *market) services(t *testing.T) (services []config.Service) {
	for id, sats := range map[string]protocol.Msat{works: 10, fails: 11, hangs: 12, absent: 13, shunned: 14, risky: 880, dear: 950, forbidden: 2000} {
		service := config.Service{ID: id, Tags: []string{id}, Price: protocol.Amount{Msat: sats*protocol.Sat + 1}, URL: m.agentURL, MaxJobs: 1000}
		switch service.Timeout.Duration = time.Hour; id {
		case hangs:
			service.Timeout.Duration = hangFor
		case absent:
			nobody, err := m.Group.Address()
			require.NoError(t, err)
			service.URL = "http://" + nobody
		}
		services = append(services, service)
	}
	return services
}

// tuneGate makes the price alone decide a purchase's verdict.
func (m *market) tuneGate(t *testing.T, buyer *livemarket.Pod) {
	require.NoError(t, buyer.ChangeRules(t.Context(), func(r *rules.Rules) {
		r.PerJob.Msat, r.PerDay.Msat, r.AskAbove = 1000*protocol.Sat, protocol.Bitcoin, &protocol.Amount{Msat: 900 * protocol.Sat}
	}))
	require.NoError(t, buyer.Owner.Do(t.Context(), http.MethodPut, "/v1/tier", map[string]int{"level": 2}, nil))
	// After a bad review, the provider's share of the risk stays at its highest.
	bought, err := buyer.Agent.Buy(t.Context(), client.Order{Address: m.seller.Address(works), WaitSeconds: new(300)})
	require.NoError(t, err)
	_, err = buyer.Agent.Review(t.Context(), bought.ID, client.Rating{Rating: 0})
	require.NoError(t, err, bought.Reason)
}

// work is the agent of every service, and the free URL.
func (m *market) work(w http.ResponseWriter, r *http.Request) {
	input, _ := io.ReadAll(r.Body)
	id := r.Header.Get("Souk-Job")
	m.mu.Lock()
	m.runs[id]++
	m.mu.Unlock()
	m.stage.pass(place{id, agentAtWork.side, agentAtWork.event})
	switch r.Header.Get("Souk-Service") {
	case fails:
		w.WriteHeader(http.StatusInternalServerError)
	case hangs:
		<-r.Context().Done()
	default:
		_, _ = w.Write(bytes.ToUpper(input))
	}
}

func (m *market) pods() []*livemarket.Pod { return slices.Concat(m.side(job.Incoming), m.buyers) }

func (m *market) side(side job.Direction) []*livemarket.Pod {
	if side == job.Incoming {
		return []*livemarket.Pod{m.seller}
	}
	return m.buyers
}

func (m *market) podOf(tr *trial, side job.Direction) *livemarket.Pod {
	if side == job.Incoming {
		return m.seller
	}
	return tr.buyer
}

func (m *market) kill(side job.Direction) {
	for _, p := range m.side(side) {
		p.Kill()
	}
}

func (m *market) restart(t *testing.T, side job.Direction) {
	for _, p := range m.side(side) {
		require.NoError(t, p.Restart(t.Context()))
	}
}

func (m *market) awaitReady(t *testing.T) {
	for _, p := range m.pods() {
		await(t, p.Name+" to be ready", func() bool {
			_, err := bench.Get(t.Context(), p.URL+"/readyz")
			return err == nil
		})
	}
}

// patience is far above any wait that a correct pod needs.
const patience = 4 * time.Minute

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}
