package lightningtest

import (
	"context"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

var clauses = []struct {
	name  string
	check func(*contract)
}{
	// This one is first because lnd words its errors differently before its first invoice.
	{"an unknown hash is not found", unknownHash},
	{"a node describes itself", describesItself},
	{"an invoice decodes to its terms", decodes},
	{"a held payment settles once", settlesOnce},
	{"a cancelled hold costs nothing", cancelledHold},
	{"an open invoice can be cancelled but not settled", openInvoice},
	{"expiry closes an open invoice but not a held one", expiry},
	{"a hold outlasts the time for finding a route", outlastsTimeout},
	{"a payment keeps within its limits", limits},
	{"a payment outlives its caller", outlivesCaller},
	{"many payments run at once", manyAtOnce},
	{"a hold survives the payee's crash", payeeCrash},
	{"a payment survives the payer's crash", payerCrash},
	{"a hold ends before its time lock", timeLockRunsOut},
}

func unknownHash(c *contract) {
	preimage := protocol.NewPreimage()
	d := deal{InvoiceRequest: lightning.InvoiceRequest{Hash: preimage.Hash()}}
	_, err := c.Payee.LookupInvoice(c.ctx, d.Hash)
	c.ErrorIs(err, lightning.ErrNotFound)
	_, err = c.Payee.AwaitInvoice(c.ctx, d.Hash)
	c.ErrorIs(err, lightning.ErrNotFound)
	c.ErrorIs(c.Payee.CancelInvoice(c.ctx, d.Hash), lightning.ErrNotFound)
	c.ErrorIs(c.Payee.SettleInvoice(c.ctx, preimage), lightning.ErrNotFound)
	c.ErrorIs(c.lookup(d).err, lightning.ErrNotFound)
	c.ErrorIs(c.await(d).err, lightning.ErrNotFound)
}

func describesItself(c *contract) {
	info, err := c.Payee.Info(c.ctx)
	c.NoError(err)
	c.Regexp("^0[23][0-9a-f]{64}$", info.PubKey)
	c.Equal("regtest", info.Network)
	c.True(info.Synced)
	c.Positive(info.Height)

	liquidity, err := c.Payer.Liquidity(c.ctx)
	c.NoError(err)
	balance, _ := c.balances()
	c.Equal(1, liquidity.Channels)
	c.Positive(liquidity.Inbound)
	c.Positive(liquidity.Outbound)
	c.LessOrEqual(liquidity.Outbound, balance)

	const amount = 2_000_000
	route, err := c.Payer.EstimateFee(c.ctx, info.PubKey, amount)
	c.NoError(err)
	c.Equal(lightning.Route{Hops: 2, Fee: Fee(amount), TimeLock: routerTimeLock + defaultTimeLock}, route)
	_, err = c.Payer.EstimateFee(c.ctx, info.PubKey, balance+protocol.Sat)
	c.unknown(err)
}

func decodes(c *contract) {
	d := c.invoice()
	info, err := c.Payee.Info(c.ctx)
	c.NoError(err)
	for _, text := range []string{d.Invoice, strings.ToUpper(d.Invoice)} {
		terms, err := c.Payer.DecodeInvoice(text)
		c.NoError(err)
		c.WithinDuration(time.Now(), terms.CreatedAt, time.Minute)
		c.Equal(lightning.Terms{
			Payee: info.PubKey, Hash: d.Hash, Amount: d.Amount, Memo: d.Memo, TimeLock: d.TimeLock,
			CreatedAt: terms.CreatedAt, ExpiresAt: terms.CreatedAt.Add(d.Expiry),
		}, terms)
	}
	for _, text := range []string{"", "ln", d.Invoice[:len(d.Invoice)-2], "lnbc" + strings.TrimPrefix(d.Invoice, "lnbcrt")} {
		_, err := c.Payer.DecodeInvoice(text)
		c.Error(err, text)
	}
	_, err = c.Payee.AddHoldInvoice(c.ctx, d.InvoiceRequest)
	c.ErrorIs(err, lightning.ErrHashInUse)
}

func settlesOnce(c *contract) {
	d := c.invoice()
	c.invoiceIs(d, lightning.InvoiceOpen, 0)
	result := c.hold(c.ctx, d)
	c.inFlight(d)
	c.ErrorIs(c.pay(d).err, lightning.ErrHashInUse)

	c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
	got := <-result
	c.succeeded(d, got)
	c.Equal(got, c.lookup(d))
	c.Equal(got, c.await(d))

	c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
	c.ErrorIs(c.Payee.CancelInvoice(c.ctx, d.Hash), lightning.ErrAlreadySettled)
	c.ErrorIs(c.pay(d).err, lightning.ErrHashInUse)
	c.invoiceIs(d, lightning.InvoiceSettled, d.Amount)
}

func cancelledHold(c *contract) {
	d := c.invoice()
	result := c.hold(c.ctx, d)
	c.NoError(c.Payee.CancelInvoice(c.ctx, d.Hash))
	c.failed(<-result, true)
	c.failed(c.lookup(d), true)

	c.NoError(c.Payee.CancelInvoice(c.ctx, d.Hash))
	c.ErrorIs(c.Payee.SettleInvoice(c.ctx, d.preimage), lightning.ErrCancelled)
	c.invoiceIs(d, lightning.InvoiceCancelled, 0)
	c.failed(c.pay(d), true)
	_, err := c.Payee.AddHoldInvoice(c.ctx, d.InvoiceRequest)
	c.ErrorIs(err, lightning.ErrHashInUse)

	// The payer holds no grudge against the route.
	settlesOnce(c)
}

func openInvoice(c *contract) {
	d := c.invoice()
	c.unknown(c.Payee.SettleInvoice(c.ctx, d.preimage))
	brief, cancel := context.WithTimeout(c.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := c.Payee.AwaitInvoice(brief, d.Hash)
	c.ErrorIs(err, context.DeadlineExceeded)

	c.NoError(c.Payee.CancelInvoice(c.ctx, d.Hash))
	invoice, err := c.Payee.AwaitInvoice(c.ctx, d.Hash)
	c.NoError(err)
	c.Equal(lightning.InvoiceCancelled, invoice.State)
}

func expiry(c *contract) {
	shortLived := func(d *deal) { d.Expiry = 5 * time.Second }
	held := c.invoice(shortLived)
	result := c.hold(c.ctx, held)
	unpaid := c.invoice(shortLived)

	invoice, err := c.Payee.AwaitInvoice(c.ctx, unpaid.Hash)
	c.NoError(err)
	c.Equal(lightning.InvoiceCancelled, invoice.State)
	c.unknown(c.pay(unpaid).err)
	c.ErrorIs(c.lookup(unpaid).err, lightning.ErrNotFound)

	// Expiry is checked before the hash, so this error says nothing about the payment.
	c.unknown(c.pay(held).err)
	c.invoiceIs(held, lightning.InvoiceHeld, held.Amount)
	c.NoError(c.Payee.SettleInvoice(c.ctx, held.preimage))
	c.succeeded(held, <-result)
}

func outlastsTimeout(c *contract) {
	impatient := func(d *deal) { d.Timeout = 2 * time.Second }
	settled, cancelled := c.invoice(impatient), c.invoice(impatient)
	success, failure := c.hold(c.ctx, settled), c.hold(c.ctx, cancelled)
	time.Sleep(cancelled.Timeout + 200*time.Millisecond)
	c.inFlight(settled)
	c.NoError(c.Payee.SettleInvoice(c.ctx, settled.preimage))
	c.NoError(c.Payee.CancelInvoice(c.ctx, cancelled.Hash))
	c.succeeded(settled, <-success)
	c.failed(<-failure, true)
	c.failed(c.lookup(cancelled), true)
}

func limits(c *contract) {
	balance, _ := c.balances()
	for _, overLimit := range []func(*deal){
		func(d *deal) { d.MaxFee = 0 },
		func(d *deal) { d.MaxFee = Fee(d.Amount) - 1 },
		func(d *deal) { d.MaxTimeLock = d.TimeLock + timeLockPadding + routerTimeLock - 1 },
		func(d *deal) { d.Amount, d.MaxFee = balance+protocol.Sat, balance },
	} {
		d := c.invoice(overLimit)
		c.failed(c.pay(d), false)
		c.invoiceIs(d, lightning.InvoiceOpen, 0)
	}
	for _, impossible := range []func(*deal){
		func(d *deal) { d.MaxTimeLock = d.TimeLock },
		func(d *deal) { d.Amount = 0 },
	} {
		d := c.invoice(impossible)
		c.unknown(c.pay(d).err)
		c.ErrorIs(c.lookup(d).err, lightning.ErrNotFound)
	}

	exact := c.invoice(func(d *deal) {
		d.MaxFee, d.MaxTimeLock = Fee(d.Amount), d.TimeLock+timeLockPadding+routerTimeLock
	})
	result := c.hold(c.ctx, exact)
	c.NoError(c.Payee.SettleInvoice(c.ctx, exact.preimage))
	c.succeeded(exact, <-result)
}

func outlivesCaller(c *contract) {
	d := c.invoice()
	caller, hangUp := context.WithCancel(c.ctx)
	result := c.hold(caller, d)
	hangUp()
	c.ErrorIs((<-result).err, context.Canceled)
	c.inFlight(d)
	c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
	c.succeeded(d, c.await(d))
}

func manyAtOnce(c *contract) {
	deals := make([]deal, 32)
	results := make(chan outcome, len(deals))
	for i := range deals {
		deals[i] = c.invoice()
		go func() { results <- c.pay(deals[i]) }()
	}
	for _, d := range deals {
		_, err := c.Payee.AwaitInvoice(c.ctx, d.Hash)
		c.NoError(err)
	}
	byPreimage := map[protocol.Preimage]deal{}
	for _, d := range deals {
		c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
		byPreimage[d.preimage] = d
	}
	for range deals {
		got := <-results
		c.succeeded(byPreimage[got.payment.Preimage], got)
	}
}

func payeeCrash(c *contract) {
	d, unpaid := c.invoice(), c.invoice()
	result := c.hold(c.ctx, d)
	// lnd reports a hold one write before it is safe from a crash. A later payment's end shows that write done.
	later := c.invoice()
	ended := c.hold(c.ctx, later)
	c.NoError(c.Payee.SettleInvoice(c.ctx, later.preimage))
	c.succeeded(later, <-ended)
	broken := make(chan error, 1)
	go func() {
		_, err := c.Payee.AwaitInvoice(c.ctx, unpaid.Hash)
		broken <- err
	}()

	c.Payee.Kill()
	c.unknown(<-broken)
	c.unknown(c.Payee.SettleInvoice(c.ctx, d.preimage))
	c.inFlight(d)

	c.NoError(c.Payee.Restart(c.ctx))
	invoice, err := c.Payee.AwaitInvoice(c.ctx, d.Hash)
	c.NoError(err)
	c.Equal(lightning.InvoiceHeld, invoice.State)
	c.NoError(c.Payee.SettleInvoice(c.ctx, d.preimage))
	c.succeeded(d, <-result)
}

func payerCrash(c *contract) {
	settled, cancelled := c.invoice(), c.invoice()
	result := c.hold(c.ctx, settled)
	c.hold(c.ctx, cancelled)

	c.Payer.Kill()
	c.unknown((<-result).err)
	c.unknown(c.lookup(settled).err)
	c.NoError(c.Payee.SettleInvoice(c.ctx, settled.preimage))
	c.NoError(c.Payee.CancelInvoice(c.ctx, cancelled.Hash))

	c.NoError(c.Payer.Restart(c.ctx))
	c.succeeded(settled, c.await(settled))
	c.failed(c.await(cancelled), true)
}

func timeLockRunsOut(c *contract) {
	d := c.invoice(func(d *deal) { d.TimeLock = minTimeLock })
	result := c.hold(c.ctx, d)
	c.NoError(c.Mine(c.ctx, d.TimeLock+timeLockPadding-holdExpiryDelta-1))
	c.invoiceIs(d, lightning.InvoiceHeld, d.Amount)
	c.NoError(c.Mine(c.ctx, 1))
	c.failed(<-result, true)
	c.ErrorIs(c.Payee.SettleInvoice(c.ctx, d.preimage), lightning.ErrCancelled)
}
