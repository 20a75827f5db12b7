package relay

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/fiatjaf/eventstore"
	"github.com/fiatjaf/khatru"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

// refuse words a reason as NIP-01 asks: a prefix such as "invalid", a colon and a sentence.
func refuse(format string, args ...any) error { return store.Refusal(fmt.Sprintf(format, args...)) }

// newPipeline runs the policies in khatru. Its last hooks end the pipeline, because the store decides
// the rest in one transaction, and does so while the connection reads on.
func newPipeline(policies []Policy) *khatru.Relay {
	pipeline := khatru.NewRelay()
	pipeline.RejectEvent = policies
	handOver := func(context.Context, *nostr.Event) error { return eventstore.ErrDupEvent }
	pipeline.StoreEvent = append(pipeline.StoreEvent, handOver)
	pipeline.ReplaceEvent = append(pipeline.ReplaceEvent, handOver)
	return pipeline
}

// vouches reports whether an event's author is the one who brings it, which NIP-70 asks of protected events.
type vouches func(pubkey string) bool

func nobody(string) bool    { return false }
func everybody(string) bool { return true }

// admit applies every rule that needs no stored event, the cheapest first.
func (r *Relay) admit(ctx context.Context, event *nostr.Event, vouched vouches) error {
	for _, rule := range [...]func(*Relay, *nostr.Event) error{
		(*Relay).checkKind, (*Relay).checkTags, (*Relay).checkDate, (*Relay).checkAuthor,
	} {
		if err := rule(r, event); err != nil {
			return err
		}
	}
	if err := protocol.CheckEvent(event); err != nil {
		return refuse("invalid: %v", err)
	}
	if isProtected(event) && !vouched(event.PubKey) {
		return errProtected
	}
	if _, err := r.pipeline.AddEvent(ctx, event); err != nil {
		return store.Refusal(err.Error())
	}
	return nil
}

const errProtected store.Refusal = "auth-required: this event may be published only by its author"

func isProtected(event *nostr.Event) bool {
	return slices.ContainsFunc(event.Tags, func(tag nostr.Tag) bool { return len(tag) > 0 && tag[0] == "-" })
}

func (r *Relay) checkKind(event *nostr.Event) error {
	switch {
	case event.Kind == protocol.KindRelayAuth:
		return refuse("invalid: send kind %d in an AUTH message", event.Kind)
	case event.Kind == protocol.KindAssertion:
		if event.PubKey != r.opts.Self {
			return refuse("restricted: only this relay's own indexer may publish kind %d", event.Kind)
		}
	case event.Kind == protocol.KindDeletion && event.PubKey == r.opts.Self: // the indexer withdraws its ranks
	case !r.takesKind(event.Kind):
		return refuse("blocked: this relay does not take kind %d", event.Kind)
	}
	return nil
}

// Notes in the store's Kinds rules, which overrule the configuration.
const (
	kindAllowed    = "allowed"
	kindDisallowed = "disallowed"
)

func (r *Relay) takesKind(kind int) bool {
	if note, found := r.store.Rule(store.Kinds, strconv.Itoa(kind)); found {
		return note == kindAllowed
	}
	return slices.Contains(r.opts.Config.Kinds, kind)
}

func (r *Relay) checkTags(event *nostr.Event) error {
	if len(event.Tags) > r.limits.Tags {
		return refuse("invalid: an event may have at most %d tags", r.limits.Tags)
	}
	if store.IsGiftWrap(event.Kind) && event.Tags.Find("p") == nil {
		return refuse("invalid: a gift wrap must name its recipient in a p tag")
	}
	return nil
}

func (r *Relay) checkDate(event *nostr.Event) error {
	now := r.now()
	future, past := r.limits.Future, r.limits.Past
	if event.CreatedAt > now+nostr.Timestamp(future.Seconds()) {
		return refuse("invalid: created_at is more than %v ahead of the relay's clock", future)
	}
	if past.Duration > 0 && store.IsGiftWrap(event.Kind) {
		past.Duration += protocol.MaxBackdating
	}
	if past.Duration > 0 && event.CreatedAt < now-nostr.Timestamp(past.Seconds()) {
		return refuse("invalid: created_at is more than %v behind the relay's clock", past)
	}
	return nil
}

func (r *Relay) checkAuthor(event *nostr.Event) error {
	if _, banned := r.store.Rule(store.BannedKeys, event.PubKey); banned {
		return store.ErrBanned
	}
	if !r.opts.Config.AllowedKeysOnly || event.PubKey == r.opts.Self {
		return nil
	}
	responsible := event.PubKey
	if store.IsGiftWrap(event.Kind) { // its author is a throwaway key
		responsible = event.Tags.Find("p")[1]
	}
	if _, allowed := r.store.Rule(store.AllowedKeys, responsible); !allowed {
		return refuse("restricted: this relay takes events only from keys that its operator has allowed")
	}
	return nil
}

// Add verifies and stores events under every rule but the rate limits, in order and with few syncs.
// For each it returns nil once it is on disk, or a store.Refusal, or the failure of the store.
func (r *Relay) Add(ctx context.Context, events ...*nostr.Event) []error {
	errs := make([]error, len(events))
	var stored sync.WaitGroup
	stored.Add(len(events))
	r.addAll(ctx, len(events), nobody, func(i int) (*nostr.Event, error) { return events[i], nil }, func(i int, err error) {
		errs[i] = err
		stored.Done()
	})
	stored.Wait()
	return errs
}

// addAll checks count events on every core and submits them in order. It calls done once for each, perhaps after it returns.
func (r *Relay) addAll(ctx context.Context, count int, vouched vouches, event func(int) (*nostr.Event, error), done func(int, error)) {
	prepared, errs := make([]store.Prepared, count), make([]error, count)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), count) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				var e *nostr.Event
				if e, errs[i] = event(i); errs[i] == nil {
					prepared[i], errs[i] = r.prepareStored(ctx, e, vouched)
				}
			}
		})
	}
	workers.Wait()
	for i, p := range prepared {
		report := func(err error) {
			r.metrics.countEvent(err)
			done(i, err)
		}
		if errs[i] != nil {
			report(errs[i])
		} else {
			r.store.Submit(p, report)
		}
	}
}

func (r *Relay) prepareStored(ctx context.Context, event *nostr.Event, vouched vouches) (store.Prepared, error) {
	if err := ctx.Err(); err != nil {
		return store.Prepared{}, err
	}
	if err := r.admit(ctx, event, vouched); err != nil {
		return store.Prepared{}, err
	}
	if nostr.IsEphemeralKind(event.Kind) {
		return store.Prepared{}, refuse("blocked: ephemeral events are not stored")
	}
	prepared, err := r.store.Prepare(event)
	if err == nil && len(prepared.Record.JSON()) > int(r.limits.MessageSize) {
		return store.Prepared{}, r.errEventTooLarge()
	}
	return prepared, err
}

func (r *Relay) errEventTooLarge() error {
	return refuse("invalid: an event may take at most %d bytes", r.limits.MessageSize)
}

// explain is what a client is told of an error. Faults of the relay go to the log instead.
func (r *Relay) explain(err error) string {
	if refusal, ok := errors.AsType[store.Refusal](err); ok {
		return string(refusal)
	}
	if r.closing.Err() != nil {
		return string(store.ErrClosed)
	}
	r.metrics.faults.Do(func() { r.opts.Logger.Error("a request failed", "error", err) })
	return "error: the relay could not do this; its log says why"
}
