package lightningtest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// Party is a node under test, with the controls that lightning.Node lacks.
type Party struct {
	lightning.Node
	// Balance is the node's balance once nothing is in flight.
	Balance func(ctx context.Context) (protocol.Msat, error)
	// Kill ends the node without warning.
	Kill func()
	// Restart returns once the killed node answers and can route.
	Restart func(ctx context.Context) error
}

// Rig is a payer and a payee on regtest, with one router between them that has lnd's default policy.
type Rig struct {
	Payer, Payee Party
	Mine         func(ctx context.Context, blocks uint32) error
}

// RunContract checks everything that package lightning promises. Nothing else may use the rig meanwhile.
func RunContract(t *testing.T, rig Rig) {
	for _, clause := range clauses {
		t.Run(clause.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			c := &contract{Assertions: require.New(t), Rig: rig, ctx: ctx}
			payerBefore, payeeBefore := c.balances()
			clause.check(c)
			payerAfter, payeeAfter := c.balances()
			c.Equal(c.paid+c.fees, payerBefore-payerAfter, "what the payer spent")
			c.Equal(c.paid, payeeAfter-payeeBefore, "what the payee earned")
		})
	}
}

// contract is the state of one clause. Only payments passed to succeeded may move money.
type contract struct {
	*require.Assertions
	Rig
	ctx        context.Context
	paid, fees protocol.Msat
}

// deal is one invoice and the request that pays it.
type deal struct {
	preimage protocol.Preimage
	lightning.InvoiceRequest
	lightning.PaymentRequest
}

type outcome struct {
	payment lightning.Payment
	err     error
}

func (c *contract) balances() (payer, payee protocol.Msat) {
	payer, err := c.Payer.Balance(c.ctx)
	c.NoError(err)
	payee, err = c.Payee.Balance(c.ctx)
	c.NoError(err)
	return payer, payee
}

func (c *contract) invoice(changes ...func(*deal)) deal {
	preimage := protocol.NewPreimage()
	d := deal{
		preimage:       preimage,
		InvoiceRequest: lightning.InvoiceRequest{Hash: preimage.Hash(), Amount: 50_123, Memo: "job №7", Expiry: time.Hour, TimeLock: 40},
		PaymentRequest: lightning.PaymentRequest{MaxFee: 5 * protocol.Sat, MaxTimeLock: 500, Timeout: time.Minute},
	}
	for _, change := range changes {
		change(&d)
	}
	var err error
	d.Invoice, err = c.Payee.AddHoldInvoice(c.ctx, d.InvoiceRequest)
	c.NoError(err)
	return d
}

// hold starts paying and returns once the payee holds the money.
func (c *contract) hold(ctx context.Context, d deal) <-chan outcome {
	result := make(chan outcome, 1)
	waiting, paymentEnded := context.WithCancel(c.ctx)
	defer paymentEnded()
	go func() {
		payment, err := c.Payer.Pay(ctx, d.PaymentRequest)
		result <- outcome{payment, err}
		paymentEnded()
	}()
	held, err := c.Payee.AwaitInvoice(waiting, d.Hash)
	if err != nil && len(result) > 0 {
		c.Failf("the payment was never held", "%+v", <-result)
	}
	c.NoError(err)
	c.Equal(lightning.Invoice{State: lightning.InvoiceHeld, Encoded: d.Invoice, Memo: d.Memo, Amount: d.Amount, Paid: d.Amount}, held)
	return result
}

func (c *contract) pay(d deal) outcome {
	payment, err := c.Payer.Pay(c.ctx, d.PaymentRequest)
	return outcome{payment, err}
}

func (c *contract) await(d deal) outcome {
	payment, err := c.Payer.AwaitPayment(c.ctx, d.Hash)
	return outcome{payment, err}
}

func (c *contract) lookup(d deal) outcome {
	payment, err := c.Payer.LookupPayment(c.ctx, d.Hash)
	return outcome{payment, err}
}

func (c *contract) invoiceIs(d deal, state lightning.InvoiceState, paid protocol.Msat) {
	invoice, err := c.Payee.LookupInvoice(c.ctx, d.Hash)
	c.NoError(err)
	c.Equal(state, invoice.State)
	c.Equal(paid, invoice.Paid)
}

func (c *contract) inFlight(d deal) {
	got := c.lookup(d)
	c.NoError(got.err)
	c.Equal(lightning.PaymentInFlight, got.payment.State)
	c.Zero(got.payment.Preimage)
	c.False(c.isLost(d))
}

func (c *contract) isLost(d deal) bool {
	lost, err := c.Payer.IsLost(c.ctx, d.Hash)
	c.NoError(err)
	return lost
}

func (c *contract) succeeded(d deal, got outcome) {
	c.NoError(got.err)
	c.Equal(lightning.Payment{State: lightning.PaymentSucceeded, Amount: d.Amount, Fee: Fee(d.Amount), Preimage: d.preimage}, got.payment)
	c.False(c.isLost(d))
	c.paid += d.Amount
	c.fees += Fee(d.Amount)
}

func (c *contract) failed(got outcome, rejected bool) {
	c.NoError(got.err)
	c.Equal(lightning.PaymentFailed, got.payment.State)
	c.Equal(rejected, got.payment.Rejected, got.payment.Failure)
	c.NotEmpty(got.payment.Failure)
	c.Zero(got.payment.Preimage)
	c.Zero(got.payment.Fee)
}

// unknown checks that an error claims no fact.
func (c *contract) unknown(err error) {
	c.Error(err)
	for _, fact := range []error{lightning.ErrNotFound, lightning.ErrHashInUse, lightning.ErrAlreadySettled, lightning.ErrCancelled} {
		c.NotErrorIs(err, fact)
	}
}
