package relay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/souk-market/souk/relay/store"
)

const (
	// A client that is silent for this long gets a ping, and is dropped after as long again.
	pingAfter = time.Minute
	// farewell is how long a closing connection gets to take its last messages.
	farewell = 2 * time.Second
)

func (r *Relay) serveWebsocket(w http.ResponseWriter, request *http.Request) {
	if !r.isOwnPath(request.URL.Path) { // as NIP-01 asks, so that one relay is not taken for many
		http.Error(w, "the relay is at "+r.opts.Config.URL, http.StatusNotFound)
		return
	}
	address := r.gate.clientAddress(request)
	if r.isBlocked(address) {
		http.Error(w, "the operator has blocked this address", http.StatusForbidden)
		return
	}
	visitor, status, reason := r.gate.enter(address, r.opts.Now(), &r.connections)
	if visitor == nil {
		w.Header().Set("Retry-After", "5")
		http.Error(w, reason, status)
		return
	}
	socket, buffered, _, err := ws.HTTPUpgrader{Timeout: writeTimeout}.Upgrade(request, w)
	leave := func() {
		if socket != nil {
			socket.Close()
		}
		r.gate.leave(visitor)
		r.connections.Done()
	}
	if err != nil { // the upgrader has answered
		leave()
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	early = bytes.Clone(early)
	// Returning lets go of the HTTP server's buffers and its deep stack.
	go func() {
		defer leave()
		newConn(r, socket, address, visitor).serve(early)
	}()
}

func (c *conn) serve(early []byte) {
	stopWatching := context.AfterFunc(c.relay.closing, func() {
		_ = c.socket.SetReadDeadline(time.Now()) // fails only on a socket that is closed already
		time.AfterFunc(farewell, func() { c.socket.Close() })
	})
	defer stopWatching()
	defer c.out.close()
	defer c.release()
	defer func() {
		if fault := recover(); fault != nil {
			c.relay.opts.Logger.Error("a connection was ended by a bug", "panic", fault, "stack", string(debug.Stack()))
		}
	}()

	c.out.send(reply("AUTH", c.challenge))
	err := c.readMessages(bufio.NewReader(io.MultiReader(bytes.NewReader(early), patientReader{c})))
	c.awaitWrites()
	c.release()
	c.sayGoodbye(err)
}

// readMessages handles one message at a time, so a client that sends faster than that simply waits.
func (c *conn) readMessages(source io.Reader) error {
	reader := &wsutil.Reader{
		Source:         source,
		State:          ws.StateServerSide,
		MaxMessageSize: int64(c.relay.limits.MessageSize),
		OnIntermediate: c.handleControl,
	}
	for c.relay.closing.Err() == nil {
		header, err := reader.NextFrame()
		if err != nil {
			return err
		}
		if c.relay.isBlocked(c.address) {
			return errBlocked
		}
		if header.OpCode.IsControl() {
			err = c.handleControl(header, reader)
		} else {
			err = c.readMessage(reader)
		}
		if err != nil {
			return err
		}
	}
	return store.ErrClosed
}

func (c *conn) readMessage(reader io.Reader) error {
	scratch := newFrames()
	defer scratch.free()
	message := bytes.NewBuffer(scratch.bytes)
	_, err := message.ReadFrom(reader)
	if scratch.bytes = message.Bytes(); err == nil {
		c.handle(scratch.bytes)
	}
	return err
}

var (
	errClientLeft = errors.New("the client closed the connection")
	errBlocked    = errors.New("the operator has blocked this address")
)

func (c *conn) handleControl(header ws.Header, frame io.Reader) error {
	payload, err := io.ReadAll(frame)
	switch {
	case err != nil:
		return err
	case header.OpCode == ws.OpClose:
		return errClientLeft
	case header.OpCode == ws.OpPing:
		c.out.queue(ws.OpPong, payload)
	}
	return nil
}

func (c *conn) sayGoodbye(cause error) {
	last := newFrames()
	defer last.free()
	status, reason := ws.StatusNormalClosure, ""
	violation, violated := errors.AsType[ws.ProtocolError](cause)
	switch {
	case errors.Is(cause, errClientLeft):
	case c.relay.closing.Err() != nil:
		status, reason = ws.StatusGoingAway, "the relay is shutting down"
	case errors.Is(cause, wsutil.ErrMessageTooLarge):
		status, reason = ws.StatusMessageTooBig, refuse("invalid: a message may take at most %d bytes", c.relay.limits.MessageSize).Error()
		last.add(ws.OpText, reply("NOTICE", reason))
	case errors.Is(cause, errBlocked):
		status, reason = ws.StatusPolicyViolation, cause.Error()
	case violated:
		status, reason = ws.StatusProtocolError, violation.Error()
	default:
		return // the socket is dead
	}
	last.add(ws.OpClose, ws.NewCloseFrameBody(status, reason))
	cutOff := time.AfterFunc(farewell, func() { c.socket.Close() })
	defer cutOff.Stop()
	if !c.out.flush(last) || errors.Is(cause, errClientLeft) {
		return
	}
	// Closing with unread input would reset the connection, and the client could lose the last messages.
	if tcp, ok := c.socket.(*net.TCPConn); ok && tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(farewell/4)) == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
}

// patientReader reads from the client, and pings it when it falls silent.
type patientReader struct{ *conn }

func (r patientReader) Read(p []byte) (int, error) {
	for pinged := false; ; pinged = true {
		if err := r.socket.SetReadDeadline(time.Now().Add(pingAfter)); err != nil {
			return 0, err
		}
		if r.relay.closing.Err() != nil { // checked after the deadline is set, which may have undone the shutdown's
			return 0, store.ErrClosed
		}
		n, err := r.socket.Read(p)
		if pinged || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		r.out.queue(ws.OpPing)
	}
}
