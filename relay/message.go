package relay

import (
	"bytes"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

const maxSubscriptionID = 64

// message is what a client sent. After an error it holds what was read before, so that the refusal can be addressed.
type message struct {
	verb    string
	event   *nostr.Event // EVENT and AUTH
	id      string       // every other verb
	hasID   bool
	filters []nostr.Filter
	values  int    // in all the filters' lists
	payload string // negentropy, in hex
}

// parser reads JSON strictly: no repeated names, broken UTF-8, or values of the wrong type.
// It keeps the first error, after which its methods return zero values.
type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	err     error
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// parse runs read over data, which must hold one JSON value.
func parse(data []byte, read func(*parser)) error {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.input, p.err = *bytes.NewBuffer(data), nil
	p.decoder.Reset(&p.input)
	read(p)
	if p.err == nil && len(bytes.Trim(data[p.decoder.InputOffset():], " \t\r\n")) > 0 {
		p.fail("invalid: there is more after the end of the JSON")
	}
	return p.err
}

func parseMessage(data []byte, limits *Limits) (m message, err error) {
	err = parse(data, func(p *parser) {
		p.expect('[', "a message")
		switch m.verb = p.text("a message's type"); m.verb {
		case "EVENT", "AUTH":
			m.event = p.event()
		case "REQ", "COUNT":
			p.subscriptionID(&m)
			for p.more() {
				p.filter(&m, limits)
			}
			if len(m.filters) == 0 {
				p.fail("invalid: %s needs a filter", m.verb)
			}
		case "NEG-OPEN":
			p.subscriptionID(&m)
			p.filter(&m, limits)
			m.payload = p.text("the negentropy message")
		case "NEG-MSG":
			p.subscriptionID(&m)
			m.payload = p.text("the negentropy message")
		case "CLOSE", "NEG-CLOSE":
			p.subscriptionID(&m)
		default:
			p.fail("invalid: there is no message type %.20q", m.verb)
		}
		if p.more() {
			p.fail("invalid: the %s message has too many elements", m.verb)
		}
	})
	return m, err
}

func parseEvent(data []byte) (event *nostr.Event, err error) {
	err = parse(data, func(p *parser) { event = p.event() })
	return event, err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = refuse(format, args...)
	}
}

func (p *parser) check(err error) bool {
	if syntax, ok := err.(*jsontext.SyntacticError); ok { //nolint:errorlint // the decoder does not wrap it
		p.fail("invalid: malformed JSON: %.100v", syntax.Err)
	} else if err != nil {
		p.fail("invalid: malformed JSON: there is nothing to read")
	}
	return err == nil
}

var kindNames = map[jsontext.Kind]string{'[': "a JSON array", '{': "a JSON object", '"': "a string", '0': "a whole number"}

// expect reads a token of one kind. The token lasts until the next read.
func (p *parser) expect(kind jsontext.Kind, what string) (token jsontext.Token, ok bool) {
	if p.err != nil {
		return token, false
	}
	token, err := p.decoder.ReadToken()
	if p.check(err) && token.Kind() != kind {
		p.fail("invalid: %s must be %s", what, kindNames[kind])
	}
	return token, p.err == nil
}

// more reports whether the open array or object goes on, and otherwise closes it.
func (p *parser) more() bool {
	if p.err != nil || p.decoder.StackDepth() == 0 {
		return false
	}
	if kind := p.decoder.PeekKind(); kind != ']' && kind != '}' && kind != 0 {
		return true
	}
	_, err := p.decoder.ReadToken()
	p.check(err)
	return false
}

func (p *parser) skip() {
	if p.err == nil {
		p.check(p.decoder.SkipValue())
	}
}

func (p *parser) text(what string) string {
	if token, ok := p.expect('"', what); ok {
		return token.String()
	}
	return ""
}

func (p *parser) number(what string, most int64) int64 {
	token, ok := p.expect('0', what)
	if !ok {
		return 0
	}
	number, err := strconv.ParseInt(token.String(), 10, 64)
	if err != nil || number < 0 || number > most {
		p.fail("invalid: %s must be a whole number from 0 to %d", what, most)
	}
	return number
}

