package relaytest

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

// patience is how long a Client waits for a message on a busy machine.
const patience = 2 * time.Minute

// Client speaks to a relay one message at a time, and fails the test on anything unexpected.
type Client struct {
	Socket    *websocket.Conn
	Challenge string

	t   testing.TB
	url string
}

// Message is a relay's message, split into its elements.
type Message []json.RawMessage

// Text returns an element that is a string.
func (m Message) Text(i int) (text string) {
	if i < len(m) {
		_ = json.Unmarshal(m[i], &text) // any other element reads as ""
	}
	return text
}

func (m Message) String() string {
	text, _ := json.Marshal(m) // its elements are valid JSON
	return string(text)
}

// Dial connects, with any headers given, and reads the relay's challenge.
func Dial(t testing.TB, url string, header ...http.Header) *Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	options := &websocket.DialOptions{}
	if len(header) > 0 {
		options.HTTPHeader = header[0]
	}
	socket, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // the socket owns the body
	require.NoError(t, err)
	socket.SetReadLimit(-1)
	t.Cleanup(func() { _ = socket.CloseNow() })
	c := &Client{Socket: socket, t: t, url: url}
	c.Challenge = c.Expect("AUTH").Text(1)
	return c
}

// Send writes the elements as one JSON array. A json.RawMessage is sent as it is.
func (c *Client) Send(elements ...any) {
	c.t.Helper()
	text, err := json.Marshal(elements)
	require.NoError(c.t, err)
	c.SendText(string(text))
}

// SendText writes a message of any content.
func (c *Client) SendText(text string) {
	c.t.Helper()
	require.NoError(c.t, c.Socket.Write(context.Background(), websocket.MessageText, []byte(text)))
}

// TryRead returns the next message, or why the connection ended.
func (c *Client) TryRead() (m Message, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, text, err := c.Socket.Read(ctx)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

// Read returns the next message.
func (c *Client) Read() Message {
	c.t.Helper()
	m, err := c.TryRead()
	require.NoError(c.t, err)
	return m
}

// Expect returns the next message, which must start with these strings.
func (c *Client) Expect(start ...string) Message {
	c.t.Helper()
	m := c.Read()
	for i, want := range start {
		require.Equal(c.t, want, m.Text(i), "got %.300s", m)
	}
	return m
}

// Event decodes the event in an EVENT message.
func (c *Client) Event(m Message) *nostr.Event {
	c.t.Helper()
	require.Equal(c.t, "EVENT", m.Text(0), "got %.300s", m)
	event := new(nostr.Event)
	require.NoError(c.t, event.UnmarshalJSON(m[2]))
	return event
}

// Verdict reads the OK for an event.
func (c *Client) Verdict(id string) (accepted bool, reason string) {
	c.t.Helper()
	m := c.Expect("OK", id)
	return string(m[2]) == "true", m.Text(3)
}

// Offer publishes an event and returns the relay's verdict.
func (c *Client) Offer(event *nostr.Event) (accepted bool, reason string) {
	c.t.Helper()
	c.Send("EVENT", event)
	return c.Verdict(event.ID)
}

// Publish sends events, which the relay must accept.
func (c *Client) Publish(events ...*nostr.Event) {
	c.t.Helper()
	for _, event := range events {
		c.Send("EVENT", event)
	}
	for _, event := range events {
		accepted, reason := c.Verdict(event.ID)
		require.True(c.t, accepted, reason)
	}
}

// AuthEvent is the unsigned answer to the connection's challenge.
func (c *Client) AuthEvent() *nostr.Event {
	return &nostr.Event{Kind: protocol.KindRelayAuth, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"relay", c.url}, {"challenge", c.Challenge}}}
}

// Authenticate signs in as a key.
func (c *Client) Authenticate(key protocoltest.Key) {
	c.t.Helper()
	event := key.Sign(c.AuthEvent())
	c.Send("AUTH", event)
	accepted, reason := c.Verdict(event.ID)
	require.True(c.t, accepted, reason)
}

// Subscribe sends a REQ and returns the events before its EOSE.
func (c *Client) Subscribe(id string, filters ...any) (events []*nostr.Event) {
	c.t.Helper()
	c.Send(append([]any{"REQ", id}, filters...)...)
	for {
		m := c.Read()
		require.Equal(c.t, id, m.Text(1), "got %.300s", m)
		if m.Text(0) == "EOSE" {
			return events
		}
		events = append(events, c.Event(m))
	}
}

// Query returns the stored events that match.
func (c *Client) Query(filters ...any) []*nostr.Event {
	c.t.Helper()
	defer c.Send("CLOSE", "query")
	return c.Subscribe("query", filters...)
}
