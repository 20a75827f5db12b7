package buyer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

const (
	orderTimeout = 45 * time.Second
	// patience is how long past its promise a provider may be before it is overdue.
	patience = time.Minute
	// maxOverdue is more than one, because a node on the route can hold a payment up too.
	maxOverdue = 3
)

// orderRetries ride out a broken connection or a provider's restart.
var orderRetries = []time.Duration{0, 250 * time.Millisecond, time.Second, 3 * time.Second}

var refusalReasons = map[job.Cause]string{
	job.CauseUnknownService: "the provider no longer has this service",
	job.CauseInvalidInput:   "the provider does not accept this input",
	job.CauseUnauthorized:   "the provider did not accept this pod's signature; one of the two clocks may be wrong",
	job.CauseForbidden:      "the provider does not sell to this pod",
	job.CauseConflict:       "the provider knows this job as another",
	job.CauseBusy:           "the provider is full; try again shortly",
	job.CauseUnavailable:    "the provider cannot take jobs now",
	job.CauseUnpaid:         "the provider's invoice ran out before it was paid",
}

// order is the step for job.Cleared: it gets a bill, checks it, reserves its cost and pays.
func (b *Buyer) order(ctx context.Context, j *job.Job) error {
	j.Reason = "" // whatever it was waiting for is over
	if b.ledger.Now().Sub(j.UpdatedAt) > orderWithin {
		return b.driver.Move(j, j.Explain(job.TimedOut, job.CauseUnavailable, "the pod or its Lightning node was down for too long"))
	}
	network, err := b.options.Network()
	if err != nil {
		return err
	}
	answer, err := b.request(ctx, j)
	if failure, failed := errors.AsType[unreachable](err); failed {
		return b.driver.Move(j, j.Explain(job.Failed, failure.cause, failure.reason))
	} else if err != nil {
		return err
	}
	if answer.status != http.StatusPaymentRequired {
		return b.endUnbilled(j, answer)
	}
	billed := *j
	if err := b.checkBill(&billed, answer, network); err != nil {
		b.market.Forget(j.Counterparty) // the listing may simply have changed
		return b.driver.Move(j, j.Explain(job.Failed, job.CauseBadQuote, "nothing was paid, because "+err.Error()))
	}
	err = b.driver.Commit(j, func(tx *ledger.Tx, j *job.Job) error { return b.reserve(tx, j, billed) })
	if err != nil || j.State != job.Paying {
		return err
	}
	return b.payFirst(ctx, j)
}

// request asks for a bill. The Idempotency-Key makes every try the same job.
func (b *Buyer) request(ctx context.Context, j *job.Job) (answer reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	for try := 0; ; try++ {
		answer, err = b.call(ctx, j, nil)
		if try == 0 && answer.status == http.StatusUnauthorized && j.Counterparty != "" {
			b.market.Forget(j.Counterparty) // we may have signed an address that it has since changed
			continue
		}
		failure, failed := errors.AsType[unreachable](err)
		// An ordinary service takes no key, and might act on each try.
		if !failed || failure.lasting || try == len(orderRetries) || j.Counterparty == "" {
			return answer, err
		}
		if slept := bell.Sleep(ctx, orderRetries[try]); errors.Is(ctx.Err(), context.Canceled) {
			return reply{}, ctx.Err()
		} else if !slept {
			return reply{}, failure
		}
	}
}

// endUnbilled ends a purchase whose provider asked for no money.
func (b *Buyer) endUnbilled(j *job.Job, answer reply) error {
	if j.Counterparty == "" && answer.status/100 == 2 {
		j.Amount, j.FeeLimit = 0, 0
		return b.deliver(j, answer)
	}
	refusal := answer.refusal()
	reason, known := refusalReasons[refusal.Cause]
	if !known {
		refusal.Cause, reason = job.CauseUnreachable, fmt.Sprintf("the provider answered with status %d instead of a price", answer.status)
	}
	if refusal.Cause == job.CauseInvalidInput {
		j.Remark = fmt.Sprintf("%.*s", maxRemark, refusal.Message)
	}
	b.market.Forget(j.Counterparty)
	return b.driver.Move(j, j.Explain(job.Failed, refusal.Cause, reason))
}

// reserve moves j to job.Paying with the terms of billed, or ends it.
func (b *Buyer) reserve(tx *ledger.Tx, j *job.Job, billed job.Job) error {
	if used, err := tx.HasPaymentHash(billed.PaymentHash); err != nil {
		return err
	} else if used {
		return tx.Move(j, j.Explain(job.Failed, job.CauseBadQuote, reusedHash))
	}
	decision, err := b.confirm(tx, &billed)
	if err != nil {
		return fmt.Errorf("consult the gate: %w", err)
	}
	if err := tx.Record(j, "gate_checked_again", receipt{Decision: decision}); err != nil {
		return err
	}
	if decision.Verdict != job.Run {
		return tx.Move(j, j.Explain(job.Denied, job.CauseGate, strings.Join(decision.Reasons, "; ")))
	}
	*j = billed
	return tx.Move(j, job.Reserved)
}

const reusedHash = "nothing was paid, because the invoice's payment hash has been used before"

func (b *Buyer) confirm(tx *ledger.Tx, j *job.Job) (job.Decision, error) {
	var intent job.Intent
	if err := json.Unmarshal([]byte(j.Intent), &intent); err != nil {
		return job.Decision{}, err
	}
	if refusal, err := b.checkExposure(tx, j); err != nil || refusal != "" {
		return job.Decision{Verdict: job.Deny, Reasons: []string{refusal}}, err
	}
	// A URL's bill may be less than the most that the gate allowed, and the gate judges that most.
	return b.options.Gate.Confirm(tx, j, intent)
}

// checkExposure says why j's provider may get no further payment now, or nothing.
func (b *Buyer) checkExposure(tx *ledger.Tx, j *job.Job) (refusal string, err error) {
	if j.Counterparty == "" {
		return "", nil
	}
	switch exposure, err := tx.Exposure(j.Counterparty); {
	case exposure.Overdue >= maxOverdue:
		return "this provider is sitting on earlier payments or results", nil
	case exposure.Reserved > 0 && exposure.Reserved+j.Amount+j.FeeLimit > b.rules.MaxPending.Msat:
		return fmt.Sprintf("more than %v would be pending with this provider; wait for its other jobs", b.rules.MaxPending), nil
	default:
		return "", err
	}
}
