package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/souk-market/souk/internal/bell"
)

const (
	maxFrameSize = 2 << 20
	// maxBacklog bounds the bytes that one request may have waiting or collected.
	maxBacklog = 16 << 20

	sendQueueLength = 4096
	writeTimeout    = 20 * time.Second
)

// conn is one websocket. It is never reopened: its Relay makes another.
type conn struct {
	ws     *websocket.Conn
	ctx    context.Context // ends with the connection; its cause says why
	drop   context.CancelCauseFunc
	frames chan []byte
	lastID atomic.Uint64
	auth   authState
	fits   func(ctx context.Context, size int) error

	mu        sync.Mutex
	mailboxes map[string][]*mailbox // by subject; one event may be published twice at once
}

func (r *Relay) newConn(ws *websocket.Conn) *conn {
	ws.SetReadLimit(maxFrameSize)
	c := &conn{
		ws:        ws,
		frames:    make(chan []byte, sendQueueLength),
		auth:      newAuthState(),
		fits:      r.checkSize,
		mailboxes: map[string][]*mailbox{},
	}
	c.ctx, c.drop = context.WithCancelCause(r.ctx)
	go c.readLoop()
	go c.writeLoop()
	go c.keepAlive(r.options.PingInterval)
	return c
}

func (c *conn) alive() bool { return c != nil && c.ctx.Err() == nil }

func (c *conn) lost(err error) { c.drop(fmt.Errorf("connection lost: %w", err)) }

func (c *conn) readLoop() {
	for c.alive() {
		if _, frame, err := c.ws.Read(c.ctx); err != nil {
			c.lost(err)
		} else if m, err := parseMessage(frame); err == nil {
			c.dispatch(m)
		}
	}
	_ = c.ws.CloseNow()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, boxes := range c.mailboxes {
		for _, box := range boxes {
			box.fail(context.Cause(c.ctx))
		}
	}
}

func (c *conn) dispatch(m message) {
	if m.label == "AUTH" {
		c.auth.setChallenge(m.subject)
		return
	}
	// A slice of the frame would keep all of it alive while counting as less.
	m.event = slices.Clone(m.event)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, box := range c.mailboxes[m.subject] {
		box.put(m)
	}
}

// writeLoop does all writing under the connection's own context, because a
// write whose context ends closes the websocket for every other caller too.
func (c *conn) writeLoop() {
	for {
		select {
		case frame := <-c.frames:
			ctx, cancel := context.WithTimeout(c.ctx, writeTimeout)
			if err := c.ws.Write(ctx, websocket.MessageText, frame); err != nil {
				c.lost(err)
			}
			cancel()
		case <-c.ctx.Done():
			return
		}
	}
}

// keepAlive notices a connection that died without a word, as behind a NAT.
func (c *conn) keepAlive(interval time.Duration) {
	for bell.Sleep(c.ctx, interval) {
		ctx, cancel := context.WithTimeout(c.ctx, interval)
		if err := c.ws.Ping(ctx); err != nil {
			c.lost(err)
		}
		cancel()
	}
}

func (c *conn) send(ctx context.Context, elements ...any) error {
	frame, err := encodeMessage(elements...)
	if err == nil {
		err = c.fits(ctx, len(frame))
	}
	if err != nil {
		return err
	}
	select {
	case c.frames <- frame:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// request sends a message and returns the mailbox for replies about subject,
// which the caller must release.
func (c *conn) request(ctx context.Context, subject string, elements ...any) (*mailbox, error) {
	box := &mailbox{subject: subject, arrived: bell.New()}
	c.mu.Lock()
	c.mailboxes[subject] = append(c.mailboxes[subject], box)
	c.mu.Unlock()
	err := context.Cause(c.ctx)
	if err == nil {
		err = c.send(ctx, elements...)
	}
	if err != nil {
		c.release(box)
		return nil, err
	}
	return box, nil
}

func (c *conn) release(box *mailbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := slices.DeleteFunc(c.mailboxes[box.subject], func(b *mailbox) bool { return b == box })
	if c.mailboxes[box.subject] = rest; len(rest) == 0 {
		delete(c.mailboxes, box.subject)
	}
}

func (c *conn) newSubscriptionID() string { return strconv.FormatUint(c.lastID.Add(1), 10) }

// end releases box and tells the relay with label, without ever blocking.
func (c *conn) end(label string, box *mailbox) {
	c.release(box)
	frame, _ := encodeMessage(label, box.subject)
	select {
	case c.frames <- frame:
	default:
		c.lost(errors.New("the relay has stopped reading"))
	}
}
