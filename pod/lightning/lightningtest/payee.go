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

const maxMemoSize = 1024

type invoice struct {
	lightning.Invoice
	terms  lightning.Terms
	closed chan struct{} // once it is no longer open
	// preimage is known beforehand only for an ordinary invoice.
	preimage protocol.Preimage

	payment     *payment
	heldIn      chan struct{} // the payee's stopped channel then, which tells one run from the next
	lockedUntil uint32
}

// AddHoldInvoice implements lightning.Payee.
func (n *Node) AddHoldInvoice(ctx context.Context, request lightning.InvoiceRequest) (string, error) {
	return call(ctx, n, "AddHoldInvoice", request.Hash, func() (string, error) {
		return n.addInvoice(request, protocol.Preimage{})
	})
}

// AddInvoice adds an ordinary invoice, which settles as soon as it is paid.
func (n *Node) AddInvoice(ctx context.Context, preimage protocol.Preimage, amount protocol.Msat) (string, error) {
	request := lightning.InvoiceRequest{Hash: preimage.Hash(), Amount: amount}
	return call(ctx, n, "AddInvoice", request.Hash, func() (string, error) { return n.addInvoice(request, preimage) })
}

func (n *Node) addInvoice(request lightning.InvoiceRequest, preimage protocol.Preimage) (string, error) {
	timeLock := cmp.Or(request.TimeLock, defaultTimeLock)
	switch {
	case request.Amount < 0:
		return "", errors.New("the amount is negative")
	case len(request.Memo) > maxMemoSize:
		return "", fmt.Errorf("the memo is over %d bytes", maxMemoSize)
	case timeLock < minTimeLock:
		return "", fmt.Errorf("the time lock is under %d blocks", minTimeLock)
	case n.invoices[request.Hash] != nil:
		return "", lightning.ErrHashInUse
	}
	now := time.Now().Truncate(time.Second)
	expiry := cmp.Or(request.Expiry, 24*time.Hour)
	terms := lightning.Terms{
		Payee: n.pubKey, Hash: request.Hash, Amount: request.Amount, Memo: request.Memo, TimeLock: timeLock,
		CreatedAt: now, ExpiresAt: now.Add((expiry + time.Second - 1).Truncate(time.Second)),
	}
	encoded := n.net.Encode(terms)
	n.invoices[request.Hash] = &invoice{
		Invoice: lightning.Invoice{State: lightning.InvoiceOpen, Encoded: encoded, Memo: request.Memo, Amount: request.Amount},
		terms:   terms, closed: make(chan struct{}), preimage: preimage,
	}
	return encoded, nil
}

// invoice finds an invoice, first cancelling it if it expired unpaid.
func (n *Node) invoice(hash protocol.Hash) (*invoice, error) {
	found := n.invoices[hash]
	if found == nil {
		return nil, lightning.ErrNotFound
	}
	if found.State == lightning.InvoiceOpen && !time.Now().Before(found.terms.ExpiresAt) {
		n.net.cancel(found)
	}
	return found, nil
}

// view is the invoice as the node reports it, which just after a restart may lag the truth.
func (n *Node) view(found *invoice) lightning.Invoice {
	view := found.Invoice
	if view.State == lightning.InvoiceHeld && found.heldIn != n.stopped && time.Now().Before(n.replayUntil) {
		view.State, view.Paid = lightning.InvoiceOpen, 0
	}
	return view
}

// LookupInvoice implements lightning.Payee.
func (n *Node) LookupInvoice(ctx context.Context, hash protocol.Hash) (lightning.Invoice, error) {
	return call(ctx, n, "LookupInvoice", hash, func() (lightning.Invoice, error) {
		found, err := n.invoice(hash)
		if err != nil {
			return lightning.Invoice{}, err
		}
		return n.view(found), nil
	})
}

// AwaitInvoice implements lightning.Payee.
func (n *Node) AwaitInvoice(ctx context.Context, hash protocol.Hash) (lightning.Invoice, error) {
	stopped, err := call(ctx, n, "AwaitInvoice", hash, func() (chan struct{}, error) {
		_, err := n.invoice(hash)
		return n.stopped, err
	})
	for err == nil {
		var view lightning.Invoice
		var closed chan struct{}
		var wake time.Time
		n.locked(func() {
			found, _ := n.invoice(hash) // invoices are never removed
			view, closed, wake = n.view(found), found.closed, found.terms.ExpiresAt
			if view.State != found.State {
				closed, wake = nil, n.replayUntil
			}
		})
		if view.State != lightning.InvoiceOpen {
			return view, nil
		}
		err = wait(ctx, stopped, closed, time.After(time.Until(wake)))
	}
	return lightning.Invoice{}, err
}

// SettleInvoice implements lightning.Payee.
func (n *Node) SettleInvoice(ctx context.Context, preimage protocol.Preimage) error {
	return n.update(ctx, "SettleInvoice", preimage.Hash(), func(found *invoice) error {
		switch n.view(found).State {
		case lightning.InvoiceOpen:
			return errors.New("the invoice is still open")
		case lightning.InvoiceCancelled:
			return lightning.ErrCancelled
		case lightning.InvoiceHeld:
			n.settle(found, preimage)
		}
		return nil
	})
}

// CancelInvoice implements lightning.Payee.
func (n *Node) CancelInvoice(ctx context.Context, hash protocol.Hash) error {
	return n.update(ctx, "CancelInvoice", hash, func(found *invoice) error {
		if found.State == lightning.InvoiceSettled {
			return lightning.ErrAlreadySettled
		}
		n.net.cancel(found)
		return nil
	})
}

func (n *Node) update(ctx context.Context, method string, hash protocol.Hash, change func(*invoice) error) error {
	_, err := call(ctx, n, method, hash, func() (struct{}, error) {
		found, err := n.invoice(hash)
		if err == nil {
			err = change(found)
		}
		return struct{}{}, err
	})
	return err
}

// receive holds a payment that has arrived, or sends it back.
func (n *Node) receive(arrived *payment, terms lightning.Terms) {
	if n.down {
		arrived.fail(failedNoRoute)
		return
	}
	found, err := n.invoice(terms.Hash)
	if err != nil || found.State != lightning.InvoiceOpen || found.Encoded != n.net.Encode(terms) {
		arrived.fail(failedRejected)
		return
	}
	found.State, found.Paid = lightning.InvoiceHeld, arrived.Amount
	found.payment, found.heldIn = arrived, n.stopped
	found.lockedUntil = n.net.height + terms.TimeLock + timeLockPadding
	n.net.held[found] = true
	close(found.closed)
	if !found.preimage.IsZero() {
		n.settle(found, found.preimage)
	}
}

func (n *Node) settle(held *invoice, preimage protocol.Preimage) {
	held.State = lightning.InvoiceSettled
	n.balance += held.Paid
	delete(n.net.held, held)
	n.net.travel(func() { held.payment.succeed(preimage) })
}

func (n *Network) cancel(found *invoice) {
	switch found.State {
	case lightning.InvoiceOpen:
		close(found.closed)
	case lightning.InvoiceHeld:
		delete(n.held, found)
		n.travel(func() { found.payment.fail(failedRejected) })
	}
	found.State, found.Paid = lightning.InvoiceCancelled, 0
}

// wait blocks until done or wake. A node that stopped meanwhile delivers nothing.
func wait(ctx context.Context, stopped, done chan struct{}, wake <-chan time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-stopped:
	case <-done:
	case <-wake:
	}
	select {
	case <-stopped:
		return ErrStopped
	default:
		return nil
	}
}
