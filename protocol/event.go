package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
)

// Event kinds.
const (
	KindProfile         = 0
	KindContacts        = 3
	KindDeletion        = 5
	KindSeal            = 13
	KindGiftWrap        = 1059
	KindReview          = 7000
	KindRelayList       = 10002
	KindInboxList       = 10050
	KindQuote           = 21990
	KindEndpointRequest = 21991
	KindEndpointReply   = 21992
	KindRelayAuth       = 22242
	KindHTTPAuth        = 27235
	KindAssertion       = 30382
	KindListing         = 31990
)

// DecodeEvent reads an event's JSON, and checks nothing. It passes over fields that it does not know, at which go-nostr's decoder fails.
func DecodeEvent(data []byte) (*nostr.Event, error) {
	var event struct {
		ID        string          `json:"id"`
		PubKey    string          `json:"pubkey"`
		CreatedAt nostr.Timestamp `json:"created_at"`
		Kind      int             `json:"kind"`
		Tags      nostr.Tags      `json:"tags"`
		Content   string          `json:"content"`
		Sig       string          `json:"sig"`
	}
	err := json.Unmarshal(data, &event)
	return (*nostr.Event)(&event), err
}

// Identifier is the value of an event's first d tag. Unlike go-nostr's GetD, it does not pass over a bare one.
func Identifier(event *nostr.Event) string {
	i := slices.IndexFunc(event.Tags, func(tag nostr.Tag) bool { return len(tag) > 0 && tag[0] == "d" })
	if i < 0 || len(event.Tags[i]) < 2 {
		return ""
	}
	return event.Tags[i][1]
}

// IsHex reports whether text is size bytes in lower-case hex.
func IsHex(text string, size int) bool {
	if len(text) != 2*size {
		return false
	}
	// Without a branch for each digit, which random digits would keep mispredicting.
	valid := uint64(1)
	for i := range len(text) {
		const digits = 1<<10 - 1 | (1<<6-1)<<('a'-'0')
		valid &= digits >> (text[i] - '0')
	}
	return valid == 1
}

// ParsePubKey reads a public key in hex or as an npub, and returns it in hex.
func ParsePubKey(text string) (string, error) {
	key := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "nostr:")
	if IsHex(key, 32) {
		return key, nil
	}
	if strings.HasPrefix(key, "nsec1") {
		return "", errors.New("that is a secret key (nsec); give the public key (npub or hex)")
	}
	if strings.HasPrefix(key, "npub1") {
		if _, value, err := nip19.Decode(key); err == nil {
			if decoded, _ := value.(string); IsHex(decoded, 32) {
				return decoded, nil
			}
		}
	}
	return "", fmt.Errorf("%.16q… is not a public key; give 64 hex digits or an npub", text)
}

// Npub writes a hex public key for people.
func Npub(pubKey string) string {
	npub, _ := nip19.EncodePublicKey(pubKey)
	return npub
}

func timestamp(t time.Time) nostr.Timestamp { return nostr.Timestamp(t.Unix()) }

// tagReader reads tags that may appear only once, and keeps the first error.
type tagReader struct {
	tags nostr.Tags
	err  error
}

func (r *tagReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *tagReader) optional(name string) (value string, found bool) {
	for _, tag := range r.tags {
		if len(tag) == 0 || tag[0] != name {
			continue
		}
		if found {
			r.fail("the %.20q tag is repeated", name)
		}
		found = true
		if len(tag) > 1 {
			value = tag[1]
		}
	}
	return value, found
}

func (r *tagReader) text(name string) string {
	value, _ := r.optional(name)
	if value == "" {
		r.fail("the %q tag is missing", name)
	}
	return value
}

// number reads a whole number from least to most.
func (r *tagReader) number(name string, least, most int64) int64 {
	text := r.text(name)
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil || int64(value) < least || int64(value) > most {
		r.fail("the %q tag is not a whole number from %d to %d", name, least, most)
	}
	return int64(value)
}

func readTag[T any](r *tagReader, name string, parse func(string) (T, error)) T {
	value, err := parse(r.text(name))
	if err != nil {
		r.fail("the %q tag: %w", name, err)
	}
	return value
}

func exactPubKey(text string) (string, error) {
	if !IsHex(text, 32) {
		return "", errors.New("the key is not 64 lower-case hex digits")
	}
	return text, nil
}

func wantKind(event *nostr.Event, kind int) error {
	if event.Kind != kind {
		return fmt.Errorf("the event is of kind %d, not %d", event.Kind, kind)
	}
	return nil
}
