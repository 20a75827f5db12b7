//go:build faults

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/relaytest"
)

// promises is what the relay has acknowledged.
type promises struct {
	kept     map[string]bool            // feedback that nobody has asked to delete
	deleted  map[string]bool            // feedback whose deletion was acknowledged
	versions map[string]nostr.Timestamp // the least that each listing's date must be
}

// load publishes feedback, replaces listings and deletes, and notes what is acknowledged.
type load struct {
	t   *testing.T
	key protocoltest.Key
	// serial dates the events, so each listing replaces the last.
	serial atomic.Int64

	mu sync.Mutex
	promises
	acknowledged int
}

func newLoad(t *testing.T) *load {
	return &load{t: t, key: protocoltest.NewKey(), promises: promises{map[string]bool{}, map[string]bool{}, map[string]nostr.Timestamp{}}}
}

func (l *load) next() *nostr.Event {
	serial := l.serial.Add(1)
	event := &nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Timestamp(serial), Content: strings.Repeat("x", 1000)}
	event.Tags = nostr.Tags{{"p", l.key.Public}, {"t", "load"}}
	switch serial % 10 {
	case 0, 1, 2:
		// Large, so that tables are flushed and compacted all along.
		event.Kind, event.Tags, event.Content = protocol.KindListing, append(event.Tags, nostr.Tag{"d", fmt.Sprint(serial % 97)}), strings.Repeat("x", 20_000)
	case 3:
		l.mu.Lock()
		for id := range l.kept {
			delete(l.kept, id)
			event.Kind, event.Tags = protocol.KindDeletion, append(event.Tags, nostr.Tag{"e", id})
			break
		}
		l.mu.Unlock()
	}
	return l.key.Sign(event)
}

func (l *load) note(event *nostr.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged++
	switch event.Kind {
	case protocol.KindListing:
		l.versions[event.Tags.GetD()] = max(l.versions[event.Tags.GetD()], event.CreatedAt)
	case protocol.KindDeletion:
		l.deleted[event.Tags.Find("e")[1]] = true
	default:
		l.kept[event.ID] = true
	}
}

func (l *load) snapshot() (p promises, acknowledged int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return promises{maps.Clone(l.kept), maps.Clone(l.deleted), maps.Clone(l.versions)}, l.acknowledged
}

// start publishes on four connections until they break, and returns once count more events are acknowledged.
func (l *load) start(url string, count int) (wait func()) {
	var publishers sync.WaitGroup
	var acknowledged atomic.Int64
	enough := make(chan struct{})
	for range 4 {
		c := relaytest.Dial(l.t, url)
		inFlight, broken := make(chan *nostr.Event, 32), make(chan struct{})
		publishers.Go(func() {
			for {
				event := l.next()
				select {
				case inFlight <- event:
					_ = c.Socket.Write(context.Background(), websocket.MessageText, []byte(`["EVENT",`+event.String()+`]`)) // the reader sees it break
				case <-broken:
					return
				}
			}
		})
		publishers.Go(func() {
			defer close(broken)
			defer func() { _ = c.Socket.CloseNow() }()
			for m, err := c.TryRead(); err == nil; m, err = c.TryRead() {
				switch event := <-inFlight; {
				case m.Text(1) != event.ID:
					l.t.Errorf("%s does not answer %s", m, event.ID)
				case string(m[2]) == "true":
					l.note(event)
					if acknowledged.Add(1) == int64(count) {
						close(enough)
					}
				case !strings.HasPrefix(m.Text(3), "duplicate:"):
					l.t.Errorf("refused: %s", m)
				}
			}
		})
	}
	select {
	case <-enough:
	case <-time.After(5 * time.Minute):
		l.t.Fatal("the relay stopped acknowledging")
	}
	return publishers.Wait
}

func countOf(t *testing.T, c *relaytest.Client, filter nostr.Filter) int {
	t.Helper()
	c.Send("COUNT", "count", filter)
	var answer struct{ Count int }
	require.NoError(t, json.Unmarshal(c.Expect("COUNT")[2], &answer))
	return answer.Count
}

func (p promises) requireKept(t *testing.T, url, author string) {
	t.Helper()
	c := relaytest.Dial(t, url)
	defer func() { _ = c.Socket.CloseNow() }()
	for ids := range slices.Chunk(slices.Collect(maps.Keys(p.kept)), 2000) {
		require.Equal(t, len(ids), countOf(t, c, nostr.Filter{IDs: ids}), "acknowledged events were lost")
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(p.deleted)), 2000) {
		require.Zero(t, countOf(t, c, nostr.Filter{IDs: ids}), "deleted events came back")
	}
	versions := map[string]nostr.Timestamp{}
	for _, listing := range c.Query(nostr.Filter{Kinds: []int{protocol.KindListing}}) {
		require.NotContains(t, versions, listing.Tags.GetD(), "a listing has two versions")
		versions[listing.Tags.GetD()] = listing.CreatedAt
	}
	for service, least := range p.versions {
		require.GreaterOrEqual(t, versions[service], least, "a listing went back to an older version")
	}
	// Every event is in all of these lists or in none.
	total := countOf(t, c, nostr.Filter{})
	for _, list := range []nostr.Filter{{Authors: []string{author}}, {Tags: nostr.TagMap{"p": {author}}}, {Tags: nostr.TagMap{"t": {"load"}}}} {
		require.Equal(t, total, countOf(t, c, list))
	}
}

