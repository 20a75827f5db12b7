package relay

import (
	"fmt"
	"slices"
	"time"

	"github.com/gobwas/ws"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/relay/store"
)

const (
	// maxValuesPerConnection bounds the memory that one connection's filters hold.
	maxValuesPerConnection = 50_000
	// A connection may keep sureValues whatever the others keep, so that they cannot shut a pod out of its inbox.
	sureValues = 128
	// maxSendTime bounds how long a slow client keeps a snapshot, and so the space that it pins.
	maxSendTime = 2 * time.Minute
)

// checkFilters tells a client why it would get no gift wraps. Hiding them is the store's work, whatever the filter.
func (c *conn) checkFilters(m *message) error {
	for _, f := range m.filters {
		recipients := f.Tags["p"]
		switch {
		case f.Search != "" && (c.relay.opts.Search == nil || m.verb != "REQ"):
			return refuse("unsupported: this relay does not search in %s", m.verb)
		case !slices.ContainsFunc(f.Kinds, store.IsGiftWrap):
		case len(c.keys) == 0:
			return refuse("auth-required: gift wraps go only to their recipient")
		case len(f.Kinds) == 1 && len(recipients) > 0 && !slices.ContainsFunc(recipients, c.isAuthedAs):
			return refuse("restricted: gift wraps go only to their recipient")
		}
	}
	return nil
}

func (c *conn) subscribe(m *message) error {
	r := c.relay
	defer r.metrics.timeQuery(time.Now())
	c.unsubscribe(m.id)
	values := max(m.values, len(m.filters)) // an empty filter takes room too
	switch err := c.checkFilters(m); {
	case err != nil:
		return err
	case len(c.subs) == r.limits.Subscriptions:
		return refuse("blocked: a connection may have at most %d subscriptions; close one first", r.limits.Subscriptions)
	case c.values+values > maxValuesPerConnection:
		return refuse("blocked: a connection's filters may list at most %d values in all", maxValuesPerConnection)
	}

	sub := &subscription{conn: c, prefix: append(openReply("EVENT", m.id), ','), values: values}
	compiled := make([]*store.Filter, len(m.filters))
	for i := range m.filters {
		f := &m.filters[i]
		if f.Limit == 0 && !f.LimitZero {
			f.Limit = r.limits.DefaultResults
		}
		f.Limit = min(f.Limit, r.limits.Results)
		if compiled[i] = store.Compile(*f); f.Search == "" { // a rank order has no place for a later event
			terms := compiled[i].Routes()
			sub.routes = slices.Grow(sub.routes, len(terms))
			for _, term := range terms {
				sub.routes = append(sub.routes, route{term: term, filter: compiled[i], sub: sub})
			}
		}
	}
	c.subs[m.id], c.values = sub, c.values+sub.values
	crowded := r.filterValues.Add(int64(values)) > int64(r.limits.TotalFilterValues) && c.values > sureValues
	r.hub.add(sub)

	view := r.store.View()
	defer c.closeView(view)
	if err := c.sendStored(view, sub, m, compiled); err != nil {
		return err
	}
	if crowded {
		return refuse("rate-limited: the relay has no room to keep so large a subscription open; try again later")
	}
	r.hub.goLive(sub, view.Version())
	return nil
}

func (c *conn) closeView(view *store.View) {
	c.visitor.chargeWork(view, c.relay.opts.Now)
	view.Close()
}

func (c *conn) unsubscribe(id string) {
	if sub := c.subs[id]; sub != nil {
		c.relay.hub.remove(sub)
		delete(c.subs, id)
		c.values -= sub.values
		c.relay.filterValues.Add(-int64(sub.values))
	}
}

// sendStored streams the results at the client's own pace, then EOSE.
func (c *conn) sendStored(view *store.View, sub *subscription, m *message, compiled []*store.Filter) (err error) {
	out := newFrames()
	defer out.free()
	var sent map[[32]byte]bool
	if len(compiled) > 1 {
		sent = map[[32]byte]bool{}
	}
	keepingUp, start := true, c.relay.opts.Now()
	send := func(record store.Record) bool {
		if sent != nil {
			if sent[record.ID()] {
				return true
			}
			sent[record.ID()] = true
		}
		if out.add(ws.OpText, sub.prefix, record.JSON(), closeBracket); len(out.bytes) >= writeChunk {
			keepingUp = c.out.flush(out) && c.relay.opts.Now().Sub(start) < maxSendTime
		}
		return keepingUp
	}
	for i := 0; i < len(compiled) && keepingUp; i++ {
		if m.filters[i].Search != "" {
			err = c.search(view, m.filters[i], compiled[i], send)
		} else {
			err = view.Query(c.relay.closing, compiled[i], *c.access.Load(), send)
		}
		if err != nil {
			return err
		}
	}
	if !keepingUp {
		return refuse("error: the results were not read within %v; ask for fewer", maxSendTime)
	}
	out.add(ws.OpText, reply("EOSE", m.id))
	c.out.flush(out)
	return nil
}

func (c *conn) search(view *store.View, filter nostr.Filter, compiled *store.Filter, yield func(store.Record) bool) error {
	if filter.LimitZero {
		return nil
	}
	ids, err := c.relay.opts.Search(c.relay.closing, filter)
	if err != nil {
		return store.Refusal(nostr.NormalizeOKMessage(err.Error(), "error"))
	}
	found := 0
	for id := range ids {
		record, err := view.Get(id, *c.access.Load())
		if err != nil {
			return err
		}
		if record != nil && compiled.Matches(record) {
			if found++; !yield(record) || found == filter.Limit {
				break
			}
		}
	}
	return nil
}

func (c *conn) count(m *message) error {
	defer c.relay.metrics.timeQuery(time.Now())
	if err := c.checkFilters(m); err != nil {
		return err
	}
	view := c.relay.store.View()
	defer c.closeView(view)
	count, err := view.Count(c.relay.closing, m.filters, *c.access.Load())
	if err == nil {
		c.out.send(fmt.Appendf(openReply("COUNT", m.id), `,{"count":%d}]`, count))
	}
	return err
}
