package sdk

import (
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip40"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const (
	// maxClockSkew is how far ahead an event may be dated. One from further on
	// would never go stale, nor be replaced.
	maxClockSkew = 15 * time.Minute
	// maxEventSize bounds what is parsed and cached of other people's events.
	maxEventSize = 256 << 10
)

// slot is what all versions of a replaceable event share.
type slot struct {
	kind      int
	author, d string
}

func slotOf(event *nostr.Event) slot {
	s := slot{kind: event.Kind, author: event.PubKey}
	if nostr.IsAddressableKind(event.Kind) {
		s.d = event.Tags.GetD()
	}
	return s
}

func listingSlot(address protocol.Address) slot {
	return slot{protocol.KindListing, address.Provider, address.Service}
}

// versions merges what several relays said: the newest of each event, less withdrawn listings.
type versions struct {
	now       time.Time
	newest    map[slot]*nostr.Event
	withdrawn map[slot]nostr.Timestamp
}

func newVersions(now time.Time, rounds ...[]client.Answer) *versions {
	v := &versions{now: now, newest: map[slot]*nostr.Event{}, withdrawn: map[slot]nostr.Timestamp{}}
	for _, answers := range rounds {
		for _, answer := range answers {
			v.add(answer.Events...)
		}
	}
	return v
}

func plausible(event *nostr.Event, now time.Time) bool {
	return int64(event.CreatedAt) <= now.Add(maxClockSkew).Unix() && client.Size(event) <= maxEventSize
}

func (v *versions) add(events ...*nostr.Event) {
	for _, event := range events {
		if !plausible(event, v.now) {
			continue
		}
		if event.Kind == protocol.KindDeletion {
			v.withdraw(event)
		}
		s := slotOf(event)
		if held := v.newest[s]; held == nil || replaces(event, held) {
			v.newest[s] = event
		}
	}
}

func replaces(event, held *nostr.Event) bool {
	return event.CreatedAt > held.CreatedAt || event.CreatedAt == held.CreatedAt && event.ID < held.ID
}

func (v *versions) withdraw(deletion *nostr.Event) {
	for tag := range deletion.Tags.FindAll("a") {
		if address, err := protocol.ParseAddress(tag[1]); err == nil && address.Provider == deletion.PubKey {
			s := listingSlot(address)
			v.withdrawn[s] = max(v.withdrawn[s], deletion.CreatedAt)
		}
	}
}

// current returns the version in force, or nil.
func (v *versions) current(s slot) *nostr.Event {
	event := v.newest[s]
	if event == nil {
		return nil
	}
	if until, ok := v.withdrawn[s]; ok && event.CreatedAt <= until {
		return nil
	}
	if expiry := nip40.GetExpiration(event.Tags); expiry >= 0 && int64(expiry) <= v.now.Unix() {
		return nil
	}
	return event
}
