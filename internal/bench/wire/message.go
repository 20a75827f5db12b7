package wire

import (
	"bytes"
	"fmt"
)

const hexKeySize = 64

// Message is a relay's message, split but not decoded.
type Message struct {
	Type []byte
	Key  []byte // the subscription's id, or in OK the event's
	Rest []byte // the remaining fields: an event, or `true,""`
}

func (m Message) String() string { return fmt.Sprintf("%s %.64s %.200s", m.Type, m.Key, m.Rest) }

func parse(payload []byte) (Message, error) {
	kind, rest, _ := nextString(payload)
	key, rest, found := nextString(rest)
	end := bytes.LastIndexByte(rest, ']')
	if !found || end < 0 {
		return Message{}, fmt.Errorf("the relay sent a malformed message: %.200q", payload)
	}
	start := 0
	for rest[start] == ',' || rest[start] <= ' ' {
		start++
	}
	return Message{Type: kind, Key: key, Rest: rest[start:end]}, nil
}

// nextString returns the first quoted text, which must hold no escaped quote, and what follows it.
func nextString(text []byte) (quoted, rest []byte, found bool) {
	text = text[bytes.IndexByte(text, '"')+1:]
	end := bytes.IndexByte(text, '"')
	if end < 0 {
		return nil, nil, false
	}
	return text[:end], text[end+1:], true
}

// ID finds the id in an event's JSON, or returns nil. No tag may be named id.
func ID(event []byte) []byte { return hexField(event, `"id"`) }

// PubKey finds the author in an event's JSON, or returns nil. No tag may be named pubkey.
func PubKey(event []byte) []byte { return hexField(event, `"pubkey"`) }

// hexField relies on quotes inside JSON strings being escaped, so that name cannot occur in one.
func hexField(event []byte, name string) []byte {
	_, rest, _ := bytes.Cut(event, []byte(name))
	if value, _, _ := nextString(rest); len(value) == hexKeySize {
		return value
	}
	return nil
}
