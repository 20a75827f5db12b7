// Package relaytest runs a real relay for a test, on a loopback port and in a temporary directory.
package relaytest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/relay"
)

// Server is a running relay. It stops when the test ends.
type Server struct {
	// URL is its ws:// address, and HTTPURL the same over HTTP. Restart keeps both.
	URL, HTTPURL string
	// Relay is nil while it is stopped, and a new one after Restart.
	Relay *relay.Relay
	// Options may be changed for the next Restart.
	Options relay.Options

	t       testing.TB
	address string
	server  *http.Server
}

// Start runs a relay without rate limits or a reserve of disk space, after configure has adjusted its
// options. A follower has caught up by the time it returns.
func Start(t testing.TB, configure ...func(*relay.Options)) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	s := &Server{URL: "ws://" + address, HTTPURL: "http://" + address, t: t, address: address}
	s.Options = relay.Options{
		Dir:    t.TempDir(),
		Config: relay.DefaultConfig(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	s.Options.Config.URL = s.URL
	s.Options.Config.RateLimits.Disabled = true
	s.Options.Config.Storage.MinFreeDisk = 0
	for _, adjust := range configure {
		adjust(&s.Options)
	}
	t.Cleanup(s.Stop)
	s.serve(listener)
	return s
}

func (s *Server) serve(listener net.Listener) {
	s.t.Helper()
	var err error
	s.Relay, err = relay.Open(s.Options)
	require.NoError(s.t, err)
	server := &http.Server{Handler: s.Relay, ReadHeaderTimeout: time.Minute}
	s.server = server
	go func() { _ = server.Serve(listener) }() // it ends with ErrServerClosed
	require.NoError(s.t, s.Relay.Follow(context.Background()))
}

// Stop closes the port, every connection and the store. Stopping twice is harmless.
func (s *Server) Stop() {
	s.t.Helper()
	if s.Relay != nil {
		require.NoError(s.t, s.server.Close())
		require.NoError(s.t, s.Relay.Close())
		s.Relay = nil
	}
}

// Restart stops the relay if it runs, and starts it again on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	listener, err := net.Listen("tcp", s.address)
	// An outgoing connection may be using the port for a moment.
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		listener, err = net.Listen("tcp", s.address)
	}
	require.NoError(s.t, err)
	s.serve(listener)
}
