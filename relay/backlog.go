package relay

import (
	"cmp"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// backlogs bounds the bytes that wait for clients to take them.
type backlogs struct {
	each   int   // that one connection may have queued
	limit  int64 // for all connections together
	onSlow func()

	total    atomic.Int64
	outboxes sync.Map
	shedding sync.Mutex
}

// open returns a socket's outbox, which must be closed.
func (b *backlogs) open(socket net.Conn) *outbox {
	o := &outbox{socket: socket, backlogs: b}
	o.idle.L = &o.mu
	b.outboxes.Store(o, nil)
	return o
}

// keepLimit drops the readers that are furthest behind. Its caller holds no outbox's lock.
func (b *backlogs) keepLimit() {
	if b.total.Load() <= b.limit {
		return
	}
	b.shedding.Lock()
	defer b.shedding.Unlock()
	type reader struct {
		*outbox
		behind int
	}
	var readers []reader
	for key := range b.outboxes.Range {
		o := key.(*outbox)
		o.mu.Lock()
		readers = append(readers, reader{o, o.unsent})
		o.mu.Unlock()
	}
	slices.SortFunc(readers, func(a, b reader) int { return cmp.Compare(b.behind, a.behind) })
	for _, r := range readers {
		// Making some room spares the next messages this search.
		if r.behind == 0 || b.total.Load() <= b.limit-b.limit/4 {
			return
		}
		r.drop()
	}
}
