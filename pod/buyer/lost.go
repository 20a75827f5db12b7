package buyer

import (
	"context"
	"errors"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	// A payment that stays in flight is examined at intervals that grow from firstLook to lastLook.
	firstLook = 10 * time.Second
	lastLook  = 10 * time.Minute
	// lookWithin keeps a channel that has stalled from hiding the payment's outcome.
	lookWithin = 30 * time.Second
	// watchLostFor is well past the longest time lock, of two weeks.
	watchLostFor = 30 * 24 * time.Hour
)

var errLost = errors.New("the Lightning node stopped as it was sending the payment, which never left it; nothing was paid, so buy again")

// awaitPayment waits for a payment's outcome, or returns errLost. A node loses
// one only by stopping, which ends the first try and so leads here.
func (b *Buyer) awaitPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error) {
	for interval := firstLook; ; interval = min(2*interval, lastLook) {
		waiting, stopWaiting := context.WithTimeout(ctx, interval)
		payment, err := b.node.AwaitPayment(waiting, hash)
		stopWaiting()
		if !errors.Is(err, context.DeadlineExceeded) {
			return payment, err
		}
		looking, stopLooking := context.WithTimeout(ctx, lookWithin)
		lost, err := b.node.IsLost(looking, hash)
		stopLooking()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return lightning.Payment{}, err
		} else if lost {
			return lightning.Payment{}, errLost
		}
	}
}

// watchLost keeps the books and the limits right if the node ever says that a lost payment was made after all.
func (b *Buyer) watchLost(ctx context.Context) {
	for {
		if err := b.recheckLost(ctx); err != nil && ctx.Err() == nil {
			b.options.Logger.Debug("lost payments could not be checked", "error", err)
		}
		if !bell.Sleep(ctx, lastLook) {
			return
		}
	}
}

func (b *Buyer) recheckLost(ctx context.Context) error {
	for j, err := range b.ledger.All(ctx, ledger.Filter{Direction: job.Outgoing, Status: job.StatusExpired, Since: b.ledger.Now().Add(-watchLostFor)}) {
		if err != nil {
			return err
		} else if j.State != job.Lost {
			continue
		}
		switch payment, err := b.node.LookupPayment(ctx, j.PaymentHash); {
		case err != nil && !errors.Is(err, lightning.ErrNotFound):
			return err
		case payment.State == lightning.PaymentSucceeded:
			j.Preimage, j.Fee = payment.Preimage, payment.Fee
			const reason = "the Lightning node made the payment after it had been proved lost, and the input was no longer kept"
			b.options.Logger.Error(reason, "job", j.ID)
			if err := b.driver.Move(&j, j.Explain(job.PaymentSettled, job.CauseNoPayment, reason)); err != nil {
				return err
			}
		}
	}
	return nil
}
