package store

import (
	"encoding/hex"
	"fmt"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nbd-wtf/go-nostr"
)

// Record is an event as it is stored: a header with all that filters look at,
// then the event's JSON, ready to be sent without being parsed.
type Record []byte

// Offsets in a Record. It starts with its position, and the JSON follows the terms.
const (
	kindAt      = positionSize
	expiresAt   = kindAt + 2 // zero for never
	addressAt   = expiresAt + timeSize
	termCountAt = addressAt + termSize
	termsAt     = termCountAt + 2 // the author's, then those of the single-letter tags
)

// Bounds on an event, so that replacing the largest with another fits one transaction.
const (
	MaxEventBytes = 512 << 10
	MaxTags       = 5000
)

// NewRecord encodes an event that expires at the given time, or never if that is zero.
func NewRecord(event *nostr.Event, expires nostr.Timestamp) (Record, error) {
	id, ok := ParseID(event.ID)
	switch {
	case !ok || len(event.PubKey) != 64 || event.CreatedAt < 0 || int(uint16(event.Kind)) != event.Kind:
		return nil, Refusal("invalid: the event's id, pubkey, created_at or kind is malformed")
	case len(event.Tags) > MaxTags:
		return nil, Refusal(fmt.Sprintf("invalid: an event may have at most %d tags", MaxTags))
	}
	terms := append(make([]Term, 0, 8), newTerm(authorMark, event.PubKey))
	size := len(event.Content)
	for _, tag := range event.Tags {
		if len(tag) >= 2 && IsIndexedTag(tag[0]) {
			terms = append(terms, newTerm(tag[0][0], tag[1]))
		}
		for _, item := range tag {
			size += len(item) + 4
		}
	}
	terms = sortedTerms(terms) // authorMark sorts before every letter

	const fixedJSON = 360
	r := make(Record, termsAt, termsAt+len(terms)*termSize+fixedJSON+size+size/8)
	*r.position() = newPosition(event.CreatedAt, id)
	bigEndian.PutUint16(r[kindAt:], uint16(event.Kind))
	bigEndian.PutUint64(r[expiresAt:], uint64(expires))
	if hasAddress(event.Kind) {
		address := addressTerm(event.Kind, event.PubKey, identifier(event))
		copy(r[addressAt:], address[:])
	}
	bigEndian.PutUint16(r[termCountAt:], uint16(len(terms)))
	for _, term := range terms {
		r = append(r, term[:]...)
	}
	r, err := appendEvent(r, event)
	switch {
	case err != nil:
		return nil, Refusal("invalid: the event's text is not UTF-8")
	case len(r.JSON()) > MaxEventBytes:
		return nil, Refusal(fmt.Sprintf("invalid: an event may take at most %d bytes", MaxEventBytes))
	}
	return r, nil
}

// Offsets in a Record's JSON, which always starts with these two fields.
const (
	jsonIDAt     = len(`{"id":"`)
	jsonPubKeyAt = jsonIDAt + 64 + len(`","pubkey":"`)
)

func appendEvent(dst []byte, event *nostr.Event) (_ []byte, err error) {
	dst = append(append(dst, `{"id":"`...), event.ID...)
	dst = append(append(dst, `","pubkey":"`...), event.PubKey...)
	dst = strconv.AppendInt(append(dst, `","created_at":`...), int64(event.CreatedAt), 10)
	dst = strconv.AppendInt(append(dst, `,"kind":`...), int64(event.Kind), 10)
	dst = append(dst, `,"tags":[`...)
	for i, tag := range event.Tags {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '[')
		for j, item := range tag {
			if j > 0 {
				dst = append(dst, ',')
			}
			if dst, err = jsontext.AppendQuote(dst, item); err != nil {
				return nil, err
			}
		}
		dst = append(dst, ']')
	}
	if dst, err = jsontext.AppendQuote(append(dst, `],"content":`...), event.Content); err != nil {
		return nil, err
	}
	return append(append(append(dst, `,"sig":"`...), event.Sig...), `"}`...), nil
}

