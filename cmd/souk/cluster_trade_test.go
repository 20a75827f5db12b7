//go:build cluster

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	random "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/relaytest"
)

// sharedURL stands for a load balancer. It is only ever signed, never dialled.
const sharedURL = "ws://cluster.test"

// trade is load on every node, in which the outcome of an event depends on what other nodes take at the same time.
type trade struct {
	t         *testing.T
	anchor    protocoltest.Key
	providers []protocoltest.Key
	rogue     protocoltest.Key // is banned and let back in, over and over

	mu           sync.Mutex
	acknowledged [3]int
	lasting      []string // acknowledged, and neither replaceable nor ever deleted
	deleted      []string // by an acknowledged request
}

func newTrade(t *testing.T) *trade {
	l := &trade{t: t, anchor: protocoltest.NewKey(), rogue: protocoltest.NewKey()}
	for range 8 {
		l.providers = append(l.providers, protocoltest.NewKey())
	}
	return l
}

func (l *trade) counts() [3]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acknowledged
}

// start keeps a client on each node, through any outage, until stop.
func (l *trade) start(nodes []*served) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var clients sync.WaitGroup
	repeat := func(pause time.Duration, work func() error) {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				_ = work() // nodes come and go
			}
		})
	}
	for i, node := range nodes {
		repeat(100*time.Millisecond, func() error { return l.publish(ctx, i, node.url) })
	}
	repeat(500*time.Millisecond, func() error { return l.banOrUnban(ctx, nodes[random.IntN(len(nodes))].address) })
	return func() {
		cancel()
		clients.Wait()
	}
}

// round returns events whose first must last, and whose last deletes the one before.
func (l *trade) round() []*nostr.Event {
	now, provider := time.Now(), l.providers[random.IntN(len(l.providers))]
	review := func(buyer protocoltest.Key) *nostr.Event {
		return protocoltest.NewSale(provider, buyer, "job", "simnet", 50*protocol.Sat, now.Add(-time.Minute)).Review(float64(random.IntN(5))/4, "")
	}
	service := func() string { return fmt.Sprint("job", random.IntN(6)) } // more than a key may keep
	offer := protocol.Listing{Service: service(), About: rand.Text(), Tags: []string{"text"}, Price: protocol.Sat}.Event(now)
	if offer.Tags.GetD() != "job0" && random.IntN(3) == 0 {
		offer.Tags = append(offer.Tags, nostr.Tag{"expiration", fmt.Sprint(now.Unix() + 2)})
	}
	withdrawal := &nostr.Event{Kind: protocol.KindDeletion, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"a", fmt.Sprintf("31990:%s:%s", provider.Public, service())}}}
	regretted := review(l.anchor)
	return []*nostr.Event{
		review(l.anchor), provider.Sign(offer), provider.Sign(withdrawal), review(l.rogue), regretted,
		l.anchor.Sign(&nostr.Event{Kind: protocol.KindDeletion, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"e", regretted.ID}}}),
	}
}

func (l *trade) publish(ctx context.Context, node int, url string) error {
	socket, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the socket owns the body
	if err != nil {
		return err
	}
	defer socket.CloseNow() //nolint:errcheck // the node may be gone
	read := func(verb string) (m relaytest.Message, err error) {
		for err == nil && m.Text(0) != verb {
			err = wsjson.Read(ctx, socket, &m)
		}
		return m, err
	}
	for ; ; time.Sleep(40 * time.Millisecond) {
		events := l.round()
		for _, event := range events {
			if err := wsjson.Write(ctx, socket, []any{"EVENT", event}); err != nil {
				return err
			}
		}
		lastingIsIn := false
		for range events {
			m, err := read("OK")
			if err != nil {
				return err
			}
			if string(m[2]) == "true" {
				lastingIsIn = l.note(node, events, m.Text(1)) || lastingIsIn
			}
		}
		if !lastingIsIn {
			continue
		}
		if err := wsjson.Write(ctx, socket, []any{"COUNT", "own", nostr.Filter{IDs: []string{events[0].ID}}}); err != nil {
			return err
		}
		m, err := read("COUNT")
		if err != nil {
			return err
		}
		assert.JSONEq(l.t, `{"count":1}`, string(m[2]), "a client reads its own write")
	}
}

// note reports whether the acknowledged event is the round's lasting one.
func (l *trade) note(node int, round []*nostr.Event, id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged[node]++
	switch id {
	case round[0].ID:
		l.lasting = append(l.lasting, id)
	case round[len(round)-1].ID:
		l.lasting, l.deleted = append(l.lasting, id), append(l.deleted, round[len(round)-2].ID)
	}
	return id == round[0].ID
}

func (l *trade) banOrUnban(ctx context.Context, address string) error {
	body := fmt.Appendf(nil, `{"method":%q,"params":[%q]}`, []string{"banpubkey", "unbanpubkey"}[random.IntN(2)], l.rogue.Public)
	header, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: sharedURL, Body: body}, l.anchor.Secret, time.Now())
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/nostr+json+rpc")
	request.Header.Set("Authorization", header)
	response, err := bench.HTTP.Do(request)
	if err != nil {
		return err
	}
	assert.Equal(l.t, http.StatusOK, response.StatusCode)
	return response.Body.Close()
}

func (l *trade) requireKept(export string) {
	stored := map[string]bool{}
	for line := range strings.Lines(export) {
		var event struct{ ID string }
		require.NoError(l.t, json.Unmarshal([]byte(line), &event))
		stored[event.ID] = true
	}
	require.NotEmpty(l.t, l.deleted)
	require.Empty(l.t, slices.DeleteFunc(slices.Clone(l.lasting), func(id string) bool { return stored[id] }), "acknowledged and lost")
	require.False(l.t, slices.ContainsFunc(l.deleted, func(id string) bool { return stored[id] }), "deleted and back")
	l.t.Logf("acknowledged by each node: %v; checked to last: %d; checked to stay deleted: %d; in each export: %d",
		l.counts(), len(l.lasting), len(l.deleted), len(stored))
}
