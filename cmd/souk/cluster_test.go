//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/server"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/internal/natsnet"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/cluster"
	"github.com/souk-market/souk/relay/relaytest"
)

const clusterPatience = 3 * time.Minute

// trio is three nodes and three NATS servers, with a link that can be cut between any two that talk.
type trio struct {
	t     *testing.T
	nats  *natsnet.Network
	nodes []*served
	links []natsnet.Links // of each node
	trade *trade
}

func newTrio(t *testing.T) *trio {
	group, err := child.NewGroup("", "souk-nats")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	c := &trio{t: t, trade: newTrade(t)}
	c.nats, err = natsnet.Start(t.Context(), group, natsnet.Options{Servers: 3, Cuttable: true})
	require.NoError(t, err)
	t.Cleanup(c.nats.Close)
	settings := filepath.Join(group.Dir, "souk.toml")
	require.NoError(t, os.WriteFile(settings, []byte("limits.listings_per_key = 4\n"), 0o600))
	for i := range 3 {
		links, err := c.nats.ClientLinks()
		require.NoError(t, err)
		node := newServed(t)
		node.flags = append(c.nats.Flags(links...), "--config", settings, "--url", sharedURL,
			"--network", "simnet", "--anchor", c.trade.anchor.Public, "--admin", c.trade.anchor.Public)
		c.nodes, c.links = append(c.nodes, node), append(c.links, links)
		t.Cleanup(func() {
			if log, _ := os.ReadFile(filepath.Join(node.group.Dir, "souk.log")); t.Failed() {
				t.Logf("log of node %d:\n%s", i+1, log)
			}
		})
	}
	return c
}

func (c *trio) eventually(check func(*assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, check, clusterPatience, 250*time.Millisecond)
}

func (c *trio) get(collect *assert.CollectT, address, path string) []byte {
	body, err := bench.Get(c.t.Context(), "http://"+address+path)
	require.NoError(collect, err)
	return body
}

func (c *trio) awaitMetric(node *served, name string, want int) {
	c.t.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` .*$`)
	c.eventually(func(collect *assert.CollectT) {
		assert.Equal(collect, fmt.Sprint(name, " ", want), string(line.Find(c.get(collect, node.admin, "/metrics"))))
	})
}

// awaitWrites returns once each of the nodes, or all if none is named, has acknowledged further events.
func (c *trio) awaitWrites(nodes ...int) {
	c.t.Helper()
	if len(nodes) == 0 {
		nodes = []int{0, 1, 2}
	}
	before := c.trade.counts()
	c.eventually(func(collect *assert.CollectT) {
		for _, i := range nodes {
			assert.Greater(collect, c.trade.counts()[i], before[i]+40, "node %d", i+1)
		}
	})
}

func (c *trio) awaitWhole() {
	c.t.Helper()
	c.awaitWrites()
	c.awaitMetric(c.nodes[0], "souk_cluster_current_replicas", 3)
}

// requireReadOnly waits until a node refuses writes outright, and checks that it still serves.
func (c *trio) requireReadOnly(node *served) {
	c.t.Helper()
	c.awaitMetric(node, "souk_cluster_writable", 0)
	client := relaytest.Dial(c.t, node.url)
	defer client.Socket.CloseNow() //nolint:errcheck // nothing is left to send
	for reason := ""; reason != string(cluster.ErrUnavailable); {
		_, reason = client.Offer(protocoltest.NewKey().Sign(&nostr.Event{Kind: protocol.KindProfile, CreatedAt: nostr.Now()}))
		require.Contains(c.t, []string{string(cluster.ErrUnavailable), string(cluster.ErrUnconfirmed)}, reason)
	}
	require.NotEmpty(c.t, client.Query(nostr.Filter{Limit: 5}))
	for _, path := range []string{"/readyz", "/v1/providers"} {
		status, body := fetch(c.t, http.MethodGet, "http://"+node.address+path)
		require.Equal(c.t, http.StatusOK, status, body)
	}
}

