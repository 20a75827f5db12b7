package relay

import (
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

const (
	maxAuthedKeys = 32
	authWindow    = 10 * time.Minute
)

// conn is one client. Its own goroutine handles its messages one after another; only
// the wait for the disk is overlapped, and anything that could notice waits for it.
type conn struct {
	relay   *Relay
	socket  net.Conn
	address netip.Addr
	visitor *visitor
	out     *outbox

	challenge string
	keys      []string // those it has authenticated as
	access    atomic.Pointer[store.Access]

	writes sync.WaitGroup // its events that are on their way to disk
	subs   map[string]*subscription
	values int // in all its subscriptions' filters
	syncs  syncSessions
}

func newConn(r *Relay, socket net.Conn, address netip.Addr, visitor *visitor) *conn {
	c := &conn{
		relay:     r,
		socket:    socket,
		address:   address,
		visitor:   visitor,
		out:       r.backlogs.open(socket),
		challenge: rand.Text(),
		subs:      map[string]*subscription{},
	}
	c.access.Store(new(store.Access))
	return c
}

func (c *conn) awaitWrites() { c.writes.Wait() }

func (c *conn) release() {
	for id := range c.subs {
		c.unsubscribe(id)
	}
	c.syncs.closeAll()
}

func (c *conn) handle(data []byte) {
	m, err := parseMessage(data, &c.relay.limits)
	if limited := c.visitor.charge(m.verb, c.relay.opts.Now); limited != nil {
		err = limited
	}
	if m.event != nil && m.event.ID == "" {
		m.event.ID = eventID(data)
	}
	if err == nil && m.verb == "EVENT" {
		if err = c.publish(m.event); err == nil {
			return
		}
	}
	c.awaitWrites()
	if err == nil {
		err = c.dispatch(&m)
	}
	if err != nil {
		c.decline(&m, err)
	}
}

func (c *conn) dispatch(m *message) error {
	switch m.verb {
	case "AUTH":
		return c.authenticate(m.event)
	case "REQ":
		return c.subscribe(m)
	case "COUNT":
		return c.count(m)
	case "CLOSE":
		c.unsubscribe(m.id)
	case "NEG-OPEN":
		return c.openSync(m)
	case "NEG-MSG":
		return c.continueSync(m)
	case "NEG-CLOSE":
		c.syncs.close(m.id)
	}
	return nil
}

// decline answers with the kind of message that the client is waiting for.
func (c *conn) decline(m *message, err error) {
	reason := c.relay.explain(err)
	if m.verb == "EVENT" {
		c.relay.metrics.countEvent(err)
	}
	switch {
	case m.event != nil && m.event.ID != "":
		c.out.send(okReply(m.event.ID, false, reason))
	case m.hasID && m.verb == "REQ":
		c.unsubscribe(m.id)
		c.out.send(reply("CLOSED", m.id, reason))
	case m.hasID && m.verb == "COUNT":
		c.out.send(reply("CLOSED", m.id, reason))
	case m.hasID && (m.verb == "NEG-OPEN" || m.verb == "NEG-MSG"):
		c.syncs.close(m.id)
		c.out.send(reply("NEG-ERR", m.id, reason))
	default:
		c.out.send(reply("NOTICE", reason))
	}
}

// publish returns nil when the event's OK has been sent or will be.
func (c *conn) publish(event *nostr.Event) error {
	r := c.relay
	err := r.admit(r.closing, event, c.isAuthedAs)
	if errors.Is(err, errProtected) && len(c.keys) > 0 {
		return refuse("restricted: this event may be published only by its author")
	}
	if err != nil {
		return err
	}
	id, author := event.ID, event.PubKey
	if err := r.gate.checkKey(author, r.opts.Now); err != nil {
		return err
	}
	prepared, err := r.store.Prepare(event)
	if err != nil {
		return err
	}
	if nostr.IsEphemeralKind(event.Kind) {
		c.broadcast(id, prepared.Record)
		return nil
	}
	c.writes.Add(1)
	r.store.Submit(prepared, func(err error) {
		defer c.writes.Done()
		r.metrics.countEvent(err)
		if err != nil {
			c.out.send(okReply(id, err == store.ErrDuplicate, r.explain(err))) //nolint:errorlint // a superseded event is not stored
			return
		}
		// Only now is the event known to be new: replays must not spend their author's allowance.
		r.gate.chargeKey(author, r.opts.Now)
		c.out.send(okReply(id, true, ""))
	})
	return nil
}

func (c *conn) broadcast(id string, record store.Record) {
	c.awaitWrites()
	c.relay.hub.announce(ephemeral, record)
	if cluster := c.relay.opts.Cluster; cluster != nil {
		cluster.Broadcast(record.JSON())
	}
	c.relay.metrics.countEvent(nil)
	c.out.send(okReply(id, true, ""))
}

func (c *conn) isAuthedAs(pubkey string) bool { return slices.Contains(c.keys, pubkey) }

// authenticate adds a key to those the connection speaks for.
func (c *conn) authenticate(event *nostr.Event) error {
	named := event.Tags.Find("relay")
	switch {
	case event.Kind != protocol.KindRelayAuth:
		return refuse("invalid: an AUTH event must be of kind %d", protocol.KindRelayAuth)
	case event.Tags.FindWithValue("challenge", c.challenge) == nil:
		return refuse("invalid: the challenge is not this connection's")
	case named == nil || !c.relay.isOwnURL(named[1]):
		return refuse("invalid: the relay tag must be %s", c.relay.opts.Config.URL)
	case c.relay.opts.Now().Sub(event.CreatedAt.Time()).Abs() > authWindow:
		return refuse("invalid: created_at is more than %v from the relay's clock", authWindow)
	}
	if err := protocol.CheckEvent(event); err != nil {
		return refuse("invalid: %v", err)
	}
	if !c.isAuthedAs(event.PubKey) {
		if len(c.keys) == maxAuthedKeys {
			return refuse("blocked: a connection may authenticate as at most %d keys", maxAuthedKeys)
		}
		c.keys = append(c.keys, event.PubKey)
		c.access.Store(new(c.access.Load().With(event.PubKey)))
	}
	c.out.send(okReply(event.ID, true, ""))
	return nil
}
