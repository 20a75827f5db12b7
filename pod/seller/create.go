package seller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// payWithin is how long an invoice can be paid.
const payWithin = 2 * time.Minute

var errHashInUse = l402.Refusal{Cause: job.CauseConflict, Message: "that payment hash has been used before"}

func unavailable(message string) error {
	return l402.Refusal{Cause: job.CauseUnavailable, Message: message}
}

// create saves a new job, if it can be done. Every refusal comes before the invoice.
func (s *Seller) create(ctx context.Context, id string, call *request) (job.Job, error) {
	service := s.service(call.listing.String())
	if err := s.checkCanTake(ctx, service, call); err != nil {
		return job.Job{}, err
	}
	j, err := s.draft(id, service, call)
	if err != nil {
		return job.Job{}, err
	}
	from, err := s.sourceOf(ctx, call)
	if err != nil {
		return job.Job{}, err
	}
	displaced, err := s.roster.admit(j, from, len(call.input.Body))
	if err != nil {
		return job.Job{}, err
	}
	for _, id := range displaced {
		// One that has just been paid stays, and so does one that is still being invoiced.
		_ = s.interrupt(context.WithoutCancel(ctx), id, job.CauseUnpaid, "the invoice made room for others before it was paid", job.Invoiced)
	}
	err = s.driver.Commit(&j, func(tx *ledger.Tx, j *job.Job) error {
		if used, err := tx.HasPaymentHash(j.PaymentHash); err != nil {
			return err
		} else if used {
			return errHashInUse
		}
		if err := tx.Move(j, job.Requested); err != nil {
			return err
		}
		return tx.PutPayload(j, ledger.Input, call.input)
	})
	if err != nil {
		s.roster.forget(id)
		return job.Job{}, err
	}
	s.driver.Drive(j)
	return j, nil
}

func (s *Seller) checkCanTake(ctx context.Context, service *Service, call *request) error {
	switch {
	case service == nil:
		return l402.Refusal{Cause: job.CauseUnknownService, Message: "this provider has no such service"}
	case s.closing.Load():
		return unavailable("the provider is shutting down")
	case call.buyer == s.options.PubKey:
		return l402.Refusal{Cause: job.CauseForbidden, Message: "a pod cannot buy from itself"}
	case s.roster.load(call.listing.String()) >= service.terms.MaxJobs:
		return l402.Refusal{Cause: job.CauseBusy, Message: "the service is full; try again shortly"}
	}
	if err := service.checkInput(call.input.Body); err != nil {
		return err
	}
	if err := service.CheckAgent(ctx); err != nil {
		return unavailable("the service's agent is down")
	}
	if call.paymentHash.IsZero() {
		return nil
	}
	// The node refuses a second invoice itself, but not the hash of a payment it made.
	switch _, err := s.node.LookupPayment(ctx, call.paymentHash); {
	case err == nil:
		return errHashInUse
	case !errors.Is(err, lightning.ErrNotFound):
		return unavailable("the provider's Lightning node is not answering")
	}
	return nil
}

func (s *Seller) draft(id string, service *Service, call *request) (j job.Job, err error) {
	network, err := s.options.Network()
	if err != nil {
		return j, unavailable("the provider's Lightning node is not ready")
	}
	now := s.ledger.Now()
	j = job.Job{
		ID: id, Direction: job.Incoming, Counterparty: call.buyer, Target: call.listing.String(), InputHash: call.binding.BodyHash,
		Amount: service.listing.Price, Timeout: service.terms.Timeout, Deadline: now.Add(payWithin),
	}
	quote := protocol.Quote{
		Listing: call.listing, Buyer: call.buyer, Job: id, Amount: j.Amount,
		Network: network, IssuedAt: now, PayBy: j.Deadline, Timeout: j.Timeout,
	}
	if secret := protocol.NewPreimage(); call.paymentHash.IsZero() {
		j.Preimage, j.PaymentHash = secret, secret.Hash()
	} else {
		j.Proof, j.PaymentHash, quote.ProofHash = secret, call.paymentHash, secret.Hash()
	}
	quote.PaymentHash = j.PaymentHash
	if j.Macaroon, j.MacaroonID, err = s.options.Mint.Issue(id, j.PaymentHash, call.binding); err != nil {
		return j, fmt.Errorf("make a macaroon: %w", err)
	}
	if call.buyer != "" {
		event := quote.Event()
		err = protocol.Sign(event, s.options.SecretKey)
		j.Quote = event.String()
	}
	return j, err
}

// sourceOf names the queue that an unpaid job joins. Keys cost nothing, so only one that has paid before gets its own.
func (s *Seller) sourceOf(ctx context.Context, call *request) (string, error) {
	if call.buyer == "" {
		return "unsigned from " + call.network, nil
	}
	history, err := ledger.Read(ctx, s.ledger, func(tx *ledger.Tx) (ledger.History, error) { return tx.History(job.Incoming, call.buyer) })
	if history.Succeeded > 0 {
		return call.buyer, err
	}
	return "signed from " + call.network, err
}
