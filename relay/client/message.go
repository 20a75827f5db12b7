package client

import (
	"bytes"
	"encoding/json"

	"github.com/mailru/easyjson/jlexer"
)

// message is one frame from a relay. Which fields are set depends on the label.
type message struct {
	label    string
	subject  string // a subscription id, an event id or a challenge
	event    []byte // still unparsed, so that the read loop stays quick
	accepted bool
	text     string // a reason, or a negentropy message
}

// parseMessage reads the elements that the label calls for and ignores any after them.
func parseMessage(frame []byte) (message, error) {
	in := jlexer.Lexer{Data: frame}
	var m message
	in.Delim('[')
	m.label = in.String()
	in.WantComma()
	m.subject = in.String()
	in.WantComma()
	switch m.label {
	case "EVENT":
		m.event = in.Raw()
	case "OK":
		m.accepted = in.Bool()
		in.WantComma()
		fallthrough
	case "CLOSED", "NEG-MSG", "NEG-ERR", "NEG-ERROR":
		if !in.IsDelim(']') && !in.IsNull() {
			m.text = in.String()
		}
	}
	return m, in.Error()
}

func encodeMessage(elements ...any) ([]byte, error) {
	var frame bytes.Buffer
	encoder := json.NewEncoder(&frame)
	encoder.SetEscapeHTML(false) // escapes count against a relay's size limit
	err := encoder.Encode(elements)
	return bytes.TrimSpace(frame.Bytes()), err
}
