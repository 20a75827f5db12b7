// Package lightningtest is for tests only. It holds the contract that every
// lightning.Node passes, and an in-memory network whose nodes pass it too.
//
// The network opens no socket and waits only on channels and timers, so it
// works inside a testing/synctest bubble, provided it is created there.
package lightningtest

import (
	"fmt"
	"sync"
	"time"

	"github.com/souk-market/souk/protocol"
)

// Every payment crosses one router with lnd's default policy. All are in blocks.
const (
	routerTimeLock  = 80
	defaultTimeLock = 80
	minTimeLock     = 18
	maxTimeLock     = 2016
	// timeLockPadding allows for blocks found while a payment is on its way.
	timeLockPadding = 3
	// holdExpiryDelta is how early a node gives back a held payment whose time lock runs out.
	holdExpiryDelta = 12
)

// Fee is what the router charges to forward an amount: 1 sat and one part per million.
func Fee(amount protocol.Msat) protocol.Msat { return protocol.Sat + amount/1_000_000 }

// Network is a set of nodes that can all pay each other.
type Network struct {
	name string

	mu     sync.Mutex // guards the network and all of its nodes
	nodes  map[string]*Node
	held   map[*invoice]bool
	height uint32
	delay  time.Duration
}

// NewNetwork returns an empty network called regtest.
func NewNetwork() *Network { return NewNamedNetwork("regtest") }

// NewNamedNetwork returns an empty network. Nodes refuse the invoices of a network with another name.
func NewNamedNetwork(name string) *Network {
	return &Network{name: name, nodes: map[string]*Node{}, held: map[*invoice]bool{}, height: 500}
}

// NewNode adds a running, synced node that can spend balance and receive any amount.
func (n *Network) NewNode(balance protocol.Msat) *Node {
	node := &Node{
		net:      n,
		pubKey:   fmt.Sprintf("02%s", protocol.NewPreimage().Hash()),
		balance:  balance,
		synced:   true,
		stopped:  make(chan struct{}),
		invoices: map[protocol.Hash]*invoice{},
		payments: map[protocol.Hash]*payment{},
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[node.pubKey] = node
	return node
}

// SetDelay sets how long a payment takes to reach its payee, and its outcome
// to reach the payer. At first both happen at once.
func (n *Network) SetDelay(delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.delay = delay
}

// Mine adds blocks. Held payments whose time lock is nearly out go back to their payers.
func (n *Network) Mine(blocks uint32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.height += blocks
	for held := range n.held {
		if n.height+holdExpiryDelta >= held.lockedUntil {
			n.cancel(held)
		}
	}
}

// travel runs arrive, under the lock that the caller holds, after the network's delay.
func (n *Network) travel(arrive func()) {
	if n.delay == 0 {
		arrive()
		return
	}
	time.AfterFunc(n.delay, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		arrive()
	})
}
