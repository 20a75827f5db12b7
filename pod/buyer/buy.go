package buyer

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

const (
	maxOpenPurchases = 1000
	maxTargetLength  = 2048
	// orderWithin keeps a purchase that an outage held up from being made long after it was wanted.
	orderWithin = 5 * time.Minute
)

// Errors with which Buy and Review turn a caller away. Nothing was saved or spent.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrTooDear  = errors.New("the price is above the maximum given")
	ErrConflict = errors.New("this idempotency key was used for another purchase")
	ErrNotReady = errors.New("the pod cannot buy now")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Order asks for one job.
type Order struct {
	// Origin says who asks: "agent", "owner", or a schedule.
	Origin string
	// Key makes the repeats of an order from one origin a single purchase.
	Key string
	// Target is a listing's address, or a URL that the owner allowed.
	Target string
	Input  job.Payload
	// MaxPrice may be zero for a listing, which then costs its listed price.
	MaxPrice protocol.Msat
}

// Buy saves a purchase with the gate's verdict on it, and returns at once.
// Repeating an order's Key returns the same purchase as it now stands.
func (b *Buyer) Buy(ctx context.Context, order Order) (job.Job, error) {
	j, err := b.draft(order)
	if err != nil {
		return job.Job{}, err
	}
	if order.Key != "" {
		if earlier, err := b.ledger.Job(ctx, j.ID); !errors.Is(err, ledger.ErrNotFound) {
			return sameOrder(earlier, j, err)
		}
	}
	if _, err := b.options.Network(); err != nil {
		return job.Job{}, fmt.Errorf("%w: its Lightning node is not ready; `souk-pod doctor` tells the owner why", ErrNotReady)
	}
	if b.driver.Len() >= maxOpenPurchases {
		return job.Job{}, fmt.Errorf("%w: %d purchases are still open", ErrNotReady, maxOpenPurchases)
	}
	intent, err := b.Intend(ctx, order)
	if err != nil {
		return job.Job{}, err
	}
	intent.JobID = j.ID
	repeated := false
	err = b.driver.Commit(&j, func(tx *ledger.Tx, j *job.Job) error {
		if earlier, err := tx.Job(j.ID); !errors.Is(err, ledger.ErrNotFound) {
			repeated = true
			*j, err = sameOrder(earlier, *j, err)
			return err
		}
		return b.decide(tx, j, intent, order.Input)
	})
	if err != nil {
		return job.Job{}, err
	}
	if !repeated {
		b.driver.Drive(j)
	}
	return j, nil
}

// Wait returns a purchase once it has ended, or as it stands when patience runs out.
func (b *Buyer) Wait(ctx context.Context, id string, patience time.Duration) (job.Job, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	j, err := b.ledger.Await(waiting, id, func(j job.Job) bool { return j.State.IsFinal() || j.Direction != job.Outgoing })
	switch {
	case j.Direction == job.Incoming:
		return job.Job{}, fmt.Errorf("job %.64q: %w", id, ledger.ErrNotFound)
	case errors.Is(err, context.DeadlineExceeded):
		return j, ctx.Err()
	default:
		return j, err
	}
}

func (b *Buyer) draft(order Order) (job.Job, error) {
	if len(order.Input.Body) > job.MaxInput {
		return job.Job{}, invalid("the input is larger than %d bytes", job.MaxInput)
	}
	if kind := order.Input.ContentType; kind != "" {
		if _, _, err := mime.ParseMediaType(kind); err != nil || len(kind) > 255 || strings.ContainsAny(kind, "\r\n\x00") {
			return job.Job{}, invalid("%.40q is not a content type", kind)
		}
	}
	j := job.Job{Direction: job.Outgoing, Target: strings.TrimSpace(order.Target), InputHash: order.Input.Hash()}
	if !isURL(j.Target) {
		address, err := protocol.ParseAddress(j.Target)
		if err != nil {
			return job.Job{}, invalid("%w", err)
		}
		j.Target = address.String()
	}
	if order.Key == "" {
		order.Key = rand.Text()
	}
	// The provider sees neither the caller's key nor its origin.
	j.RequestKey = job.ID(b.options.SecretKey, order.Origin+"\n"+order.Key)
	j.ID = job.ID(b.market.PubKey(), j.RequestKey)
	return j, nil
}

func sameOrder(earlier, repeat job.Job, err error) (job.Job, error) {
	if err == nil && (earlier.Target != repeat.Target || earlier.InputHash != repeat.InputHash) {
		return job.Job{}, ErrConflict
	}
	return earlier, err
}

func isURL(target string) bool {
	return strings.HasPrefix(target, "https://") || strings.HasPrefix(target, "http://")
}

