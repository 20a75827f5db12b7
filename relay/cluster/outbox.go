package cluster

import (
	"sync"
	"time"

	"github.com/souk-market/souk/relay/store"
)

const (
	// maxUnanswered bounds the writes that are queued or sent. Further ones wait their turn.
	maxUnanswered  = 2048
	expiryInterval = 250 * time.Millisecond
)

type write struct {
	op    store.Op
	done  func(error)
	begun time.Time
}

// outbox holds each write from Append until its one answer.
type outbox struct {
	room  chan struct{}
	queue chan write

	mu     sync.Mutex
	sent   map[store.Mark]sentEntry
	closed bool
}

type sentEntry struct {
	entry    *store.Entry
	writes   []write
	deadline time.Time
}

func newOutbox() outbox {
	return outbox{room: make(chan struct{}, maxUnanswered), queue: make(chan write, maxUnanswered), sent: map[store.Mark]sentEntry{}}
}

// put waits for room, which the timeout of earlier writes is sure to make.
func (o *outbox) put(w write) {
	o.room <- struct{}{}
	o.mu.Lock()
	closed := o.closed
	if !closed {
		o.queue <- w
	}
	o.mu.Unlock()
	if closed {
		o.finish(w, store.ErrClosed)
	}
}

func (o *outbox) finish(w write, err error) {
	<-o.room
	w.done(err)
}

func (o *outbox) markSent(sent sentEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent[sent.entry.Mark] = sent
}

func (o *outbox) sentEntry(mark store.Mark) *store.Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sent[mark].entry
}

// answer gives each write of an entry its result, unless the entry is another node's or has had its answer.
func (o *outbox) answer(mark store.Mark, result func(int) error) {
	o.mu.Lock()
	sent := o.sent[mark]
	delete(o.sent, mark)
	o.mu.Unlock()
	for i, w := range sent.writes {
		o.finish(w, result(i))
	}
}

func (o *outbox) expire() { o.giveUp(time.Now()) }

// giveUp answers the entries that were due by a time.
func (o *outbox) giveUp(by time.Time) {
	var due []store.Mark
	o.mu.Lock()
	for mark, sent := range o.sent {
		if sent.deadline.Before(by) {
			due = append(due, mark)
		}
	}
	o.mu.Unlock()
	for _, mark := range due {
		o.answer(mark, func(int) error { return ErrUnconfirmed })
	}
}

// close answers every write, and those to come.
func (o *outbox) close() {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.giveUp(time.Now().Add(longestWrite))
	for len(o.queue) > 0 {
		o.finish(<-o.queue, store.ErrClosed)
	}
}
