// Package regtest runs a private Lightning network of real btcd and lnd
// processes on loopback, for the demo, tests and benchmarks.
//
// Every node has one channel, with a router in the middle, so each payment
// crosses a hop and pays a fee. No process or file outlives the program that
// started the network, even if that program is killed.
package regtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/protocol"
)

const (
	// Router names the node in the middle. It charges 1 sat and one part per million.
	Router = "router"
	// InitialBalance is what each other node can send at first, and about what it can receive.
	InitialBalance = 8_000_000 * protocol.Sat

	maxNodes = 32
	// startTimeout is far above the usual seconds, to allow for a very busy machine.
	startTimeout = 5 * time.Minute
	// lnd calls itself unsynced once the newest block is two hours old.
	idleBlockInterval = 30 * time.Minute
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`)

// Options describe a network.
type Options struct {
	Nodes       []string // with an announced channel; "buyer" and "seller" if empty
	Unannounced []string // with only an unannounced channel
	// Progress, if set, hears of each step from Start's own goroutine.
	Progress func(Progress)
}

// Network is a running network.
type Network struct {
	bin         string
	group       *child.Group
	chain       *chain
	router      *Node
	peerAddress string // where the router takes peers
	leaves      []*Node

	mining     sync.Mutex
	stopMining context.CancelFunc
}

// Start builds btcd and lnd if need be, and returns once every node can pay
// every other. ctx bounds the start only; Close ends the network.
func Start(ctx context.Context, options Options) (*Network, error) {
	if len(options.Nodes) == 0 {
		options.Nodes = []string{"buyer", "seller"}
	}
	if err := checkNames(slices.Concat(options.Nodes, options.Unannounced)); err != nil {
		return nil, err
	}
	bin, err := Build(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	group, err := child.NewGroup("", "souk-regtest")
	if err != nil {
		return nil, err
	}
	mining, stopMining := context.WithCancel(context.WithoutCancel(ctx))
	n := &Network{bin: bin, group: group, stopMining: stopMining}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := n.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("start the Lightning network: %w", err), n.Close())
	}
	go n.keepSynced(mining)
	return n, nil
}

func checkNames(names []string) error {
	if len(names) > maxNodes {
		return fmt.Errorf("a network has at most %d nodes, not %d", maxNodes, len(names))
	}
	for i, name := range names {
		if !validName.MatchString(name) {
			return fmt.Errorf("%q cannot name a node; use up to 32 lower-case letters, digits, - and _", name)
		}
		if name == Router || slices.Contains(names[:i], name) {
			return fmt.Errorf("there is already a node called %q", name)
		}
	}
	return nil
}

func (n *Network) start(ctx context.Context, options Options) (err error) {
	progress := reporter(options.Progress)
	progress.report("mining a private chain", 0, 0)
	if n.chain, err = startChain(ctx, n.group, n.bin); err != nil {
		return err
	}
	if _, err := n.chain.rpc.Generate(segwitHeight); err != nil {
		return err
	}

	progress.report("starting Lightning nodes", 0, 0)
	if err := n.addNodes(options); err != nil {
		return err
	}
	err = each(ctx, n.nodes(), func(ctx context.Context, node *Node) error {
		if err := node.start(ctx); err != nil {
			return err
		}
		info, err := node.awaitHeight(ctx, segwitHeight)
		node.PubKey = info.GetIdentityPubkey()
		return err
	})
	if err != nil {
		return err
	}

	progress.report("opening channels", 0, 0)
	return n.openChannels(ctx)
}

func (n *Network) addNodes(options Options) (err error) {
	if n.peerAddress, err = n.group.Address(); err != nil {
		return err
	}
	if n.router, err = n.newNode(Router, "--listen="+n.peerAddress); err != nil {
		return err
	}
	for _, name := range slices.Concat(options.Nodes, options.Unannounced) {
		// With only one side dialling, two nodes never drop each other's connections.
		leaf, err := n.newNode(name, "--nolisten")
		if err != nil {
			return err
		}
		leaf.unannounced = slices.Contains(options.Unannounced, name)
		n.leaves = append(n.leaves, leaf)
	}
	return nil
}

func (n *Network) nodes() []*Node {
	if n.router == nil {
		return nil
	}
	return append([]*Node{n.router}, n.leaves...)
}

// Node returns the node of that name, or nil.
func (n *Network) Node(name string) *Node {
	for _, node := range n.nodes() {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Dir holds the nodes' data and logs until Close.
func (n *Network) Dir() string { return n.group.Dir }

// Mine adds blocks and waits until every running node has seen them.
func (n *Network) Mine(ctx context.Context, blocks uint32) error {
	n.mining.Lock()
	defer n.mining.Unlock()
	if _, err := n.chain.rpc.Generate(blocks); err != nil {
		return fmt.Errorf("mine: %w", err)
	}
	height, err := n.chain.rpc.GetBlockCount()
	if err != nil {
		return fmt.Errorf("mine: %w", err)
	}
	return each(ctx, n.nodes(), func(ctx context.Context, node *Node) error {
		if _, err := node.awaitHeight(ctx, height); err != nil && node.running() {
			return err
		}
		return nil
	})
}

func (n *Network) keepSynced(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleBlockInterval):
			_ = n.Mine(ctx, 1) // if btcd has gone, the nodes' own calls say so
		}
	}
}

// Close kills every process and removes their files. It may be repeated.
func (n *Network) Close() error {
	n.stopMining()
	for _, node := range n.nodes() {
		if node.conn != nil {
			node.conn.Close()
		}
	}
	if n.chain != nil && n.chain.rpc != nil {
		n.chain.rpc.Shutdown()
	}
	return n.group.Close()
}

// each runs do for all nodes at once, and stops at the first error.
func each(ctx context.Context, nodes []*Node, do func(context.Context, *Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range nodes {
		group.Go(func() error { return do(ctx, node) })
	}
	return group.Wait()
}