// Intend works out what an order would ask of the gate, without saving or spending anything.
func (b *Buyer) Intend(ctx context.Context, order Order) (intent job.Intent, err error) {
	if order.MaxPrice < 0 || order.MaxPrice > protocol.MaxAmount || len(order.Target) > maxTargetLength {
		return intent, invalid("the maximum price or the address is out of range")
	}
	if target := strings.TrimSpace(order.Target); isURL(target) {
		intent, err = b.intendURL(target, order.MaxPrice)
	} else {
		intent, err = b.intendListing(ctx, target, order.MaxPrice)
	}
	intent.Origin, intent.InputHash, intent.FeeLimit = order.Origin, order.Input.Hash().String(), b.rules.FeeLimit(intent.Price)
	return intent, err
}

func (b *Buyer) intendURL(target string, maxPrice protocol.Msat) (job.Intent, error) {
	if parsed, err := url.Parse(target); err != nil || !b.rules.allows(parsed) {
		return job.Intent{}, invalid("the owner has not listed this URL under buying.allowed_urls")
	}
	if maxPrice == 0 {
		return job.Intent{}, invalid("a URL has no listed price, so give a maximum price")
	}
	return job.Intent{Target: target, Price: maxPrice, Rank: protocol.UnreviewedRank}, nil
}

func (b *Buyer) intendListing(ctx context.Context, target string, maxPrice protocol.Msat) (job.Intent, error) {
	address, err := protocol.ParseAddress(target)
	if err != nil {
		return job.Intent{}, invalid("%w", err)
	}
	if address.Provider == b.market.PubKey() {
		return job.Intent{}, invalid("a pod cannot buy from itself")
	}
	offer, err := b.market.Lookup(ctx, address)
	if err != nil {
		return job.Intent{}, err
	}
	if maxPrice > 0 && offer.Price > maxPrice {
		return job.Intent{}, fmt.Errorf("%w: it is listed at %v", ErrTooDear, offer.Price)
	}
	demoted, err := ledger.Read(ctx, b.ledger, func(tx *ledger.Tx) (string, error) { return demotion(tx, offer.Provider) })
	return job.Intent{
		Target: address.String(), Provider: offer.Provider, Tags: offer.Tags, Price: offer.Price,
		Rank: offer.Rank, Anchored: offer.Anchored, Demoted: demoted != "",
	}, err
}

var eventOf = map[job.Verdict]job.Event{job.Run: job.Allowed, job.Delay: job.Postponed, job.Ask: job.Referred}

func (b *Buyer) decide(tx *ledger.Tx, j *job.Job, intent job.Intent, input job.Payload) error {
	decision, err := b.options.Gate.Decide(tx, intent)
	if err != nil {
		return fmt.Errorf("consult the gate: %w", err)
	}
	encoded, _ := json.Marshal(intent)
	j.Intent, j.Counterparty, j.Amount, j.FeeLimit = string(encoded), intent.Provider, intent.Price, intent.FeeLimit
	if b.rules.HoldPreimage && intent.Provider != "" {
		j.Preimage = protocol.NewPreimage()
	}
	// A provider that holds our money up would only be left with one more unpaid invoice.
	if decision.Verdict == job.Run && intent.Demoted {
		if refusal, err := b.checkExposure(tx, j); err != nil {
			return err
		} else if refusal != "" {
			decision.Verdict, decision.Reasons = job.Deny, []string{refusal}
		}
	}
	event, passes := eventOf[decision.Verdict]
	switch reasons := strings.Join(decision.Reasons, "; "); {
	case !passes:
		event = j.Explain(job.Denied, job.CauseGate, reasons)
	case event != job.Allowed:
		j.Reason, j.Deadline = reasons, decision.Until
	}
	if err := tx.Move(j, event); err != nil {
		return err
	}
	if passes {
		if err := tx.PutPayload(j, ledger.Input, input); err != nil {
			return err
		}
	}
	return tx.Record(j, "gate_decided", receipt{decision, &intent})
}

// receipt is the record of one decision of the gate.
type receipt struct {
	job.Decision
	Intent *job.Intent `json:"intent,omitempty"`
}

// awaitOwner is the step for job.Delayed and job.Asking. The owner's answer is a move in the ledger.
func (b *Buyer) awaitOwner(ctx context.Context, j *job.Job) error {
	waiting, cancel := context.WithTimeout(ctx, j.Deadline.Sub(b.ledger.Now()))
	defer cancel()
	answered, err := b.ledger.Await(waiting, j.ID, func(now job.Job) bool { return now.State != j.State })
	switch {
	case err == nil:
		*j = answered
		return nil
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case j.State == job.Asking:
		return b.driver.Move(j, j.Explain(job.TimedOut, job.CauseGate, "the owner did not approve it in time"))
	case b.ledger.Now().Sub(j.Deadline) > orderWithin:
		return b.driver.Move(j, j.Explain(job.Denied, job.CauseGate, "the pod was down when its delay ended"))
	default:
		return b.driver.Move(j, job.TimedOut)
	}
}
