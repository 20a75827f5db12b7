// Package clienttest is a relay that misbehaves on demand, for testing clients.
//
// Left alone it is a plain NIP-01 relay that keeps every event it is given,
// unchecked and with all its versions, and has no NIP-11 document.
package clienttest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
)

// Behavior says how a Relay departs from a plain one.
type Behavior struct {
	// Down refuses new connections.
	Down bool
	// Info is served as the NIP-11 document.
	Info map[string]any
	// MaxLimit caps each filter's results.
	MaxLimit int
	// Challenge is sent as AUTH to each new connection.
	Challenge string
	// Intercept sees each message first, and returns true if it has dealt with it.
	Intercept func(*Conn, Message) bool
}

// Silent reads everything and answers nothing.
var Silent = Behavior{Intercept: func(*Conn, Message) bool { return true }}

// Message is what a client sent.
type Message struct {
	Label   string
	ID      string // of the subscription
	Event   *nostr.Event
	Filters nostr.Filters
}

// Relay listens on loopback until its test ends.
type Relay struct {
	URL string

	mu       sync.Mutex
	behavior Behavior
	events   []*nostr.Event
	received []Message
	conns    map[*Conn]bool
	accepted int
}

// Start starts a relay.
func Start(t testing.TB, behavior Behavior) *Relay {
	r := &Relay{behavior: behavior, conns: map[*Conn]bool{}}
	server := httptest.NewServer(r)
	r.URL = "ws" + strings.TrimPrefix(server.URL, "http")
	t.Cleanup(func() {
		r.Behave(Behavior{Down: true})
		server.Close()
	})
	return r
}

// Behave changes the relay's behavior. Going down drops its connections.
func (r *Relay) Behave(behavior Behavior) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.behavior = behavior
	if behavior.Down {
		for c := range r.conns {
			c.Drop()
		}
	}
}

// Add stores events and sends them to live subscriptions.
func (r *Relay) Add(events ...*nostr.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, events...)
	for c := range r.conns {
		for id, filters := range c.subscriptions {
			for _, event := range events {
				if filters.Match(event) {
					c.Send("EVENT", id, event)
				}
			}
		}
	}
}

// Events returns the stored events of the given kinds, or all, in order of arrival.
func (r *Relay) Events(kinds ...int) []*nostr.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e *nostr.Event) bool { return kinds != nil && !slices.Contains(kinds, e.Kind) })
}

// Received returns the messages with label that clients have sent.
func (r *Relay) Received(label string) []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.received), func(m Message) bool { return m.Label != label })
}

// Connections counts the websockets ever accepted.
func (r *Relay) Connections() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted
}

func (r *Relay) current() Behavior {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.behavior
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch behavior := r.current(); {
	case behavior.Down:
		w.WriteHeader(http.StatusBadGateway)
	case request.Header.Get("Upgrade") != "":
		if ws, err := websocket.Accept(w, request, nil); err == nil {
			ws.SetReadLimit(-1)
			r.serve(&Conn{ws: ws, subscriptions: map[string]nostr.Filters{}})
		}
	case behavior.Info == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(behavior.Info)
	}
}

func (r *Relay) serve(c *Conn) {
	defer c.Drop()
	r.mu.Lock()
	r.conns[c] = true
	r.accepted++
	behavior := r.behavior
	r.mu.Unlock()
	if behavior.Challenge != "" {
		c.Send("AUTH", behavior.Challenge)
	}
	for !behavior.Down {
		_, frame, err := c.ws.Read(context.Background())
		if err != nil {
			return
		}
		m := parse(frame)
		r.mu.Lock()
		r.received, behavior = append(r.received, m), r.behavior
		r.mu.Unlock()
		if behavior.Intercept == nil || !behavior.Intercept(c, m) {
			r.handle(c, m)
		}
	}
}

func parse(frame []byte) (m Message) {
	var elements []json.RawMessage
	_ = json.Unmarshal(frame, &elements)
	_ = json.Unmarshal(elements[0], &m.Label)
	if json.Unmarshal(elements[1], &m.ID) != nil {
		_ = json.Unmarshal(elements[1], &m.Event)
	}
	for _, element := range elements[2:] {
		if filter := (nostr.Filter{}); json.Unmarshal(element, &filter) == nil {
			m.Filters = append(m.Filters, filter)
		}
	}
	return m
}

func (r *Relay) handle(c *Conn, m Message) {
	switch m.Label {
	case "EVENT":
		r.Add(m.Event)
		c.Send("OK", m.Event.ID, true, "")
	case "AUTH":
		c.SignedIn = true
		c.Send("OK", m.Event.ID, true, "")
	case "REQ":
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, filter := range m.Filters {
			for _, event := range r.match(filter) {
				c.Send("EVENT", m.ID, event)
			}
		}
		c.Send("EOSE", m.ID)
		c.subscriptions[m.ID] = m.Filters
	case "CLOSE":
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(c.subscriptions, m.ID)
	}
}

func (r *Relay) match(filter nostr.Filter) []*nostr.Event {
	if filter.LimitZero {
		return nil
	}
	found := slices.DeleteFunc(slices.Clone(r.events), func(e *nostr.Event) bool { return !filter.Matches(e) })
	slices.SortStableFunc(found, func(a, b *nostr.Event) int { return cmp.Compare(b.CreatedAt, a.CreatedAt) })
	return found[:min(len(found), cmp.Or(filter.Limit, len(found)), cmp.Or(r.behavior.MaxLimit, len(found)))]
}

// Conn is one client's connection.
type Conn struct {
	// SignedIn is set by any AUTH message.
	SignedIn bool

	ws            *websocket.Conn
	subscriptions map[string]nostr.Filters
}

// Send sends a JSON array.
func (c *Conn) Send(elements ...any) {
	frame, _ := json.Marshal(elements)
	c.SendRaw(string(frame))
}

// SendRaw sends any text.
func (c *Conn) SendRaw(frame string) {
	_ = c.ws.Write(context.Background(), websocket.MessageText, []byte(frame))
}

// Drop closes the socket without a word.
func (c *Conn) Drop() { _ = c.ws.CloseNow() }