// since leaves out what an earlier check has covered.
func (p promises) since(earlier promises) promises {
	kept, deleted := maps.Clone(p.kept), maps.Clone(p.deleted)
	maps.DeleteFunc(kept, func(id string, _ bool) bool { return earlier.kept[id] })
	maps.DeleteFunc(deleted, func(id string, _ bool) bool { return earlier.deleted[id] })
	return promises{kept, deleted, p.versions}
}

func TestFaultsKillsLoseNoAcknowledgedEvent(t *testing.T) {
	const kills = 200
	random := rand.New(rand.NewPCG(1, 2))
	s, l := newServed(t), newLoad(t)
	var checked promises
	s.start()
	for round := range kills {
		wait := l.start(s.url, 1+random.IntN(600))
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		s.Kill()
		wait()
		if round%5 == 0 { // and once more, in the middle of recovering
			s.launch()
			time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
			s.Kill()
		}
		s.start()
		made, _ := l.snapshot()
		made.since(checked).requireKept(t, s.url, l.key.Public)
		checked = made
	}
	checked.requireKept(t, s.url, l.key.Public)
	t.Logf("%d kills under load; all %d acknowledged events are accounted for", kills, l.acknowledged)
}

func TestFaultsABackupUnderLoadRestoresWhole(t *testing.T) {
	s, restored, l := newServed(t), newServed(t), newLoad(t)
	s.start()
	wait := l.start(s.url, 20_000)
	made, before := l.snapshot()
	file := filepath.Join(t.TempDir(), "backup")
	s.souk("", "backup", file)
	later, after := l.snapshot()
	require.Greater(t, after, before, "the relay went on taking events")
	s.Kill()
	wait()

	restored.souk("", "restore", file)
	restored.start()
	// The backup may rightly hold a deletion that was asked for while it ran.
	maps.DeleteFunc(made.kept, func(id string, _ bool) bool { return !later.kept[id] })
	made.requireKept(t, restored.url, l.key.Public)
	lines := 0
	for line := range strings.Lines(restored.souk("", "export")) {
		var event nostr.Event
		require.NoError(t, event.UnmarshalJSON([]byte(line)))
		require.NoError(t, protocol.CheckEvent(&event))
		lines++
	}
	require.Equal(t, countOf(t, relaytest.Dial(t, restored.url), nostr.Filter{}), lines)
	t.Logf("%d events restored; %d more were acknowledged during the backup", lines, after-before)
}

func TestFaultsTenThousandConnections(t *testing.T) {
	const connections = 10_000
	s, key := newServed(t), protocoltest.NewKey()
	s.start()
	c := relaytest.Dial(t, s.url)
	for i := range 200 {
		c.Publish(key.Sign(&nostr.Event{Kind: protocol.KindListing, CreatedAt: 1, Tags: nostr.Tags{{"d", fmt.Sprint(i)}, {"t", "text"}}}))
	}
	timeQueries := func() (median, p99 time.Duration) {
		times := make([]time.Duration, 1000)
		for i := range times {
			start := time.Now()
			require.Len(t, c.Query(nostr.Filter{Tags: nostr.TagMap{"t": {"text"}}, Limit: 10}), 10)
			times[i] = time.Since(start)
		}
		slices.Sort(times)
		return times[len(times)/2], times[len(times)*99/100]
	}
	aloneMedian, aloneP99 := timeQueries()

	crowd := make([]*relaytest.Client, connections)
	for i := range crowd {
		crowd[i] = relaytest.Dial(t, s.url)
		crowd[i].Subscribe("s", nostr.Filter{Tags: nostr.TagMap{"p": {fmt.Sprintf("%064x", i), key.Public}}})
	}
	median, p99 := timeQueries()
	usage, _ := bench.UsageOf(s.Pid()) // zero where it cannot be read
	t.Logf("query median and 99th percentile: %v and %v alone, %v and %v beside %d connections, in %d MiB",
		aloneMedian, aloneP99, median, p99, connections, usage.Resident>>20)
	require.Less(t, median, 10*aloneMedian+5*time.Millisecond)

	news := key.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: 1, Tags: nostr.Tags{{"p", key.Public}}})
	c.Publish(news)
	for _, member := range crowd {
		require.Equal(t, news.ID, member.Event(member.Read()).ID)
	}
	s.Signal(syscall.SIGTERM)
	require.NoError(t, s.Wait())
}
