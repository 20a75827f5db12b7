// Package indexertest runs a real relay with its indexer, API and directory for a test.
package indexertest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/server"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

// Network is the network of a Config that names none.
const Network = "simnet"

// Server is a running relay with an indexer. It stops when the test ends.
type Server struct {
	*relaytest.Server
	// Indexer is a new one after Restart.
	Indexer *indexer.Indexer
	// Config may be changed for the next Restart.
	Config indexer.Config
	// Key signs the assertions.
	Key protocoltest.Key

	t    testing.TB
	stop func()
}

// Start runs a relay as relaytest.Start does, and returns once its indexer is ready.
func Start(t testing.TB, config indexer.Config, configure ...func(*relay.Options)) *Server {
	t.Helper()
	if config.Network == "" {
		config.Network = Network
	}
	s := &Server{Config: config, Key: protocoltest.NewKey(), t: t}
	s.Server = relaytest.Start(t, append(configure, s.attach)...)
	s.run()
	t.Cleanup(s.Stop)
	return s
}

func (s *Server) attach(options *relay.Options) {
	var err error
	s.Indexer, err = server.Attach(options, s.Config, s.Key.Secret)
	require.NoError(s.t, err)
}

func (s *Server) run() {
	ctx, cancel := context.WithCancel(context.Background())
	done, x, followed := make(chan struct{}), s.Indexer, s.Relay
	go func() {
		defer close(done)
		x.Run(ctx, followed)
	}()
	s.stop = func() {
		cancel()
		<-done
	}
	s.Await("the first ranking", x.IsReady)
}

// Stop stops the indexer and the relay. Stopping twice is harmless.
func (s *Server) Stop() {
	s.stop()
	s.Server.Stop()
}

// Restart stops both if they run, and starts them again on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.attach(&s.Options)
	s.Server.Restart()
	s.run()
}

// Add stores events, all of which the relay must accept.
func (s *Server) Add(events ...*nostr.Event) {
	s.t.Helper()
	for i, err := range s.Relay.Add(context.Background(), events...) {
		require.NoError(s.t, err, "event %d", i)
	}
}

// Get fetches a path, and returns the status and the body.
func (s *Server) Get(path string) (int, string) {
	s.t.Helper()
	response, err := http.Get(s.HTTPURL + path)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(body)
}

// GetJSON fetches a path of the API, which must answer 200.
func GetJSON[T any](s *Server, path string) (value T) {
	s.t.Helper()
	status, body := s.Get(path)
	require.Equal(s.t, http.StatusOK, status, body)
	require.NoError(s.t, json.Unmarshal([]byte(body), &value))
	return value
}

// Await waits until a condition holds. Unlike require.Eventually it runs the
// condition on the test's goroutine, where it may fail the test.
func (s *Server) Await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// AwaitMarket waits until the catalogue has so many offers and verified reviews.
func (s *Server) AwaitMarket(offers, reviews int) {
	s.t.Helper()
	s.Await("the market's totals", func() bool {
		market, err := s.Indexer.Market()
		return err == nil && market.Offers == offers && market.VerifiedReviews == reviews
	})
}

// Assertions returns the ranks that the relay holds under the indexer's key, by provider.
func (s *Server) Assertions() map[string]int {
	s.t.Helper()
	ranks := map[string]int{}
	filter := nostr.Filter{Kinds: []int{protocol.KindAssertion}, Authors: []string{s.Key.Public}}
	for event, err := range s.Relay.Events(context.Background(), filter) {
		require.NoError(s.t, err)
		assertion, err := protocol.ParseAssertion(event)
		require.NoError(s.t, err)
		ranks[assertion.Provider] = assertion.Rank
	}
	return ranks
}
