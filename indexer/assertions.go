package indexer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

const (
	// An assertion must be dated after the one it replaces, so a rank that changes
	// twice in a second runs ahead of the clock. Beyond this lead it waits.
	longestLead = 30 * time.Second
	// One round signs at most this many, the largest changes first.
	assertionsPerRound = 1000
	// In a large, busy market thousands of ranks are always crossing a rounding
	// boundary. Corrections by one point are rationed to this many a second.
	nudgesPerSecond = 50
	retryAssertions = time.Second
)

// NudgeBurst is how many ranks can change by one point at once and all be signed without delay.
const NudgeBurst = 1000

// signer knows which assertions the relay holds under the indexer's key, and
// writes the events that bring them in line with a ranking.
type signer struct {
	secretKey, publicKey string
	key                  catalog.Key
	now                  func() time.Time
	onDuty               func() bool // nil for always
	wake                 bell.Bell
	nudges               *rate.Limiter
	complaints           rate.Sometimes

	mu   sync.Mutex
	held map[catalog.Key]asserted
}

type asserted struct {
	rank    int
	written int64
}

// correction is an assertion that is missing or no longer true.
type correction struct {
	provider catalog.Key
	was      asserted
	rank     int
}

func (c correction) size() int { return max(c.rank-c.was.rank, c.was.rank-c.rank) }

func (c correction) isNudge() bool { return c.was.written > 0 && c.size() == 1 }

func newSigner(secretKey string, now func() time.Time) (*signer, error) {
	var probe nostr.Event
	if err := protocol.Sign(&probe, secretKey); err != nil {
		return nil, fmt.Errorf("the indexer's key: %w", err)
	}
	return &signer{
		secretKey: secretKey, publicKey: probe.PubKey, key: fromHex(probe.PubKey),
		now: now, wake: bell.New(), nudges: rate.NewLimiter(nudgesPerSecond, NudgeBurst),
		complaints: rate.Sometimes{Interval: time.Minute}, held: map[catalog.Key]asserted{},
	}, nil
}

func (s *signer) stored(author, provider catalog.Key, says asserted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if author == s.key {
		s.held[provider] = says
	}
}

func (s *signer) gone(author, provider catalog.Key, said asserted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if author == s.key && s.held[provider] == said {
		delete(s.held, provider)
	}
}

// lookup takes the lock for one provider at a time, as the relay's writer needs it too.
func (s *signer) lookup(provider catalog.Key) (says asserted, held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	says, held = s.held[provider]
	return says, held
}

// due compares the stored assertions with a ranking. An unanchored one backs none of them.
func (s *signer) due(ranking *reputation.Ranking) (due []correction) {
	checked := 0
	if ranking.Anchored() {
		for provider, score := range ranking.All() {
			was, held := s.lookup(provider)
			if held {
				checked++
			} else {
				was.rank = protocol.UnreviewedRank
			}
			if !held || was.rank != score.Rank() {
				due = append(due, correction{provider, was, score.Rank()})
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if checked == len(s.held) {
		return due
	}
	for provider, was := range s.held {
		if !ranking.Anchored() || (was.rank != protocol.UnreviewedRank && ranking.Score(provider).Reviews == 0) {
			due = append(due, correction{provider, was, protocol.UnreviewedRank})
		}
	}
	return due
}

// events signs one round of corrections, and reports whether that is all of them.
func (s *signer) events(ranking *reputation.Ranking) (events []*nostr.Event, complete bool, err error) {
	due, now := s.due(ranking), s.now()
	slices.SortFunc(due, func(a, b correction) int { return cmp.Compare(b.size(), a.size()) })
	for _, c := range due {
		at := time.Unix(max(now.Unix(), c.was.written+1), 0)
		if at.Sub(now) > longestLead || (c.isNudge() && ranking.Anchored() && !s.nudges.AllowN(now, 1)) {
			continue
		}
		event := protocol.Assertion{Provider: toHex(c.provider), Rank: c.rank}.Event(at)
		if !ranking.Anchored() {
			event = s.withdrawal(c.provider, at)
		}
		if err := protocol.Sign(event, s.secretKey); err != nil {
			return nil, false, err
		}
		if events = append(events, event); len(events) == assertionsPerRound {
			break
		}
	}
	return events, len(events) == len(due), nil
}

func (s *signer) withdrawal(provider catalog.Key, at time.Time) *nostr.Event {
	kind := fmt.Sprint(protocol.KindAssertion)
	return &nostr.Event{
		Kind: protocol.KindDeletion, CreatedAt: nostr.Timestamp(at.Unix()), Content: "The ranking has no anchor.",
		Tags: nostr.Tags{{"a", kind + ":" + s.publicKey + ":" + toHex(provider)}, {"k", kind}},
	}
}

// SignOnlyWhile leaves the assertions to another indexer with the same key whenever onDuty is false. Call it before Run.
func (x *Indexer) SignOnlyWhile(onDuty func() bool) { x.signer.onDuty = onDuty }

// assert publishes one round of corrections, and returns when the next is due.
func (x *Indexer) assert(ctx context.Context) time.Duration {
	if x.signer.onDuty != nil && !x.signer.onDuty() {
		return retryAssertions
	}
	events, complete, err := x.signer.events(x.ranked.Load().ranking)
	for _, refused := range x.relay.Add(ctx, events...) {
		if err = cmp.Or(err, refused); refused == nil {
			x.metrics.assertions.Inc()
		}
	}
	switch {
	case err != nil:
		if ctx.Err() == nil {
			x.signer.complaints.Do(func() { x.log.Warn("cannot publish a rank assertion; trying again", "error", err) })
		}
		return retryAssertions
	case len(events) == assertionsPerRound:
		return 0
	case !complete:
		return retryAssertions
	default:
		return rankingLife
	}
}
