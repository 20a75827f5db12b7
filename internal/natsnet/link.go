package natsnet

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Link is a TCP proxy between two loopback ports, which can be cut like a cable.
type Link struct {
	listener net.Listener
	cut      atomic.Bool

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func newLink(to string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, conns: map[net.Conn]bool{}}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near, to)
		}
	}()
	return l, nil
}

// Address is where to connect in place of the far end.
func (l *Link) Address() string { return l.listener.Addr().String() }

func (l *Link) carry(near net.Conn, to string) {
	defer near.Close()
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	l.mu.Lock()
	l.conns[near] = true
	l.mu.Unlock()
	go func() {
		_, _ = io.Copy(lossy{far, l}, near) // either end may go away
		far.Close()
	}()
	_, _ = io.Copy(lossy{near, l}, far)
	l.mu.Lock()
	delete(l.conns, near)
	l.mu.Unlock()
}

// lossy swallows what is written while its link is cut, so that neither end is told.
type lossy struct {
	to   io.Writer
	link *Link
}

func (w lossy) Write(p []byte) (int, error) {
	if w.link.cut.Load() {
		return len(p), nil
	}
	return w.to.Write(p)
}

// Links are cut and mended together.
type Links []*Link

// Cut drops all traffic in silence.
func (links Links) Cut() {
	for _, l := range links {
		l.cut.Store(true)
	}
}

// Mend carries traffic again, on new connections: the old ones have lost bytes.
func (links Links) Mend() {
	for _, l := range links {
		l.mu.Lock()
		for conn := range l.conns {
			conn.Close()
		}
		l.cut.Store(false)
		l.mu.Unlock()
	}
}

func (links Links) close() {
	for _, l := range links {
		l.listener.Close()
	}
	links.Mend()
}
