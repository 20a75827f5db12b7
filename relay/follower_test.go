package relay_test

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

// mirror is a follower that keeps what it is told of feedback and listings.
type mirror struct {
	version  string
	t        *testing.T
	digested atomic.Int64
	onAdded  func()
	mu       sync.Mutex
	digests  map[string]string
}

func (m *mirror) DigestVersion() string { return m.version }

func (m *mirror) Digest(e *nostr.Event) []byte {
	if e.Kind != protocol.KindReview && e.Kind != protocol.KindListing {
		return nil
	}
	m.digested.Add(1)
	return []byte(m.version + e.Content)
}

func (m *mirror) Added(id [32]byte, digest []byte) {
	if m.onAdded != nil {
		m.onAdded()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key := fmt.Sprintf("%x", id)
	if _, twice := m.digests[key]; twice {
		m.t.Errorf("%s was added twice", key)
	}
	m.digests[key] = string(digest)
}

func (m *mirror) Removed(id [32]byte, digest []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := fmt.Sprintf("%x", id)
	if m.digests[key] != string(digest) {
		m.t.Errorf("%s was removed with %q, but added with %q", key, digest, m.digests[key])
	}
	delete(m.digests, key)
}

func newMirror(t *testing.T, version string) *mirror {
	return &mirror{version: version, t: t, digests: map[string]string{}}
}

// requireHolds waits, as expired events leave only with the next sweep.
func (m *mirror) requireHolds(stored events) {
	m.t.Helper()
	want := map[string]string{}
	for _, e := range stored {
		if digest := m.Digest(e); digest != nil {
			want[e.ID] = string(digest)
		}
	}
	require.Eventually(m.t, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return maps.Equal(want, m.digests)
	}, time.Minute, 5*time.Millisecond)
}

func TestDigestsAreRecomputedOnlyWhenTheyMayBeWrong(t *testing.T) {
	server := relaytest.Start(t, func(o *relay.Options) { o.Follower = newMirror(t, "one") })
	var stored events
	add := func() {
		stored = append(stored, feedback(alice))
		require.NoError(t, server.Relay.Add(context.Background(), stored[len(stored)-1])[0])
	}
	restart := func(version string) (digested int64) {
		follower := newMirror(t, version)
		server.Options.Follower = follower
		server.Restart()
		digested = follower.digested.Load()
		follower.requireHolds(stored)
		return digested
	}
	withoutFollower := func() {
		server.Options.Follower = nil
		server.Restart()
	}
	add()
	require.Zero(t, restart("one"))
	require.EqualValues(t, 1, restart("two"))
	withoutFollower()
	require.Zero(t, restart("two"), "nothing was stored meanwhile")
	withoutFollower()
	add()
	require.EqualValues(t, 2, restart("two"))
	require.Zero(t, restart("two"))
}

func TestTheRelayServesWhileTheFollowerCatchesUp(t *testing.T) {
	ctx := context.Background()
	follower := newMirror(t, "one")
	options := relay.Options{Dir: t.TempDir(), Config: relay.DefaultConfig(), Follower: follower}
	options.Config.Storage.MinFreeDisk = 0
	rl, err := relay.Open(options)
	require.NoError(t, err)
	defer rl.Close()
	first, second := listing(alice, past, "a"), listing(alice, past, "b")
	later := events{listing(alice, past+1, "a"), listing(alice, past+1, "b"), feedback(bob)}
	require.Equal(t, []error{nil, nil}, rl.Add(ctx, first, second))

	follower.onAdded = sync.OnceFunc(func() { require.Equal(t, []error{nil, nil, nil}, rl.Add(ctx, later...)) })
	require.NoError(t, rl.Follow(ctx))
	require.Len(t, follower.digests, 3)
	follower.requireHolds(later)
}
