package buyer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

// MaxComment limits a review's comment, in characters.
const MaxComment = 2000

// ReviewRule says whether reviews are published. One makes the buyer, the amount and the payment hash public.
type ReviewRule string

// Whatever the rule, a review counts in this pod's own view of the provider.
const (
	ReviewsOn  ReviewRule = "on"
	ReviewsAsk ReviewRule = "ask" // only the owner's are published
	ReviewsOff ReviewRule = "off"
)

// Verdict is a rating of one purchase.
type Verdict struct {
	JobID   string
	Rating  float64
	Comment string
	ByOwner bool
}

// Review saves a verdict on a paid purchase, and publishes it with its evidence
// if the owner's rule allows. A later review of the same job replaces it.
func (b *Buyer) Review(ctx context.Context, verdict Verdict) (review ledger.Review, err error) {
	if !(verdict.Rating >= 0 && verdict.Rating <= 1) {
		return review, invalid("the rating must be from 0 to 1, such as 0.8")
	}
	if utf8.RuneCountInString(verdict.Comment) > MaxComment || !utf8.ValidString(verdict.Comment) {
		return review, invalid("the comment must be text of at most %d characters", MaxComment)
	}
	review = ledger.Review{
		JobID: verdict.JobID, Rating: max(verdict.Rating, 0), Comment: verdict.Comment, // max turns -0 into 0
		Published: b.rules.Reviews == ReviewsOn || b.rules.Reviews == ReviewsAsk && verdict.ByOwner,
	}
	var j job.Job
	var event *nostr.Event
	err = b.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		if j, err = tx.Job(verdict.JobID); err != nil {
			return err
		}
		if review.At, err = reviewDate(tx, &j); err != nil {
			return err
		}
		if event, err = b.signReview(&j, review); err != nil {
			return err
		}
		if err := tx.PutReview(&j, review); err != nil || !review.Published {
			return err
		}
		return tx.PutOutbox(event.ID, sdk.OutboxEntry(event))
	})
	if err != nil || !review.Published {
		return review, err
	}
	ctx = context.WithoutCancel(ctx)
	if _, err = b.market.Publish(ctx, event); errors.Is(err, sdk.ErrRefused) {
		review.Published = false
		err = errors.Join(err, b.ledger.Update(ctx, func(tx *ledger.Tx) error {
			if latest, err := tx.Review(&j); err != nil || latest.At.After(review.At) {
				return err
			}
			return tx.PutReview(&j, review)
		}))
	}
	return review, err
}

// reviewDate is later than the job's last review, since the newest one counts.
func reviewDate(tx *ledger.Tx, j *job.Job) (time.Time, error) {
	now := tx.Now().Truncate(time.Second)
	switch earlier, err := tx.Review(j); {
	case errors.Is(err, ledger.ErrNotFound):
		return now, nil
	case err != nil:
		return now, err
	case earlier.At.After(now.Add(10 * time.Second)):
		return now, fmt.Errorf("%w: this job's review keeps changing; wait a few seconds", ErrNotReady)
	case earlier.At.Before(now):
		return now, nil
	default:
		return earlier.At.Add(time.Second), nil
	}
}

func (b *Buyer) signReview(j *job.Job, review ledger.Review) (*nostr.Event, error) {
	switch {
	case j.Direction != job.Outgoing:
		return nil, fmt.Errorf("job %.64q: %w", j.ID, ledger.ErrNotFound)
	case j.State.Status() != job.StatusSettled:
		return nil, invalid("only a job that was paid for can be reviewed, and this one is %s", j.State.Status())
	case j.Quote == "":
		return nil, invalid("an ordinary L402 service gives no quote, so it cannot be reviewed")
	}
	// The quote's network was checked before paying, and the node need not be up now.
	var signed nostr.Event
	if err := json.Unmarshal([]byte(j.Quote), &signed); err != nil {
		return nil, err
	}
	quote, err := protocol.VerifyQuote(j.Quote, signed.Tags.Find("network")[1])
	if err != nil {
		return nil, err
	}
	evidence := j.Preimage
	if !quote.ProofHash.IsZero() {
		evidence = j.Proof
	}
	if evidence.Hash() != quote.Evidence() {
		return nil, invalid("the provider has not given the proof of payment that a review needs")
	}
	event := protocol.Review{Quote: quote, QuoteJSON: j.Quote, Preimage: evidence, Rating: review.Rating, Comment: review.Comment}.Event(review.At)
	return event, protocol.Sign(event, b.options.SecretKey)
}
