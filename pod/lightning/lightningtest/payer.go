package lightningtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	failedNoRoute  = "no route to the payee within the limits on fee and time lock"
	failedNoFunds  = "the node's channels hold too little"
	failedRejected = "the payee gave the payment back"
)

type payment struct {
	lightning.Payment
	payer  *Node
	locked protocol.Msat // taken from the payer while in flight
	done   chan struct{}
	// resend is set while the payment is lost.
	resend func()
}

func (p *payment) succeed(preimage protocol.Preimage) {
	p.State, p.Preimage = lightning.PaymentSucceeded, preimage
	close(p.done)
}

func (p *payment) fail(why string) {
	p.State, p.Fee, p.Failure, p.Rejected = lightning.PaymentFailed, 0, why, why == failedRejected
	p.payer.balance += p.locked
	close(p.done)
}

// Pay implements lightning.Payer.
func (n *Node) Pay(ctx context.Context, request lightning.PaymentRequest) (lightning.Payment, error) {
	terms, err := n.DecodeInvoice(request.Invoice)
	if err != nil {
		return lightning.Payment{}, err
	}
	return n.follow(ctx, "Pay", terms.Hash, func() (*payment, error) { return n.start(request, terms) })
}

// start refuses what lnd refuses without recording a payment, and records all else.
func (n *Node) start(request lightning.PaymentRequest, terms lightning.Terms) (*payment, error) {
	timeLockLimit := cmp.Or(request.MaxTimeLock, maxTimeLock)
	finalTimeLock := uint64(terms.TimeLock) + timeLockPadding
	switch earlier := n.payments[terms.Hash]; {
	case !time.Now().Before(terms.ExpiresAt):
		return nil, errors.New("the invoice has expired")
	case terms.Amount <= 0:
		return nil, errors.New("the invoice names no amount")
	case timeLockLimit > maxTimeLock || uint64(timeLockLimit) <= finalTimeLock:
		return nil, fmt.Errorf("the limit on the time lock must be above %d and at most %d", finalTimeLock, maxTimeLock)
	case terms.Payee == n.pubKey:
		return nil, errors.New("a node cannot pay itself")
	case earlier != nil && earlier.State != lightning.PaymentFailed:
		return nil, lightning.ErrHashInUse
	}

	started := &payment{
		Payment: lightning.Payment{State: lightning.PaymentInFlight, Amount: terms.Amount, Fee: Fee(terms.Amount)},
		payer:   n, done: make(chan struct{}),
	}
	n.payments[terms.Hash] = started
	switch payee := n.net.nodes[terms.Payee]; {
	case n.balance < terms.Amount:
		started.fail(failedNoFunds)
	case payee == nil, started.Fee > request.MaxFee, n.balance < terms.Amount+started.Fee,
		finalTimeLock+routerTimeLock > uint64(timeLockLimit):
		started.fail(failedNoRoute)
	default:
		started.locked = terms.Amount + started.Fee
		n.dispatch(started, func() { payee.receive(started, terms) })
	}
	return started, nil
}

// dispatch loses the payment, as lnd can, if the node stops before it has arrived.
func (n *Node) dispatch(p *payment, arrive func()) {
	run := n.stopped
	n.balance, p.resend = n.balance-p.locked, nil
	n.net.travel(func() {
		if n.down || n.stopped != run {
			n.balance, p.resend = n.balance+p.locked, func() { n.dispatch(p, arrive) }
			return
		}
		arrive()
	})
}

// IsLost implements lightning.Payer.
func (n *Node) IsLost(ctx context.Context, hash protocol.Hash) (bool, error) {
	return call(ctx, n, "IsLost", hash, func() (bool, error) {
		found, err := n.payment(hash)
		return err == nil && found.resend != nil, err
	})
}

// Resend breaks the contract: it sends a lost payment after all.
func (n *Node) Resend(hash protocol.Hash) { n.locked(func() { n.payments[hash].resend() }) }

func (n *Node) payment(hash protocol.Hash) (*payment, error) {
	if found := n.payments[hash]; found != nil {
		return found, nil
	}
	return nil, lightning.ErrNotFound
}

// LookupPayment implements lightning.Payer.
func (n *Node) LookupPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error) {
	return call(ctx, n, "LookupPayment", hash, func() (lightning.Payment, error) {
		found, err := n.payment(hash)
		if err != nil {
			return lightning.Payment{}, err
		}
		return found.Payment, nil
	})
}

// AwaitPayment implements lightning.Payer.
func (n *Node) AwaitPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error) {
	return n.follow(ctx, "AwaitPayment", hash, func() (*payment, error) { return n.payment(hash) })
}

// follow waits for the outcome of the payment that find returns.
func (n *Node) follow(ctx context.Context, method string, hash protocol.Hash, find func() (*payment, error)) (lightning.Payment, error) {
	var stopped chan struct{}
	found, err := call(ctx, n, method, hash, func() (*payment, error) {
		stopped = n.stopped
		return find()
	})
	if err == nil {
		err = wait(ctx, stopped, found.done, nil)
	}
	if err != nil {
		return lightning.Payment{}, err
	}
	return found.Payment, nil
}

// EstimateFee implements lightning.Payer.
func (n *Node) EstimateFee(ctx context.Context, payee string, amount protocol.Msat) (lightning.Route, error) {
	return call(ctx, n, "EstimateFee", protocol.Hash{}, func() (lightning.Route, error) {
		if n.net.nodes[payee] == nil || n.balance < amount+Fee(amount) {
			return lightning.Route{}, errors.New(failedNoRoute)
		}
		return lightning.Route{Hops: 2, Fee: Fee(amount), TimeLock: routerTimeLock + defaultTimeLock}, nil
	})
}
