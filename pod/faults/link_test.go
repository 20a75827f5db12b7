//go:build faults

package faults

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// link is a TCP proxy that can be cut.
type link struct {
	address string

	mu            sync.Mutex
	severed, deaf bool
	lost          int // connections and replies, since the last mend
	connections   map[net.Conn]bool
}

func newLink(t *testing.T, target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{address: listener.Addr().String(), connections: map[net.Conn]bool{}}
	t.Cleanup(func() { listener.Close(); l.sever() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(caller, target)
		}
	}()
	return l
}

func (l *link) carry(caller net.Conn, target string) {
	defer caller.Close()
	if !l.admit(caller) {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, caller)
	}()
	_, _ = io.Copy(replies{l, caller}, server)
}

func (l *link) admit(caller net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.severed {
		l.lost++
		return false
	}
	l.connections[caller] = true
	return true
}

type replies struct {
	link   *link
	caller net.Conn
}

func (r replies) Write(data []byte) (int, error) {
	r.link.mu.Lock()
	deaf := r.link.deaf
	if deaf {
		r.link.lost++
	}
	r.link.mu.Unlock()
	if deaf {
		return len(data), nil
	}
	return r.caller.Write(data)
}

// sever ends every connection and refuses new ones.
func (l *link) sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.severed = true
	l.hangUp()
}

// deafen lets requests through, so that they take effect, and drops the replies.
func (l *link) deafen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deaf = true
}

// mend ends the connections that have lost data, and carries new ones.
func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
	l.severed, l.deaf, l.lost = false, false, 0
}

func (l *link) hangUp() {
	for connection := range l.connections {
		connection.Close()
	}
	clear(l.connections)
}

func (l *link) losses() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}