// ParseID reads 64 hex digits.
func ParseID(text string) (id [32]byte, ok bool) {
	if len(text) != 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(text))
	return id, err == nil
}

// IsIndexedTag reports whether filters can ask for tags of this name.
func IsIndexedTag(name string) bool {
	return len(name) == 1 && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

func hasAddress(kind int) bool {
	return nostr.IsReplaceableKind(kind) || nostr.IsAddressableKind(kind)
}

// identifier is the value of an addressable event's first d tag.
func identifier(event *nostr.Event) string {
	if !nostr.IsAddressableKind(event.Kind) {
		return ""
	}
	for _, tag := range event.Tags {
		if len(tag) == 1 && tag[0] == "d" {
			break
		}
		if len(tag) > 1 && tag[0] == "d" {
			return tag[1]
		}
	}
	return ""
}

// JSON is the event as NIP-01 sends it.
func (r Record) JSON() []byte { return r[termsAt+r.termCount()*termSize:] }

// Event decodes the record.
func (r Record) Event() (*nostr.Event, error) {
	event := new(nostr.Event)
	if err := event.UnmarshalJSON(r.JSON()); err != nil {
		return nil, fmt.Errorf("decode stored event %x: %w", r.ID(), err)
	}
	return event, nil
}

// ID is the event's id.
func (r Record) ID() [32]byte { return r.position().id() }

// Kind is the event's kind.
func (r Record) Kind() int { return int(r.kind()) }

// Routes yields the terms under which a filter that matches the record can be waiting: see Filter.Routes.
func (r Record) Routes() iter.Seq[Term] {
	return func(yield func(Term) bool) {
		for i := range r.termCount() {
			if !yield(r.term(i)) {
				return
			}
		}
		_ = yield(idTerm(r.ID())) && yield(kindTerm(r.kind())) && yield(Term{})
	}
}

// isWhole reports whether bytes from outside can be read as a Record.
func (r Record) isWhole() bool {
	return len(r) > termsAt && r.termCount() > 0 && len(r) > termsAt+r.termCount()*termSize+jsonPubKeyAt+64
}

func (r Record) position() *position { return (*position)(r) }
func (r Record) kind() uint16        { return bigEndian.Uint16(r[kindAt:]) }
func (r Record) address() Term       { return Term(r[addressAt:]) }
func (r Record) termCount() int      { return int(bigEndian.Uint16(r[termCountAt:])) }
func (r Record) term(i int) Term     { return Term(r[termsAt+i*termSize:]) }
func (r Record) author() Term        { return r.term(0) }
func (r Record) hexID() []byte       { return r.JSON()[jsonIDAt:][:64] }
func (r Record) hexPubKey() []byte   { return r.JSON()[jsonPubKeyAt:][:64] }

func (r Record) expires() nostr.Timestamp { return nostr.Timestamp(bigEndian.Uint64(r[expiresAt:])) }

func (r Record) expired(now nostr.Timestamp) bool { return r.expires() != 0 && r.expires() <= now }

// lists yields every list that the record is in.
func (r Record) lists() iter.Seq[list] {
	return func(yield func(list) bool) {
		for i := range r.termCount() {
			if !yield(newList(r.term(i), r.kind())) {
				return
			}
		}
		yield(newList(Term{}, r.kind()))
	}
}

// owners yields the keys that may delete the record: its author and, as NIP-59 asks, a gift wrap's recipients.
func (r Record) owners() iter.Seq[Term] {
	return func(yield func(Term) bool) {
		if !yield(r.author()) || !IsGiftWrap(r.Kind()) {
			return
		}
		for i := range r.termCount() {
			if term := r.term(i); term[0] == 'p' && !yield(term) {
				return
			}
		}
	}
}
