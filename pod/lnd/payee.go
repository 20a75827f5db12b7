package lnd

import (
	"context"
	"fmt"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/invoicesrpc"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

var invoiceStates = map[lnrpc.Invoice_InvoiceState]lightning.InvoiceState{
	lnrpc.Invoice_OPEN:     lightning.InvoiceOpen,
	lnrpc.Invoice_ACCEPTED: lightning.InvoiceHeld,
	lnrpc.Invoice_SETTLED:  lightning.InvoiceSettled,
	lnrpc.Invoice_CANCELED: lightning.InvoiceCancelled,
}

// AddHoldInvoice implements lightning.Payee.
func (n *Node) AddHoldInvoice(ctx context.Context, request lightning.InvoiceRequest) (string, error) {
	if request.Amount < 0 || request.Expiry < 0 {
		return "", errNegative
	}
	added, err := n.invoices.AddHoldInvoice(ctx, &invoicesrpc.AddHoldInvoiceRequest{
		Hash:       request.Hash[:],
		ValueMsat:  int64(request.Amount),
		Memo:       request.Memo,
		Expiry:     wholeSeconds(request.Expiry),
		CltvExpiry: uint64(request.TimeLock),
		Private:    true, // adds route hints for unannounced channels
	})
	if err != nil {
		return "", n.explain(ctx, "create an invoice", err)
	}
	n.unbroken.add(request.Hash)
	return added.PaymentRequest, nil
}

// LookupInvoice implements lightning.Payee.
func (n *Node) LookupInvoice(ctx context.Context, hash protocol.Hash) (lightning.Invoice, error) {
	invoice, err := n.lookupInvoice(ctx, hash)
	if err != nil {
		return lightning.Invoice{}, err
	}
	return readInvoice(invoice)
}

func (n *Node) lookupInvoice(ctx context.Context, hash protocol.Hash) (*lnrpc.Invoice, error) {
	invoice, err := n.main.LookupInvoice(ctx, &lnrpc.PaymentHash{RHash: hash[:]})
	if err != nil {
		return nil, n.explain(ctx, "look up an invoice", err)
	}
	return invoice, nil
}

// AwaitInvoice implements lightning.Payee.
func (n *Node) AwaitInvoice(ctx context.Context, hash protocol.Hash) (lightning.Invoice, error) {
	if !n.unbroken.has(hash) { // a subscription to an unknown hash would wait in silence
		if invoice, err := n.LookupInvoice(ctx, hash); err != nil || invoice.State != lightning.InvoiceOpen {
			return invoice, err
		}
	}
	ctx, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	var invoice *lnrpc.Invoice
	updates, err := n.invoices.SubscribeSingleInvoice(ctx, &invoicesrpc.SubscribeSingleInvoiceRequest{RHash: hash[:]})
	if err == nil {
		invoice, err = receiveUntil(updates, func(update *lnrpc.Invoice) bool { return update.State != lnrpc.Invoice_OPEN })
	}
	if err != nil {
		return lightning.Invoice{}, n.explain(ctx, "wait for an invoice", err)
	}
	return readInvoice(invoice)
}

// SettleInvoice implements lightning.Payee.
func (n *Node) SettleInvoice(ctx context.Context, preimage protocol.Preimage) error {
	if hash := preimage.Hash(); !n.unbroken.has(hash) {
		switch phantom, err := n.isPhantom(ctx, hash); {
		case err != nil:
			return err
		case phantom:
			return n.dismiss(ctx, hash)
		}
	}
	if _, err := n.invoices.SettleInvoice(ctx, &invoicesrpc.SettleInvoiceMsg{Preimage: preimage[:]}); err != nil {
		return n.explain(ctx, "settle an invoice", err)
	}
	return nil
}

// CancelInvoice implements lightning.Payee.
func (n *Node) CancelInvoice(ctx context.Context, hash protocol.Hash) error {
	if _, err := n.invoices.CancelInvoice(ctx, &invoicesrpc.CancelInvoiceMsg{PaymentHash: hash[:]}); err != nil {
		return n.explain(ctx, "cancel an invoice", err)
	}
	return nil
}

func readInvoice(from *lnrpc.Invoice) (lightning.Invoice, error) {
	state, known := invoiceStates[from.State]
	if !known {
		return lightning.Invoice{}, fmt.Errorf("lnd reports an invoice in the unknown state %v", from.State)
	}
	invoice := lightning.Invoice{State: state, Encoded: from.PaymentRequest, Memo: from.Memo, Amount: protocol.Msat(from.ValueMsat)}
	// lnd also counts parts of an incomplete payment, and payments that went back.
	if state == lightning.InvoiceHeld || state == lightning.InvoiceSettled {
		invoice.Paid = protocol.Msat(from.AmtPaidMsat)
	}
	return invoice, nil
}

// wholeSeconds rounds up, because to lnd zero means its own default.
func wholeSeconds(d time.Duration) int64 {
	if d%time.Second > 0 {
		return int64(d/time.Second) + 1
	}
	return int64(d / time.Second)
}
