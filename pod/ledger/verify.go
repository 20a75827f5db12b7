package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	maxProblems     = 100
	parallelLookups = 16
)

// Audit is what Verify found.
type Audit struct {
	Records  int64    `json:"records"`
	Head     string   `json:"head" doc:"The newest hash. Keep it elsewhere to detect a rewritten chain."`
	Jobs     int64    `json:"jobs"`
	Open     int64    `json:"open" doc:"Jobs whose money is still moving, and so cannot be compared yet."`
	Problems []string `json:"problems" doc:"The first 100."`
}

func (a *Audit) problem(format string, args ...any) {
	if len(a.Problems) < maxProblems {
		a.Problems = append(a.Problems, fmt.Sprintf(format, args...))
	}
}

// Books is the node's own record of payments.
type Books interface {
	LookupInvoice(ctx context.Context, hash protocol.Hash) (lightning.Invoice, error)
	LookupPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error)
}

// Verify checks the hash chain, and every job against the chain, the totals and the node.
// An error means that it could not look; what it found is in the Audit. progress, if
// not nil, hears how many jobs are done.
func (l *Ledger) Verify(ctx context.Context, node Books, progress func(jobs int64)) (Audit, error) {
	return Read(ctx, l, func(tx *Tx) (Audit, error) {
		audit := Audit{Problems: []string{}}
		if err := tx.verifyChain(ctx, &audit); err != nil {
			return audit, err
		}
		return audit, tx.verifyJobs(ctx, node, &audit, progress)
	})
}

func (tx *Tx) verifyChain(ctx context.Context, audit *Audit) error {
	var record Record
	return tx.Each(record.fields(), func() error {
		if record.Hash != record.chain(audit.Head) {
			audit.problem("the chain breaks at record %d: it was changed, or its job or the record before it was removed", record.Seq)
		}
		audit.Records++
		audit.Head = record.Hash
		return ctx.Err()
	}, selectRecords+"ORDER BY records.seq")
}

func (tx *Tx) verifyJobs(ctx context.Context, node Books, audit *Audit, progress func(int64)) error {
	sums := map[job.Direction]Totals{}
	for filter := (Filter{}); ; {
		page, err := tx.List(filter, pageSize)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return tx.verifyTotals(sums, audit)
		}
		for _, j := range page {
			if err := tx.verifyAgainstChain(&j, audit); err != nil {
				return err
			}
			switch sum := sums[j.Direction]; j.State.Status() {
			case job.StatusSettled:
				sums[j.Direction] = Totals{sum.Jobs + 1, sum.Amount + j.Amount, sum.Fees + j.Fee}
			case job.StatusPending:
				audit.Open++
			}
			audit.Jobs++
			filter.Before = j.Seq
		}
		if err := verifyAgainstNode(ctx, node, page, audit); err != nil {
			return err
		}
		if progress != nil {
			progress(audit.Jobs)
		}
	}
}

func (tx *Tx) verifyAgainstChain(j *job.Job, audit *Audit) error {
	var detail []byte
	err := tx.Get([]any{&detail}, `SELECT detail FROM records WHERE job = ? AND detail LIKE '{"state":%' ORDER BY seq DESC LIMIT 1`, j.Seq)
	if orZero(err) != nil {
		return err
	}
	var recorded Summary
	if json.Unmarshal(detail, &recorded) != nil || recorded != summarize(j) {
		audit.problem("job %s differs from its last record", j.ID)
	}
	return nil
}

func (tx *Tx) verifyTotals(sums map[job.Direction]Totals, audit *Audit) error {
	for _, direction := range []job.Direction{job.Outgoing, job.Incoming} {
		totals, err := tx.Settled(direction, time.Time{}, time.Time{})
		if err != nil {
			return err
		}
		if totals != sums[direction] {
			audit.problem("the %s total is %v, but its jobs add up to %v", direction, totals.Amount+totals.Fees, sums[direction].Amount+sums[direction].Fees)
		}
	}
	return nil
}

func verifyAgainstNode(ctx context.Context, node Books, jobs []job.Job, audit *Audit) error {
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(parallelLookups)
	differences := make([]string, len(jobs))
	for i, j := range jobs {
		if j.PaymentHash.IsZero() || j.State.Status() == job.StatusPending {
			continue
		}
		lookups.Go(func() (err error) {
			differences[i], err = compareWithNode(ctx, node, &j)
			return err
		})
	}
	if err := lookups.Wait(); err != nil {
		return fmt.Errorf("ask the Lightning node: %w", err)
	}
	for i, difference := range differences {
		if difference != "" {
			audit.problem("job %s is %s, but %s", jobs[i].ID, jobs[i].State.Status(), difference)
		}
	}
	return nil
}

// compareWithNode describes any difference between a job that has ended and the node's record.
func compareWithNode(ctx context.Context, node Books, j *job.Job) (difference string, err error) {
	var settled, pending bool
	var amount, fee protocol.Msat
	if j.Direction == job.Incoming {
		var invoice lightning.Invoice
		invoice, err = node.LookupInvoice(ctx, j.PaymentHash)
		settled, pending, amount = invoice.State == lightning.InvoiceSettled, invoice.State == lightning.InvoiceHeld, invoice.Paid
	} else {
		var payment lightning.Payment
		payment, err = node.LookupPayment(ctx, j.PaymentHash)
		settled, pending = payment.State == lightning.PaymentSucceeded, payment.State == lightning.PaymentInFlight && j.State != job.Lost
		amount, fee = payment.Amount, payment.Fee
	}
	switch {
	case err != nil && !errors.Is(err, lightning.ErrNotFound):
		return "", err
	case pending:
		return "the node still has its payment in flight", nil
	case settled && (j.State.Status() != job.StatusSettled || amount != j.Amount || fee != j.Fee):
		return fmt.Sprintf("the node settled %v with a fee of %v", amount, fee), nil
	case !settled && j.State.Status() == job.StatusSettled:
		return "the node has no settled payment for it", nil
	default:
		return "", nil
	}
}
