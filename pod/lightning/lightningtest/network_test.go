package lightningtest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

func party(node *Node) Party {
	return Party{
		Node:    node,
		Balance: func(context.Context) (protocol.Msat, error) { return node.Balance(), nil },
		Kill:    node.Stop,
		Restart: func(context.Context) error { node.Start(); return nil },
	}
}

func newRig(network *Network) Rig {
	return Rig{
		Payer: party(network.NewNode(protocol.Bitcoin)),
		Payee: party(network.NewNode(0)),
		Mine:  func(_ context.Context, blocks uint32) error { network.Mine(blocks); return nil },
	}
}

// inBubble runs check on fake time, with a payer and a payee of its own.
func inBubble(t *testing.T, check func(c *contract, payer, payee *Node)) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(NewNetwork())
		c := &contract{Assertions: require.New(t), Rig: rig, ctx: t.Context()}
		check(c, rig.Payer.Node.(*Node), rig.Payee.Node.(*Node))
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	RunContract(t, newRig(NewNetwork()))
}

func TestContractWithDelaysAndReplay(t *testing.T) {
	for _, clause := range clauses {
		t.Run(clause.name, func(t *testing.T) {
			inBubble(t, func(c *contract, payer, payee *Node) {
				payer.net.SetDelay(60 * time.Millisecond)
				payee.SetReplayTime(time.Second)
				clause.check(c)
				c.Equal(protocol.Bitcoin-c.paid-c.fees, payer.Balance())
			})
		})
	}
}

func TestHeldInvoiceReadsOpenAfterRestart(t *testing.T) {
	inBubble(t, func(c *contract, _, payee *Node) {
		d := c.invoice()
		c.hold(c.ctx, d)
		payee.SetReplayTime(time.Second)
		payee.Stop()
		payee.Start()
		c.invoiceIs(d, lightning.InvoiceOpen, 0)
		c.unknown(payee.SettleInvoice(c.ctx, d.preimage))
		time.Sleep(time.Second)
		c.invoiceIs(d, lightning.InvoiceHeld, d.Amount)
	})
}

func TestCallsFailBeforeOrAfterTheirEffect(t *testing.T) {
	inBubble(t, func(c *contract, payer, payee *Node) {
		d := c.invoice()
		payer.FailBefore("Pay")
		c.ErrorIs(c.pay(d).err, ErrInjected)
		c.ErrorIs(c.lookup(d).err, lightning.ErrNotFound)

		payer.FailAfter("Pay")
		c.ErrorIs(c.pay(d).err, ErrInjected)
		c.inFlight(d)

		payee.FailAfter("SettleInvoice")
		c.ErrorIs(payee.SettleInvoice(c.ctx, d.preimage), ErrInjected)
		c.succeeded(d, c.await(d))
		c.NoError(payee.SettleInvoice(c.ctx, d.preimage))
	})
}

func TestOtherInvoices(t *testing.T) {
	inBubble(t, func(c *contract, payer, payee *Node) {
		d := c.invoice()
		terms, err := payer.DecodeInvoice(d.Invoice)
		c.NoError(err)
		_, err = payer.DecodeInvoice(NewNamedNetwork("mainnet").Encode(terms))
		c.ErrorContains(err, "mainnet")

		terms.Amount--
		d.Invoice = payer.net.Encode(terms)
		c.failed(c.pay(d), true)

		d.preimage = protocol.NewPreimage()
		d.Invoice, err = payee.AddInvoice(c.ctx, d.preimage, d.Amount)
		c.NoError(err)
		c.succeeded(d, c.pay(d))
	})
}

func TestUnsyncedNodeSaysSo(t *testing.T) {
	node := NewNetwork().NewNode(0)
	node.SetSynced(false)
	info, err := node.Info(t.Context())
	require.NoError(t, err)
	require.False(t, info.Synced)
}

func BenchmarkPayment(b *testing.B) {
	c := &contract{Assertions: require.New(b), Rig: newRig(NewNetwork()), ctx: b.Context()}
	for b.Loop() {
		d := c.invoice()
		result := c.hold(c.ctx, d)
		c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
		c.succeeded(d, <-result)
	}
}
