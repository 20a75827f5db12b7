package buyer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

// collectFor is how long a paid result is sought: as long as a seller keeps it by default.
const collectFor = 7 * 24 * time.Hour

// collect is the step for job.Collecting. It never pays, whatever the provider asks.
func (b *Buyer) collect(ctx context.Context, j *job.Job) error {
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, 5*time.Minute) {
		answer, err := b.call(ctx, j, tokenOf(j))
		failure, failed := errors.AsType[unreachable](err)
		var why string
		switch {
		case err != nil && !failed:
			return err
		case err == nil && isResult(j, answer):
			return b.deliver(j, answer)
		case failure.cause == job.CauseNoResult:
			why = failure.reason
		case err == nil && isFinalRefusal(j, answer):
			why = fmt.Sprintf("the provider answered with status %d", answer.status)
		case b.ledger.Now().Sub(j.SettledAt) > collectFor:
			why = "the provider could not be reached again"
		}
		if why != "" {
			return b.driver.Move(j, j.Explain(job.Failed, job.CauseNoResult, "the payment was taken and no result came: "+why))
		}
		if err == nil {
			b.market.Forget(j.Counterparty) // a proxy may be answering for a provider that has moved
		}
		if !bell.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func isResult(j *job.Job, answer reply) bool {
	return answer.status == http.StatusOK || j.Counterparty == "" && answer.status/100 == 2
}

// isFinalRefusal does not believe a 404 or the like from a proxy whose pod may come back.
func isFinalRefusal(j *job.Job, answer reply) bool {
	refused := answer.status < 500 && answer.status >= 300 && answer.status != http.StatusTooManyRequests && answer.status != http.StatusRequestTimeout
	return answer.status == http.StatusPaymentRequired || refused && (j.Counterparty == "" || answer.refusal().Cause != "")
}

func (b *Buyer) deliver(j *job.Job, answer reply) error {
	j.Proof, _ = protocol.ParsePreimage(answer.header.Get(l402.HeaderProof)) // Review checks it
	return b.driver.Commit(j, func(tx *ledger.Tx, j *job.Job) error {
		if err := tx.Move(j, job.ResultReceived); err != nil {
			return err
		}
		return tx.PutPayload(j, ledger.Result, answer.payload())
	})
}