func (p *parser) texts(what, each string) []string {
	p.expect('[', what)
	texts := make([]string, 0, 2)
	for p.more() {
		texts = append(texts, p.text(each))
	}
	return texts
}

func (p *parser) subscriptionID(m *message) {
	m.id = p.text("the subscription id")
	m.hasID = p.err == nil
	if m.id == "" || utf8.RuneCountInString(m.id) > maxSubscriptionID {
		p.fail("invalid: a subscription id has 1 to %d characters", maxSubscriptionID)
	}
}

// event drops the fields that NIP-01 does not name, since no signature covers them.
func (p *parser) event() *nostr.Event {
	const required = 7
	event, fields := new(nostr.Event), 0
	p.expect('{', "an event")
	for ; p.more(); fields++ {
		switch p.text("a field's name") {
		case "id":
			event.ID = p.text("id")
		case "pubkey":
			event.PubKey = p.text("pubkey")
		case "sig":
			event.Sig = p.text("sig")
		case "content":
			event.Content = p.text("content")
		case "created_at":
			event.CreatedAt = nostr.Timestamp(p.number("created_at", math.MaxInt64))
		case "kind":
			event.Kind = int(p.number("kind", math.MaxUint16))
		case "tags":
			event.Tags = make(nostr.Tags, 0, 8)
			for p.expect('[', "tags"); p.more(); {
				event.Tags = append(event.Tags, p.texts("each tag", "each item of a tag"))
			}
		default:
			p.skip()
			fields--
		}
	}
	if fields != required {
		p.fail("invalid: an event needs id, pubkey, created_at, kind, tags, content and sig")
	}
	return event
}

// filter refuses a field it does not know, since ignoring it would answer another question.
func (p *parser) filter(m *message, limits *Limits) {
	if len(m.filters) == limits.Filters {
		p.fail("blocked: a request may have at most %d filters", limits.Filters)
	}
	var f nostr.Filter
	values := 0
	list := func(name string, keys bool) []string {
		texts := p.texts(name, "each value in a filter's list")
		for _, text := range texts {
			if keys && !protocol.IsHex(text, 32) {
				p.fail("invalid: each of %s must be 64 lower-case hex digits", name)
			}
		}
		values += len(texts)
		return texts
	}
	for p.expect('{', "a filter"); p.more(); {
		switch name := p.text("a field's name"); {
		case p.decoder.PeekKind() == 'n':
			p.skip()
		case name == "ids":
			f.IDs = list(name, true)
		case name == "authors":
			f.Authors = list(name, true)
		case name == "kinds":
			f.Kinds = []int{}
			for p.expect('[', name); p.more(); values++ {
				f.Kinds = append(f.Kinds, int(p.number("each of kinds", math.MaxUint16)))
			}
		case name == "since":
			f.Since = new(nostr.Timestamp(p.number(name, math.MaxInt64)))
		case name == "until":
			f.Until = new(nostr.Timestamp(p.number(name, math.MaxInt64)))
		case name == "limit":
			f.Limit = int(min(p.number(name, math.MaxInt64), math.MaxInt32))
			f.LimitZero = f.Limit == 0
		case name == "search":
			f.Search = p.text(name)
		case len(name) == 2 && name[0] == '#' && store.IsIndexedTag(name[1:]):
			if f.Tags == nil {
				f.Tags = nostr.TagMap{}
			}
			f.Tags[name[1:]] = list(name, name == "#e" || name == "#p")
		default:
			p.fail("unsupported: a filter has no field %.20q", name)
		}
	}
	if values > limits.FilterValues {
		p.fail("blocked: a filter may list at most %d values", limits.FilterValues)
	}
	m.filters, m.values = append(m.filters, f), m.values+values
}

// eventID digs the id out of an EVENT or AUTH message that is wrong in some way before its id.
func eventID(data []byte) (id string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		}
		if decoder.StackDepth() == 2 && token.Kind() == '"' && protocol.IsHex(token.String(), 32) && decoder.StackPointer() == "/1/id" {
			return token.String()
		}
	}
}
