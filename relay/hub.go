package relay

import (
	"math"
	"sync"

	"github.com/souk-market/souk/relay/store"
)

// ephemeral is the version of an event that no snapshot holds.
const ephemeral = math.MaxUint64

// subscription is one REQ. It joins the hub before its snapshot is taken and holds what
// arrives while stored results go out; versions then tell which of those were among them.
type subscription struct {
	conn   *conn
	prefix []byte // `["EVENT","<id>",`
	routes []route
	values int

	// The hub's lock guards these.
	live      bool
	snapshot  uint64
	held      []announcement
	heldBytes int
	lastSent  uint64
}

type announcement struct {
	version uint64
	record  store.Record
}

// route files one filter under one term, in a linked list.
type route struct {
	term       store.Term
	filter     *store.Filter
	sub        *subscription
	prev, next *route
}

// hub finds the subscriptions that want a new event without looking at the others.
type hub struct {
	mu        sync.Mutex
	routes    map[store.Term]*route
	size      int
	announced uint64
}

func newHub() *hub { return &hub{routes: map[store.Term]*route{}} }

func (h *hub) add(sub *subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.size++
	for i := range sub.routes {
		r := &sub.routes[i]
		if r.next = h.routes[r.term]; r.next != nil {
			r.next.prev = r
		}
		h.routes[r.term] = r
	}
}

func (h *hub) remove(sub *subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.size--
	sub.letGo()
	for i := range sub.routes {
		r := &sub.routes[i]
		if r.next != nil {
			r.next.prev = r.prev
		}
		switch {
		case r.prev != nil:
			r.prev.next = r.next
		case r.next != nil:
			h.routes[r.term] = r.next
		default:
			delete(h.routes, r.term)
		}
	}
}

// goLive sends the subscription what its snapshot lacked, and from then on each event as it comes.
func (h *hub) goLive(sub *subscription, snapshot uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sub.live, sub.snapshot = true, snapshot
	for _, a := range sub.letGo() {
		sub.deliver(a)
	}
}

// letGo empties what the subscription holds, and returns it.
func (sub *subscription) letGo() (held []announcement) {
	if held = sub.held; held != nil {
		sub.conn.out.count(-sub.heldBytes)
		sub.held, sub.heldBytes = nil, 0
	}
	return held
}

// announce never waits for a client.
func (h *hub) announce(version uint64, record store.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.size == 0 {
		return
	}
	h.announced++
	for term := range record.Routes() {
		for r := h.routes[term]; r != nil; r = r.next {
			if sub := r.sub; sub.lastSent != h.announced && r.filter.Matches(record) && sub.conn.access.Load().Allows(record) {
				sub.lastSent = h.announced
				sub.deliver(announcement{version, record})
			}
		}
	}
}

func (sub *subscription) deliver(a announcement) {
	out := sub.conn.out
	switch {
	case sub.live:
		if a.version > sub.snapshot {
			out.send(sub.prefix, a.record.JSON(), closeBracket)
		}
	case sub.heldBytes > out.backlogs.each:
		out.drop()
	default:
		sub.held, sub.heldBytes = append(sub.held, a), sub.heldBytes+len(a.record)
		out.count(len(a.record))
	}
}

func (h *hub) subscriptions() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.size
}
