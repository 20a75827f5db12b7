// Package wire is a Nostr client cut down for generating load. It reads
// messages in place, parses only their first two fields, and writes only when
// it would otherwise wait, so that it costs less than the relay it measures.
package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"

	"github.com/gobwas/ws"

	"github.com/souk-market/souk/internal/bench"
)

// Sizes of the read buffer.
const (
	Busy = 256 << 10 // takes a whole reply in one read
	Idle = 1 << 10   // for connections opened by the thousand
)

const maxMessageSize = 1 << 20

// Conn is one connection. Only Close may be called while another call is under way.
type Conn struct {
	// Challenge is the relay's latest NIP-42 challenge.
	Challenge string

	socket    socket
	stopWatch func() bool
	in        *bufio.Reader
	pieces    []byte // of a message that cannot be read in place
	notice    string
}

// Dial connects to a relay on loopback. The connection closes when ctx ends.
func Dial(ctx context.Context, url string, bufferSize int) (*Conn, error) {
	dialled, early, _, err := ws.Dialer{NetDial: bench.Dial, Timeout: patience}.Dial(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", url, err)
	}
	tcp, plain := dialled.(*net.TCPConn)
	if !plain {
		dialled.Close()
		return nil, fmt.Errorf("%s is not a ws:// URL", url)
	}
	c := &Conn{socket: socket{TCPConn: tcp, lowWater: 1}}
	var source io.Reader = &c.socket
	if early != nil {
		source = io.MultiReader(io.LimitReader(early, int64(early.Buffered())), source)
	}
	c.in = bufio.NewReaderSize(source, bufferSize)
	c.stopWatch = context.AfterFunc(ctx, func() { tcp.Close() })
	return c, nil
}

// Close resets the connection, which frees its port at once for the next thousands.
func (c *Conn) Close() {
	c.stopWatch()
	_ = c.socket.SetLinger(0) // fails only if already closed
	c.socket.Close()
}

// Expect says that the answer to what is sent next has at least this many bytes.
func (c *Conn) Expect(size int) { c.socket.owed, c.socket.begun = size, false }

// Send queues one message made of parts. It leaves when Next has to wait.
func (c *Conn) Send(parts ...[]byte) { c.queue(ws.OpText, parts...) }

func (c *Conn) queue(op ws.OpCode, parts ...[]byte) {
	header := ws.Header{Fin: true, OpCode: op, Masked: true}
	binary.LittleEndian.PutUint32(header.Mask[:], rand.Uint32())
	for _, part := range parts {
		header.Length += int64(len(part))
	}
	_ = ws.WriteHeader((*appender)(&c.socket.out), header) // an appender never fails
	start := len(c.socket.out)
	for _, part := range parts {
		c.socket.out = append(c.socket.out, part...)
	}
	ws.Cipher(c.socket.out[start:], header.Mask, 0)
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

// Next returns the next message other than AUTH and NOTICE. It is valid until the next call.
func (c *Conn) Next() (Message, error) {
	for {
		payload, err := c.readMessage()
		if err != nil {
			return Message{}, fmt.Errorf("lost the relay: %w%s", err, c.notice)
		}
		message, err := parse(payload)
		switch string(message.Type) {
		case "AUTH":
			c.Challenge = string(message.Key)
		case "NOTICE":
			c.notice = fmt.Sprintf(" (after %.200s)", payload)
		default:
			return message, err
		}
	}
}

func (c *Conn) readMessage() ([]byte, error) {
	c.pieces = c.pieces[:0]
	for {
		op, final, size, err := c.readHeader()
		if err != nil {
			return nil, err
		}
		if size > uint64(maxMessageSize-len(c.pieces)) {
			return nil, fmt.Errorf("a message is over %d bytes", maxMessageSize)
		}
		if op == ws.OpText && final && int(size) <= c.in.Size() {
			return c.take(int(size))
		}
		start := len(c.pieces)
		c.pieces = slices.Grow(c.pieces, int(size))[:start+int(size)]
		if _, err := io.ReadFull(c.in, c.pieces[start:]); err != nil {
			return nil, err
		}
		switch {
		case op == ws.OpClose:
			code, reason := ws.ParseCloseFrameData(c.pieces[start:])
			return nil, fmt.Errorf("it closed the connection with %d %q", code, reason)
		case op.IsControl():
			if op == ws.OpPing {
				c.queue(ws.OpPong, c.pieces[start:])
			}
			c.pieces = c.pieces[:start]
		case final:
			return c.pieces, nil
		}
	}
}

// readHeader stands in for ws.ReadHeader, which allocates on each of millions of frames a second.
func (c *Conn) readHeader() (op ws.OpCode, final bool, size uint64, err error) {
	head, err := c.take(2)
	if err != nil {
		return 0, false, 0, err
	}
	op, final, size = ws.OpCode(head[0]&0x0f), head[0]&0x80 != 0, uint64(head[1]&0x7f)
	var extended []byte
	switch size {
	case 126:
		extended, err = c.take(2)
	case 127:
		extended, err = c.take(8)
	default:
		return op, final, size, nil
	}
	size = 0
	for _, digit := range extended {
		size = size<<8 | uint64(digit)
	}
	return op, final, size, err
}

func (c *Conn) take(size int) ([]byte, error) {
	taken, err := c.in.Peek(size)
	if err == nil {
		_, err = c.in.Discard(size)
	}
	return taken, err
}
