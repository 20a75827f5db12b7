package protocol

import (
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// UnreviewedRank is the rank of a provider about which an indexer asserts nothing.
const UnreviewedRank = 21

// Assertion is an indexer's NIP-85 statement of a provider's rank.
type Assertion struct {
	Provider string
	Rank     int // from 0 to 100
}

// Event builds the kind 30382 event, for the indexer to sign.
func (a Assertion) Event(now time.Time) *nostr.Event {
	tags := nostr.Tags{{"d", a.Provider}, {"rank", strconv.Itoa(a.Rank)}}
	return &nostr.Event{Kind: KindAssertion, CreatedAt: timestamp(now), Tags: tags}
}

// ParseAssertion reads a kind 30382 event.
func ParseAssertion(event *nostr.Event) (Assertion, error) {
	if err := wantKind(event, KindAssertion); err != nil {
		return Assertion{}, err
	}
	tags := &tagReader{tags: event.Tags}
	assertion := Assertion{Provider: readTag(tags, "d", exactPubKey), Rank: int(tags.number("rank", 0, 100))}
	return assertion, tags.err
}
