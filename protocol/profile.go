package protocol

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// Profile is what a key says of itself.
type Profile struct {
	Name  string `json:"name"`
	About string `json:"about,omitempty"`
}

// Event builds the kind 0 event.
func (p Profile) Event(now time.Time) *nostr.Event {
	content, _ := json.Marshal(p)
	return &nostr.Event{Kind: KindProfile, CreatedAt: timestamp(now), Tags: nostr.Tags{}, Content: string(content)}
}

// ParseProfile reads the content of a profile. Other software writes anything
// there, so whatever is not text is left empty.
func ParseProfile(event *nostr.Event) Profile {
	return parseDescription(event.Content).profile()
}

// description is the content of a profile or of a listing.
type description struct {
	Profile
	DisplayName string          `json:"display_name,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

func parseDescription(content string) (d description) {
	// Unmarshal fills the fields it can before it reports one of the wrong type.
	_ = json.Unmarshal([]byte(content), &d)
	return d
}

func (d description) profile() Profile {
	return Profile{Name: cmp.Or(d.Name, d.DisplayName), About: d.About}
}

// InboxEvent builds the kind 10050 event that says where a key reads its messages.
func InboxEvent(relays []string, now time.Time) *nostr.Event {
	tags := make(nostr.Tags, len(relays))
	for i, url := range relays {
		tags[i] = nostr.Tag{"relay", url}
	}
	return &nostr.Event{Kind: KindInboxList, CreatedAt: timestamp(now), Tags: tags}
}

// ParseInbox returns the relays of a kind 10050 event, unchecked and in their order.
func ParseInbox(event *nostr.Event) (relays []string) {
	for tag := range event.Tags.FindAll("relay") {
		relays = append(relays, tag[1])
	}
	return relays
}
