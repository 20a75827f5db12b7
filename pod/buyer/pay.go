package buyer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	routeTimeout = 30 * time.Second
	// unsentAfter is how long after our last try a node that has not heard of a payment is believed.
	unsentAfter = 15 * time.Second
	askWhyFor   = 3 * time.Second
)

// payFirst makes the first try at a payment, when anything the node knows of its hash cannot be ours.
func (b *Buyer) payFirst(ctx context.Context, j *job.Job) error {
	payment, err := b.whileRevealing(ctx, j, b.send)
	if errors.Is(err, lightning.ErrHashInUse) {
		j.PaymentHash = protocol.Hash{}
		return b.driver.Move(j, j.Explain(job.Failed, job.CauseBadQuote, reusedHash))
	} else if err != nil {
		return err
	}
	return b.conclude(ctx, j, payment)
}

// resumePayment is the step for job.Paying. The reservation stays until the node says
// how the payment ended, or it is proved lost: a held one can settle long after its invoice expired.
func (b *Buyer) resumePayment(ctx context.Context, j *job.Job) error {
	age := b.ledger.Now().Sub(j.UpdatedAt)
	payment, err := b.whileRevealing(ctx, j, func(ctx context.Context, j *job.Job) (lightning.Payment, error) {
		payment, err := b.awaitPayment(ctx, j.PaymentHash)
		if !errors.Is(err, lightning.ErrNotFound) || b.ledger.Now().Sub(j.UpdatedAt) > sendWithin {
			return payment, err
		}
		if halted, err := ledger.Read(ctx, b.ledger, b.options.Gate.Halted); halted || err != nil {
			return payment, errors.Join(err, errors.New("spending is stopped, so the payment is not sent again"))
		}
		return b.send(ctx, j) // the node itself refuses to pay one hash twice
	})
	switch {
	case errors.Is(err, errLost):
		return b.driver.Move(j, j.Explain(job.PaymentLost, job.CauseNoPayment, errLost.Error()))
	case errors.Is(err, lightning.ErrNotFound) && age > sendWithin+unsentAfter:
		return b.driver.Move(j, j.Explain(job.TimedOut, job.CauseNoPayment, "the Lightning node never sent the payment"))
	case err != nil:
		return err
	}
	return b.conclude(ctx, j, payment)
}

func (b *Buyer) send(ctx context.Context, j *job.Job) (lightning.Payment, error) {
	return b.node.Pay(ctx, lightning.PaymentRequest{
		Invoice: j.Invoice, MaxFee: j.FeeLimit, MaxTimeLock: uint32(b.rules.MaxTimeLock), Timeout: routeTimeout,
	})
}

// whileRevealing runs pay. If we hold the preimage, it meanwhile shows it to the provider, who does nothing without it.
func (b *Buyer) whileRevealing(ctx context.Context, j *job.Job, pay func(context.Context, *job.Job) (lightning.Payment, error)) (lightning.Payment, error) {
	if j.Preimage.IsZero() {
		return pay(ctx, j)
	}
	revealing, stop := context.WithCancel(ctx)
	var reveal sync.WaitGroup
	defer reveal.Wait()
	defer stop()
	reveal.Go(func() {
		for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
			answer, _ := b.call(revealing, j, tokenOf(j))
			ended := answer.status == http.StatusOK || answer.status == http.StatusPaymentRequired
			if ended || b.ledger.Now().After(j.Deadline) || !bell.Sleep(revealing, pause) {
				return
			}
		}
	})
	return pay(ctx, j)
}

func tokenOf(j *job.Job) *l402.Token { return &l402.Token{Macaroon: j.Macaroon, Preimage: j.Preimage} }

func (b *Buyer) conclude(ctx context.Context, j *job.Job, payment lightning.Payment) error {
	switch {
	case payment.State == lightning.PaymentSucceeded:
		j.Preimage, j.Fee, j.Deadline = payment.Preimage, payment.Fee, b.ledger.Now().Add(patience)
		if j.Counterparty == "" { // an ordinary service may answer a token only once
			return b.driver.Move(j, job.PaymentSettled)
		}
		return b.driver.Note(j, job.PaymentSettled)
	case payment.State != lightning.PaymentFailed:
		return fmt.Errorf("the node stopped following a payment that is %s", payment.State)
	case payment.Rejected:
		cause, reason := b.askWhy(ctx, j)
		return b.driver.Move(j, j.Explain(job.Failed, cause, reason+", so the payment came back"))
	default:
		return b.driver.Move(j, j.Explain(job.Failed, job.CauseNoPayment, "the payment failed: "+payment.Failure))
	}
}

// askWhy gets the reason for a cancelled payment, which Lightning does not carry.
// Whatever the provider says, it cannot talk its way out of the failure.
func (b *Buyer) askWhy(ctx context.Context, j *job.Job) (job.Cause, string) {
	var answer reply
	if j.Counterparty != "" {
		ctx, cancel := context.WithTimeout(ctx, askWhyFor)
		defer cancel()
		answer, _ = b.call(ctx, j, nil)
	}
	switch answer.refusal().Cause {
	case job.CauseWorkFailed:
		return job.CauseWorkFailed, "the provider's agent failed"
	case job.CauseDeadline:
		return job.CauseDeadline, "the provider missed its deadline"
	default:
		return job.CauseInterrupted, "the provider cancelled the job"
	}
}
