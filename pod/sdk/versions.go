package sdk

import (
	"strings"
	"sync"
	"time"
	"unicode"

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
	maxEventSize = 64 << 10
	// maxServiceLength keeps one relay's nominees from making a request so long that the others hang up.
	maxServiceLength = 256
)

// slot is what all versions of a replaceable event share.
type slot struct {
	kind      int
	author, d string
}

func slotOf(event *nostr.Event) slot {
	s := slot{kind: event.Kind, author: event.PubKey}
	if nostr.IsAddressableKind(event.Kind) {
		s.d = protocol.Identifier(event)
	}
	return s
}

func listingSlot(address protocol.Address) slot {
	return slot{protocol.KindListing, address.Provider, address.Service}
}

// versions merges what several relays said: the newest of each event, less withdrawn listings.
type versions struct {
	now time.Time
	// watched, if set, are the only listings kept. Withdrawals are kept only for these.
	watched map[slot]bool

	mu        sync.Mutex // guards additions; read only once they have ended
	sealed    bool
	newest    map[slot]*nostr.Event
	withdrawn map[slot]*nostr.Event // the latest deletion
}

func newVersions(now time.Time, answers []client.Answer, watched ...protocol.Address) *versions {
	v := &versions{now: now, newest: map[slot]*nostr.Event{}, withdrawn: map[slot]*nostr.Event{}}
	if len(watched) > 0 {
		v.watched = map[slot]bool{}
	}
	for _, address := range watched {
		v.watched[listingSlot(address)] = true
	}
	for _, answer := range answers {
		v.add(answer.Events...)
	}
	return v
}

func plausible(event *nostr.Event, now time.Time) bool {
	return int64(event.CreatedAt) <= now.Add(maxClockSkew).Unix() && client.Size(event) <= maxEventSize
}

func isServiceName(name string) bool {
	return len(name) <= maxServiceLength && !strings.ContainsFunc(name, unicode.IsControl)
}

// seal makes v ignore whatever a slow relay still sends.
func (v *versions) seal() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.sealed = true
}

func (v *versions) add(events ...*nostr.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, event := range events {
		if v.sealed || !plausible(event, v.now) {
			continue
		}
		if event.Kind == protocol.KindDeletion {
			v.withdraw(event)
		}
		s := slotOf(event)
		if s.kind == protocol.KindListing && v.watched != nil && !v.watched[s] {
			continue
		}
		if replaces(event, v.newest[s]) {
			v.newest[s] = event
		}
	}
}

func replaces(event, held *nostr.Event) bool {
	return held == nil || event.CreatedAt > held.CreatedAt || event.CreatedAt == held.CreatedAt && event.ID < held.ID
}

func (v *versions) withdraw(deletion *nostr.Event) {
	own := protocol.Address{Provider: deletion.PubKey}.String()
	for tag := range deletion.Tags.FindAll("a") {
		service, isOwn := strings.CutPrefix(tag[1], own)
		if s := (slot{protocol.KindListing, deletion.PubKey, service}); isOwn && v.watched[s] && replaces(deletion, v.withdrawn[s]) {
			v.withdrawn[s] = deletion
		}
	}
}

// withdrawalOf returns the deletion that covers a version, if there is one.
func (v *versions) withdrawalOf(event *nostr.Event) *nostr.Event {
	if deletion := v.withdrawn[slotOf(event)]; deletion != nil && event.CreatedAt <= deletion.CreatedAt {
		return deletion
	}
	return nil
}

// current returns the version in force, or nil.
func (v *versions) current(s slot) *nostr.Event {
	event := v.newest[s]
	if event == nil || v.withdrawalOf(event) != nil {
		return nil
	}
	if expiry := nip40.GetExpiration(event.Tags); expiry >= 0 && int64(expiry) <= v.now.Unix() {
		return nil
	}
	return event
}