// requireIdentical waits until all nodes rank and export the same, with assertions that an audit bears out.
func (c *trio) requireIdentical() (export string) {
	c.t.Helper()
	c.eventually(func(collect *assert.CollectT) {
		var first indexer.Page
		for i, node := range c.nodes {
			var page indexer.Page
			require.NoError(collect, json.Unmarshal(c.get(collect, node.address, "/v1/providers?limit=100"), &page))
			require.NotEmpty(collect, page.Results)
			require.Positive(collect, page.Results[0].VerifiedReviews)
			if i == 0 {
				first, export = page, node.souk("", "export")
			}
			require.Equal(collect, first.Results, page.Results)
			require.True(collect, export == node.souk("", "export"), "the export of node %d differs", i+1)
		}
		require.Contains(collect, export, fmt.Sprintf(`"kind":%d`, protocol.KindAssertion))
		output, err := exec.Command("souk", "audit", c.nodes[2].url).CombinedOutput()
		require.NoError(collect, err, string(output))
	})
	return export
}

func TestClusterLosesNothingThroughKillsAndPartitions(t *testing.T) {
	c := newTrio(t)
	key := nostr.GeneratePrivateKey()
	for _, node := range c.nodes {
		require.NoError(t, os.MkdirAll(node.data, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(node.data, server.KeyFile), []byte(key), 0o600))
		node.launch()
	}
	stop := c.trade.start(c.nodes)
	defer stop()
	c.awaitWhole()
	began := time.Now()
	step := func(what string, i int) { t.Logf("%3.0f s: %s %d", time.Since(began).Seconds(), what, i+1) }

	for i, node := range c.nodes {
		others := []int{(i + 1) % 3, (i + 2) % 3}
		step("kill node", i)
		node.Kill()
		c.awaitWrites(others...)
		node.start()
		c.awaitWhole()

		step("cut off node", i)
		c.links[i].Cut()
		c.awaitWrites(others...)
		c.requireReadOnly(node)
		c.links[i].Mend()
		c.awaitWhole()

		step("kill NATS server", i)
		nats := c.nats.Servers[i]
		nats.Kill()
		c.awaitWrites()
		require.NoError(t, nats.Start(t.Context()))
		c.awaitWhole()

		step("cut off NATS server", i) // its clients still reach it
		nats.Routes.Cut()
		c.awaitMetric(node, "souk_cluster_current_replicas", 2)
		c.awaitWrites()
		nats.Routes.Mend()
		c.awaitWhole()
	}

	step("lose the quorum, leaving NATS server", 2)
	c.nats.Servers[0].Kill()
	c.nats.Servers[1].Kill()
	for _, node := range c.nodes {
		c.requireReadOnly(node)
	}
	step("kill everything, ending with node", 2)
	c.nats.Servers[2].Kill()
	for _, node := range c.nodes {
		node.Kill()
	}
	for i, node := range c.nodes {
		node.launch()
		require.NoError(t, c.nats.Servers[i].Start(t.Context()))
	}
	c.awaitWhole()

	stop()
	c.trade.requireKept(c.requireIdentical())
}

// The steps of docs/cluster.md, into a cluster and out of it.
func TestClusterTakesOverASingleNodesData(t *testing.T) {
	c := newTrio(t)
	founder := c.nodes[0]
	clustered := founder.flags
	founder.flags = []string{"--url", sharedURL, "--network", "simnet", "--admin", c.trade.anchor.Public}
	founder.start()
	stop := c.trade.start(c.nodes)
	defer stop()
	c.awaitWrites(0)

	founder.Signal(syscall.SIGTERM)
	require.NoError(t, founder.Wait())
	founder.flags = clustered
	founder.start()
	c.awaitWrites(0)
	backup := founder.souk("", "backup")
	c.awaitWrites(0)
	for _, node := range c.nodes[1:] {
		node.souk(backup, "restore")
		node.start()
	}
	c.awaitWhole()
	stop()
	imported := protocoltest.NewKey().Sign(&nostr.Event{Kind: protocol.KindProfile, CreatedAt: nostr.Now()})
	require.Contains(t, c.nodes[1].souk(imported.String(), "import"), "1 stored")
	export := c.requireIdentical()
	require.Contains(t, export, imported.ID)
	c.trade.requireKept(export)

	leaver := c.nodes[2]
	leaver.Signal(syscall.SIGTERM)
	require.NoError(t, leaver.Wait())
	offline := exec.Command("souk", "import", "--data", leaver.data)
	offline.Stdin = strings.NewReader(imported.String())
	output, err := offline.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "belongs to a cluster")
	leaver.flags = nil
	leaver.launch()
	require.ErrorContains(t, leaver.Wait(), "souk leave-cluster")
	leaver.souk("", "leave-cluster")
	require.Equal(t, export, leaver.souk("", "export"))
	leaver.start()
}
