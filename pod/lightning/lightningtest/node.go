package lightningtest

import (
	"context"
	"errors"
	"time"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// Neither error says whether the call took effect.
var (
	ErrStopped  = errors.New("the Lightning node is unreachable")
	ErrInjected = errors.New("the connection to the Lightning node broke")
)

// Node is a lightning.Node in memory.
type Node struct {
	net    *Network
	pubKey string

	balance  protocol.Msat
	synced   bool
	down     bool
	stopped  chan struct{} // closed by Stop, replaced by Start
	hook     Hook
	invoices map[protocol.Hash]*invoice
	payments map[protocol.Hash]*payment

	replayTime  time.Duration
	replayUntil time.Time
}

var _ lightning.Node = (*Node)(nil)

// Call describes a call to a node, at one of the two moments a Hook sees it.
type Call struct {
	Method string        // as named in lightning.Node
	Hash   protocol.Hash // zero if the call concerns no payment
	// After is false before the call takes effect and true once it has. Pay
	// has taken effect when the payment has started.
	After bool
}

// Hook sees each call that reaches a node. An error becomes the call's result.
// A hook may sleep, and may call the node's other methods.
type Hook func(Call) error

// SetHook replaces the node's hook; nil removes it.
func (n *Node) SetHook(hook Hook) { n.locked(func() { n.hook = hook }) }

// FailBefore makes the next call of a method fail without effect. It replaces the hook.
func (n *Node) FailBefore(method string) { n.failOnce(method, false) }

// FailAfter makes the next call of a method take effect and then fail. It replaces the hook.
func (n *Node) FailAfter(method string) { n.failOnce(method, true) }

func (n *Node) failOnce(method string, after bool) {
	spent := false
	n.SetHook(func(call Call) (err error) {
		n.locked(func() {
			if !spent && call.Method == method && call.After == after {
				spent, err = true, ErrInjected
			}
		})
		return err
	})
}

// Stop breaks the calls that are waiting and refuses new ones. Invoices and held payments
// survive, its payments still on their way are lost, and new ones to it find no route.
func (n *Node) Stop() {
	n.locked(func() {
		if !n.down {
			n.down = true
			close(n.stopped)
		}
	})
}

// Start brings a stopped node back.
func (n *Node) Start() {
	n.locked(func() {
		if n.down {
			n.down = false
			n.stopped = make(chan struct{})
			n.replayUntil = time.Now().Add(n.replayTime)
		}
	})
}

// SetReplayTime makes invoices that were held before a restart read as open,
// and refuse to settle, for this long after each Start.
func (n *Node) SetReplayTime(d time.Duration) { n.locked(func() { n.replayTime = d }) }

// SetSynced sets what Info reports.
func (n *Node) SetSynced(synced bool) { n.locked(func() { n.synced = synced }) }

// PubKey is the node's identity.
func (n *Node) PubKey() string { return n.pubKey }

// Balance is what the node can spend. Money in flight belongs to neither end.
func (n *Node) Balance() (balance protocol.Msat) {
	n.locked(func() { balance = n.balance })
	return balance
}

// Info implements lightning.Node.
func (n *Node) Info(ctx context.Context) (lightning.Info, error) {
	return call(ctx, n, "Info", protocol.Hash{}, func() (lightning.Info, error) {
		return lightning.Info{PubKey: n.pubKey, Network: n.net.name, Synced: n.synced, Height: n.net.height}, nil
	})
}

// Liquidity implements lightning.Node.
func (n *Node) Liquidity(ctx context.Context) (lightning.Liquidity, error) {
	return call(ctx, n, "Liquidity", protocol.Hash{}, func() (lightning.Liquidity, error) {
		return lightning.Liquidity{Channels: 1, Outbound: n.balance, Inbound: protocol.Bitcoin}, nil
	})
}

func (n *Node) locked(do func()) {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	do()
}

// call runs effect under the lock, with the node's faults on either side of it.
func call[T any](ctx context.Context, n *Node, method string, hash protocol.Hash, effect func() (T, error)) (T, error) {
	var result, none T
	if err := n.fault(ctx, Call{Method: method, Hash: hash}); err != nil {
		return none, err
	}
	err := ErrStopped
	n.locked(func() {
		if !n.down {
			result, err = effect()
		}
	})
	if err := n.fault(ctx, Call{Method: method, Hash: hash, After: true}); err != nil {
		return none, err
	}
	return result, err
}

func (n *Node) fault(ctx context.Context, call Call) error {
	var hook Hook
	var down bool
	n.locked(func() { hook, down = n.hook, n.down })
	if down {
		return ErrStopped
	}
	if hook != nil {
		if err := hook(call); err != nil {
			return err
		}
	}
	return ctx.Err()
}
