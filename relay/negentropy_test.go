package relay_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy/storage/vector"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/relaytest"
)

// reconcile returns the ids that the relay has and own lacks.
func reconcile(t *testing.T, c *relaytest.Client, f any, own events) (missing []string) {
	t.Helper()
	set := vector.New()
	for _, e := range own {
		set.Insert(e.CreatedAt, e.ID)
	}
	set.Seal()
	sync77 := negentropy.New(set, 0)
	var readers sync.WaitGroup
	readers.Go(func() {
		for id := range sync77.HaveNots {
			missing = append(missing, id)
		}
	})
	readers.Go(func() {
		for range sync77.Haves {
		}
	})
	c.Send("NEG-OPEN", "sync", f, sync77.Start())
	for {
		next, err := sync77.Reconcile(c.Expect("NEG-MSG", "sync").Text(2))
		require.NoError(t, err)
		if next == "" {
			break
		}
		c.Send("NEG-MSG", "sync", strings.ToUpper(next))
	}
	c.Send("NEG-CLOSE", "sync")
	readers.Wait()
	return missing
}

func TestNegentropyFindsWhatAClientLacks(t *testing.T) {
	server, c := start(t)
	var stored, own, lacking events
	for i := range 2200 { // more ids than one frame holds
		e := event(alice, protocol.KindReview, past+nostr.Timestamp(i/100))
		if stored = append(stored, e); i%37 == 0 {
			lacking = append(lacking, e)
		} else {
			own = append(own, e)
		}
	}
	require.NoError(t, errors.Join(server.Relay.Add(context.Background(), append(stored, event(alice, 0, past))...)...))

	require.ElementsMatch(t, ids(lacking...), reconcile(t, c, kinds(protocol.KindReview), append(own, feedback(bob))))
	require.Len(t, reconcile(t, c, kinds(protocol.KindReview), nil), len(stored))
	require.Empty(t, reconcile(t, c, kinds(protocol.KindReview), stored))
}

func TestMalformedNegentropyIsRefusedCheaply(t *testing.T) {
	_, c := start(t)
	c.Publish(feedback(alice))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, payload := range []string{
		"", "6", "zz", "6100",
		"6100000283dceb9400",           // a billion ids, and none follow
		"6100ffffffffffffffffff7f0000", // a length that overflows
		"61000003",                     // no such mode
	} {
		c.Send("NEG-OPEN", "s", everything, payload)
		requirePrefix(t, "invalid:", c.Expect("NEG-ERR", "s").Text(2))
	}
	require.Len(t, reconcile(t, c, everything, nil), 1)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20))

	c.Send("NEG-MSG", "s", "61")
	requirePrefix(t, "closed:", c.Expect("NEG-ERR", "s").Text(2))
	c.Send("NEG-OPEN", "s", everything, "62")
	c.Expect("NEG-MSG", "s", "61")
}

func TestSyncsAreLimited(t *testing.T) {
	_, c := start(t, func(o *relay.Options) { o.Config.Limits.SyncEvents = 2 })
	c.Publish(feedback(alice), feedback(alice), event(alice, 0, past))
	c.Send("NEG-OPEN", "all", everything, "61")
	requirePrefix(t, "blocked:", c.Expect("NEG-ERR", "all").Text(2))

	open := func(id string) relaytest.Message {
		c.Send("NEG-OPEN", id, kinds(protocol.KindReview), "61")
		return c.Read()
	}
	for _, id := range []string{"a", "b", "b"} {
		require.Equal(t, "NEG-MSG", open(id).Text(0))
	}
	requirePrefix(t, "rate-limited:", open("c").Text(2))
	c.Send("NEG-CLOSE", "a")
	require.Equal(t, "NEG-MSG", open("c").Text(0))
}
