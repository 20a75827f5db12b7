package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client/clienttest"
)

func startPool(t *testing.T, behaviors ...behavior) (*Pool, []*clienttest.Relay) {
	var servers []*clienttest.Relay
	var urls []string
	for _, b := range behaviors {
		server := clienttest.Start(t, b)
		servers, urls = append(servers, server), append(urls, server.URL, server.URL+"/")
	}
	pool, err := NewPool(urls, testOptions())
	require.NoError(t, err)
	require.Len(t, pool.Relays(), len(behaviors))
	t.Cleanup(pool.Close)
	return pool, servers
}

func TestEachDistinctEventIsVerifiedOnceAndABadCopyHidesNothing(t *testing.T) {
	pool, servers := startPool(t, behavior{}, behavior{}, behavior{})
	var checks atomic.Int32
	pool.relays[0].verifier.check = func(event *nostr.Event) error {
		checks.Add(1)
		return protocol.CheckEvent(event)
	}
	good := note(1, "x")
	bad := *good
	bad.Sig = note(1, "y").Sig
	servers[0].Add(&bad)
	require.Empty(t, pool.Query(t.Context(), reviews)[0].Events)

	servers[1].Add(good)
	servers[2].Add(good)
	for range 3 {
		answers := pool.Query(t.Context(), reviews)
		require.Empty(t, answers[0].Events)
		require.Equal(t, []string{good.ID, good.ID}, idsOf(append(answers[1].Events, answers[2].Events...)...))
	}
	require.EqualValues(t, 2, checks.Load())
}

func TestSilentRelayIsWaitedForOnceAndAgainAfterItRecovers(t *testing.T) {
	pool, servers := startPool(t, clienttest.Silent, behavior{})
	silent := pool.relays[0]
	servers[1].Add(note(1, "x"))

	silent.options.Timeout = 50 * time.Millisecond
	require.ErrorIs(t, pool.Query(t.Context(), reviews)[0].Err, ErrNoAnswer)
	require.True(t, silent.Status().Lagging)

	silent.options.Timeout = time.Hour // the test would hang if it were waited for
	answers := pool.Query(t.Context(), reviews)
	require.ErrorIs(t, answers[0].Err, ErrNoAnswer)
	require.Len(t, answers[1].Events, 1)

	servers[0].Behave(behavior{})
	pool.Query(t.Context(), reviews)
	eventually(t, func() bool { return !silent.Status().Lagging })
}

func TestOneQuickRelayDoesNotSpeakForTwoLaggingOnes(t *testing.T) {
	slow := behavior{Intercept: func(*peerConn, request) bool { time.Sleep(2 * maxGrace); return false }}
	pool, _ := startPool(t, behavior{}, slow, slow)
	pool.relays[1].lagging, pool.relays[2].lagging = true, true
	answers := pool.Query(t.Context(), reviews)
	require.True(t, answers[1].Err == nil || answers[2].Err == nil)
}

// inbox collects what a subscription delivers.
type inbox struct {
	mu  sync.Mutex
	ids []string
}

func (i *inbox) add(event *nostr.Event) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.ids = append(i.ids, event.ID)
	return nil
}

func (i *inbox) await(t *testing.T, events ...*nostr.Event) {
	t.Helper()
	var got []string
	eventually(t, func() bool {
		i.mu.Lock()
		defer i.mu.Unlock()
		got = slices.Clone(i.ids)
		return len(got) >= len(events)
	})
	require.ElementsMatch(t, idsOf(events...), got)
}

func subscribe(t *testing.T, pool *Pool, each func(*nostr.Event) error) {
	var running sync.WaitGroup
	running.Go(func() { pool.Subscribe(t.Context(), reviews, 48*time.Hour, each) })
	t.Cleanup(running.Wait)
}

func TestSubscriptionLosesNoBackdatedEventAcrossReconnects(t *testing.T) {
	small := behavior{MaxLimit: 2}
	pool, servers := startPool(t, small, small)
	var all []*nostr.Event
	backdated := func(count int) []*nostr.Event {
		for range count {
			all = append(all, note(nostr.Now()-47*3600+nostr.Timestamp(100-len(all)), len(all)))
		}
		return all[len(all)-count:]
	}

	stored := backdated(3)
	servers[0].Add(stored...)
	servers[1].Add(stored...)
	var got inbox
	subscribe(t, pool, got.add)
	got.await(t, all...)

	servers[0].Behave(behavior{Down: true})
	servers[0].Add(backdated(5)...)
	servers[0].Behave(small)
	got.await(t, all...)

	live := backdated(1)
	servers[0].Add(live...)
	servers[1].Add(live...)
	servers[1].Add(backdated(1)...)
	got.await(t, all...)
}

func TestSubscriptionComesBackAfterClosedAndAfterAFailedHandler(t *testing.T) {
	var refused, failed atomic.Bool
	pool, servers := startPool(t, behavior{Intercept: func(c *peerConn, m request) bool {
		if refused.Swap(true) {
			return false
		}
		c.Send("CLOSED", m.ID, "error: shutting down")
		return true
	}})
	event := note(nostr.Now(), "x")
	servers[0].Add(event)
	var got inbox
	subscribe(t, pool, func(event *nostr.Event) error {
		if !failed.Swap(true) {
			return errors.New("not now")
		}
		return got.add(event)
	})
	got.await(t, event)
}

func TestCallerDeadlineReturnsWhatHasArrived(t *testing.T) {
	pool, _ := startPool(t, behavior{})
	ctx, cancel := context.WithCancel(t.Context())
	answers := pool.Ask(ctx, func(_ context.Context, _ *Relay, found func(*nostr.Event)) error {
		found(note(1, "x"))
		cancel()
		<-t.Context().Done()
		return nil
	})
	require.ErrorIs(t, answers[0].Err, ErrNoAnswer)
	require.Len(t, answers[0].Events, 1)
}
