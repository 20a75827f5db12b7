package client

import (
	"context"
	"sync"

	"github.com/souk-market/souk/internal/bell"
)

// messageOverhead is charged for each waiting message, so that empty ones count too.
const messageOverhead = 128

// mailbox holds a relay's replies to one request until the caller takes them.
// Putting never blocks, so one slow caller does not stall the connection.
type mailbox struct {
	subject string
	arrived bell.Bell

	mu       sync.Mutex
	messages []message
	size     int
	err      error
}

func (m message) size() int { return len(m.label) + len(m.event) + len(m.text) + messageOverhead }

func (b *mailbox) put(m message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	if b.size += m.size(); b.size > maxBacklog {
		b.err = ErrFlooded
	} else {
		b.messages = append(b.messages, m)
	}
	b.arrived.Ring()
}

// fail makes take return err once the messages already there have been taken.
func (b *mailbox) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
	b.arrived.Ring()
}

func (b *mailbox) take(ctx context.Context) (message, error) {
	for ctx.Err() == nil {
		if m, ok, err := b.poll(); ok || err != nil {
			return m, err
		}
		select {
		case <-b.arrived:
		case <-ctx.Done():
		}
	}
	return message{}, context.Cause(ctx)
}

func (b *mailbox) poll() (message, bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) == 0 {
		return message{}, false, b.err
	}
	m := b.messages[0]
	b.messages[0] = message{}
	b.messages = b.messages[1:]
	b.size -= m.size()
	return m, true, nil
}
