package relay

import (
	"encoding/binary"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gobwas/ws"
)

const (
	// writeChunk is how many bytes of stored results go into one write.
	writeChunk   = 128 << 10
	writeTimeout = 30 * time.Second
)

// frames is a run of websocket frames, so that many messages share a system call.
type frames struct{ bytes []byte }

var framePool = sync.Pool{New: func() any { return new(frames) }}

func newFrames() *frames { return framePool.Get().(*frames) }

func (f *frames) free() {
	if f.bytes = f.bytes[:0]; cap(f.bytes) <= 4*writeChunk {
		framePool.Put(f)
	}
}

// add appends one unmasked, unfragmented frame.
func (f *frames) add(op ws.OpCode, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	const final = 0x80
	b := append(f.bytes, final|byte(op))
	switch {
	case size < 126:
		b = append(b, byte(size))
	case size < 1<<16:
		b = binary.BigEndian.AppendUint16(append(b, 126), uint16(size))
	default:
		b = binary.BigEndian.AppendUint64(append(b, 127), uint64(size))
	}
	for _, part := range parts {
		b = append(b, part...)
	}
	f.bytes = b
}

var closeBracket = []byte{']'}

// openReply starts a message to a client, which closeBracket ends.
func openReply(verb, first string) []byte {
	b := append(make([]byte, 0, len(verb)+len(first)+24), `["`...)
	return appendText(append(append(b, verb...), '"'), first)
}

func appendText(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(append(b, ','), text) // broken UTF-8 is replaced as well as reported
	return b
}

func reply(verb, first string, rest ...string) []byte {
	b := openReply(verb, first)
	for _, text := range rest {
		b = appendText(b, text)
	}
	return append(b, ']')
}

func okReply(id string, accepted bool, reason string) []byte {
	b := strconv.AppendBool(append(openReply("OK", id), ','), accepted)
	return append(appendText(b, reason), ']')
}

// outbox is a connection's sending side. Anyone may queue a message without waiting;
// only the connection's own goroutine ever waits for the client.
type outbox struct {
	socket   net.Conn
	backlogs *backlogs

	mu       sync.Mutex
	idle     sync.Cond
	queued   *frames
	unsent   int // its part of the backlogs' total: all that is queued, being written or held
	writing  bool
	flushing bool // flush is waiting for its turn
	closed   bool
}

// send queues a text message.
func (o *outbox) send(parts ...[]byte) { o.queue(ws.OpText, parts...) }

func (o *outbox) queue(op ws.OpCode, parts ...[]byte) {
	o.mu.Lock()
	switch {
	case o.closed:
	case o.queued != nil && len(o.queued.bytes) > o.backlogs.each:
		o.dropLocked()
	default:
		if o.queued == nil {
			o.queued = newFrames()
		}
		before := len(o.queued.bytes)
		o.queued.add(op, parts...)
		o.countLocked(len(o.queued.bytes) - before)
		if !o.writing && !o.flushing {
			o.writing = true
			go o.drain()
		}
	}
	o.mu.Unlock()
	o.backlogs.keepLimit()
}

// count notes that so many more bytes, or fewer, wait for the client.
func (o *outbox) count(bytes int) {
	o.mu.Lock()
	o.countLocked(bytes)
	o.mu.Unlock()
	o.backlogs.keepLimit()
}

func (o *outbox) countLocked(bytes int) {
	if !o.closed {
		o.unsent += bytes
		o.backlogs.total.Add(int64(bytes))
	}
}

// drop ends the connection of a client that is too far behind.
func (o *outbox) drop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropLocked()
}

func (o *outbox) dropLocked() {
	if !o.closed {
		o.closeLocked()
		o.backlogs.onSlow()
		go o.socket.Close() // Close waits for a write in progress to give up
	}
}

// close lets go of all that is unsent, and ends the connection.
func (o *outbox) close() {
	o.mu.Lock()
	o.closeLocked()
	o.mu.Unlock()
	o.socket.Close()
}

func (o *outbox) closeLocked() {
	o.countLocked(-o.unsent)
	o.closed, o.queued = true, nil
	o.backlogs.outboxes.Delete(o)
}

// drain writes until nothing is queued or flush takes over. Its caller has set writing.
func (o *outbox) drain() {
	for written := 0; ; {
		o.mu.Lock()
		o.countLocked(-written)
		next := o.queued
		if next == nil || o.flushing {
			o.writing = false
			o.idle.Signal()
			o.mu.Unlock()
			return
		}
		o.queued = nil
		o.mu.Unlock()
		o.write(next)
		written = len(next.bytes)
		next.free()
	}
}

// flush writes frames after all that is queued, waiting for the client to take them, and empties them.
// It reports whether the connection is still good.
func (o *outbox) flush(f *frames) bool {
	written := len(f.bytes)
	o.count(written)
	o.mu.Lock()
	o.flushing = true
	for o.writing {
		o.idle.Wait()
	}
	earlier, good := o.queued, !o.closed
	o.queued, o.writing, o.flushing = nil, true, false
	o.mu.Unlock()

	if earlier != nil {
		good = o.write(earlier)
		written += len(earlier.bytes)
		earlier.free()
	}
	good = good && o.write(f)
	f.bytes = f.bytes[:0]

	o.mu.Lock()
	defer o.mu.Unlock()
	o.countLocked(-written)
	if o.writing = o.queued != nil; o.writing {
		go o.drain()
	}
	return good
}

func (o *outbox) write(f *frames) bool {
	err := o.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	if err == nil {
		_, err = o.socket.Write(f.bytes)
	}
	if err != nil {
		o.close()
	}
	return err == nil
}
