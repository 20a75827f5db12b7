package seller

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

type fakeConnection struct {
	net.Conn
	from   string
	closed bool
}

func (c *fakeConnection) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.from), Port: 1} }
func (c *fakeConnection) Close() error         { c.closed = true; return nil }

func TestOneCallerCannotTakeEveryConnection(t *testing.T) {
	report := ShareConnections(2)
	admits := func(from string) bool {
		connection := &fakeConnection{from: from}
		if report(connection, http.StateNew); connection.closed {
			report(connection, http.StateClosed)
		}
		return !connection.closed
	}
	require.True(t, admits("2001:db8::1") && admits("2001:db8::2"))
	require.False(t, admits("2001:db8::3"))
	require.True(t, admits("192.0.2.7"))
	for range 3 {
		require.True(t, admits("127.0.0.1"))
	}

	report(&fakeConnection{from: "2001:db8::1"}, http.StateClosed)
	require.True(t, admits("2001:db8::3"))
	require.False(t, admits("2001:db8::4"))
}
