package seller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	// callTimeout bounds a call that the node should answer at once.
	callTimeout = 10 * time.Second
	// replayGrace is how long a node that has just restarted may show a held invoice as open.
	replayGrace = 5 * time.Second
)

func memo(j *job.Job) string { return "souk job " + j.ID }

// issueInvoice is the step for job.Drafted.
func (s *Seller) issueInvoice(ctx context.Context, j *job.Job) (err error) {
	expiry := j.Deadline.Sub(s.ledger.Now())
	if expiry < time.Second {
		return s.findInvoice(ctx, j)
	}
	adding, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	j.Invoice, err = s.node.AddHoldInvoice(adding, lightning.InvoiceRequest{
		Hash: j.PaymentHash, Amount: j.Amount, Memo: memo(j), Expiry: expiry, TimeLock: timeLock(j.Timeout),
	})
	switch {
	case errors.Is(err, lightning.ErrHashInUse):
		return s.findInvoice(ctx, j)
	case err != nil:
		return err
	default:
		return s.driver.Note(j, job.InvoiceIssued)
	}
}

// findInvoice takes up the invoice of an earlier try, which the buyer may have been shown and have paid.
func (s *Seller) findInvoice(ctx context.Context, j *job.Job) error {
	looking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch existing, err := s.node.LookupInvoice(looking, j.PaymentHash); {
	case errors.Is(err, lightning.ErrNotFound):
		return s.driver.Move(j, j.Explain(job.Failed, job.CauseUnavailable, "the provider's Lightning node made no invoice"))
	case err != nil:
		return err
	case existing.Memo != memo(j):
		j.PaymentHash = protocol.Hash{} // it is someone else's invoice, and not ours to cancel
		return s.driver.Move(j, j.Explain(job.Failed, errHashInUse.Cause, errHashInUse.Message))
	default:
		j.Invoice = existing.Encoded
		return s.orRelease(ctx, j, s.driver.Move(j, job.InvoiceIssued))
	}
}

// awaitPayment is the step for job.Invoiced.
func (s *Seller) awaitPayment(ctx context.Context, j *job.Job) error {
	payBy := j.Deadline
	waiting, cancel := context.WithTimeout(ctx, max(payBy.Sub(s.ledger.Now()), replayGrace))
	defer cancel()
	invoice, err := s.node.AwaitInvoice(waiting, j.PaymentHash)
	const unpaid = "the invoice was not paid in time"
	switch {
	case err != nil && ctx.Err() == nil && waiting.Err() != nil:
		return s.driver.Move(j, j.Explain(job.TimedOut, job.CauseUnpaid, unpaid))
	case errors.Is(err, lightning.ErrNotFound) || err == nil && invoice.State == lightning.InvoiceCancelled:
		return s.driver.Move(j, j.Explain(job.InvoiceCancelled, job.CauseUnpaid, unpaid))
	case err != nil:
		return err
	case invoice.Paid < j.Amount:
		return s.giveBack(ctx, j, job.Failed, job.CauseUnpaid, fmt.Sprintf("the payment is less than %v", j.Amount))
	}
	j.Amount = invoice.Paid // Lightning lets a payer overpay
	if invoice.State == lightning.InvoiceSettled {
		return s.driver.Move(j, job.InvoiceSettled) // only a ledger restored from a backup is this far behind
	}
	// After an outage the payment may have been held for long already.
	heldSince := s.ledger.Now()
	if payBy.Before(heldSince) {
		heldSince = payBy
	}
	j.Deadline = heldSince.Add(j.Timeout)
	return s.orRelease(ctx, j, s.driver.Note(j, job.PaymentHeld))
}

// settle is the step for job.Settling.
func (s *Seller) settle(ctx context.Context, j *job.Job) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := s.node.SettleInvoice(ctx, j.Preimage); {
	case err == nil:
		return s.driver.Note(j, job.InvoiceSettled)
	case errors.Is(err, lightning.ErrCancelled) || errors.Is(err, lightning.ErrNotFound):
		return s.driver.Move(j, j.Explain(job.InvoiceCancelled, job.CauseInterrupted, "the payment went back before it could be taken"))
	default:
		return err // settling again finds out what happened
	}
}

// cancel is the step for job.Cancelling and job.Expiring.
func (s *Seller) cancel(ctx context.Context, j *job.Job) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := s.node.CancelInvoice(ctx, j.PaymentHash); {
	case err == nil || errors.Is(err, lightning.ErrNotFound):
		return s.driver.Move(j, job.InvoiceCancelled)
	case errors.Is(err, lightning.ErrAlreadySettled):
		return s.driver.Move(j, j.Explain(job.InvoiceSettled, "", ""))
	default:
		return err
	}
}

func (s *Seller) giveBack(ctx context.Context, j *job.Job, event job.Event, cause job.Cause, reason string) error {
	return s.orRelease(ctx, j, s.driver.Move(j, j.Explain(event, cause, reason)))
}

// orRelease takes the outcome of moving a job whose payment may be held and whose result is not saved.
// If the ledger cannot be written, the buyer's money must not wait for it.
func (s *Seller) orRelease(ctx context.Context, j *job.Job, err error) error {
	if err != nil && !errors.Is(err, ledger.ErrStale) && ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return errors.Join(err, s.node.CancelInvoice(ctx, j.PaymentHash))
	}
	return err
}
