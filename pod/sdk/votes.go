package sdk

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

// voteLifetime is how long an unreachable indexer's last vote stands in for it.
const voteLifetime = 24 * time.Hour

// indexer is a configured relay's standing as a voter.
type indexer struct {
	relay   *client.Relay
	store   Store
	closing context.Context

	mu     sync.Mutex
	pinned string // the first key that it ever signed ranks with
	// claimed is the key that it names now, which is none while it is unanchored.
	claimed string
}

func loadIndexer(ctx context.Context, store Store, r *client.Relay) (*indexer, error) {
	pinned, err := store.Pin(ctx, r.URL(), "")
	if err != nil {
		return nil, fmt.Errorf("read the key pinned for %s: %w", r.URL(), err)
	}
	return &indexer{relay: r, store: store, closing: ctx, pinned: pinned, claimed: pinned}, nil
}

// refresh reads the relay's description of itself, and returns the key whose
// assertions to ask it for, if any. A relay that gives none keeps its standing.
func (x *indexer) refresh(ctx context.Context) string {
	// Connecting first lets a restart, which may have anchored it, be noticed.
	var info client.Info
	err := x.relay.Connect(ctx)
	if err == nil {
		info, err = x.relay.CachedInfo(ctx)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err == nil {
		x.claimed = votingKey(info)
	}
	if x.claimed == "" {
		return ""
	}
	if x.pinned == "" && x.closing.Err() == nil {
		// If this fails the relay counts as unheard, and the next call tries again.
		if pinned, err := x.store.Pin(x.closing, x.relay.URL(), x.claimed); err == nil {
			x.pinned = pinned
		}
	}
	return x.pinned
}

// votingKey returns the key under which a relay says that it ranks providers,
// if it does. That claim is all that is believed, and it buys one vote.
func votingKey(info client.Info) string {
	if !info.Souk.Anchored || !info.Supports(85) || !protocol.IsHex(info.Self, 32) {
		return ""
	}
	return info.Self
}

func (x *indexer) keys() (pinned, claimed string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.pinned, x.claimed
}

// voters returns each indexer key and whether it was heard in full. The nodes
// of a cluster share a key, and so one vote.
func (c *Client) voters(answers []client.Answer) map[string]bool {
	voters := map[string]bool{}
	for _, answer := range answers {
		if pinned, claimed := c.indexers[answer.Relay].keys(); claimed != "" {
			voters[pinned] = voters[pinned] || answer.Err == nil && claimed == pinned
		}
	}
	return voters
}

type ballot struct{ indexer, provider string }

type tally struct {
	rank     int
	anchored bool
	// heardRank leaves out the indexers that could not be heard. It only breaks ties.
	heardRank int
}

// count takes the indexers' votes on provider. One that cannot be heard keeps
// its vote, or silencing it would leave the decision to a liar: it votes as it
// last did, and failing that the unreviewed rank.
func (c *Client) count(voters map[string]bool, said *versions, provider string) tally {
	var all, heard []int
	anchored := false
	for key, answered := range voters {
		rank, known := protocol.UnreviewedRank, answered
		if event := said.current(slot{protocol.KindAssertion, key, provider}); event != nil {
			if assertion, err := protocol.ParseAssertion(event); err == nil {
				rank, known = assertion.Rank, true
			}
		}
		if known {
			heard = append(heard, rank)
			c.lastVotes.put(ballot{key, provider}, rank, voteLifetime)
		} else if last, ok := c.lastVotes.get(ballot{key, provider}); ok {
			rank, known = last, true
		}
		all, anchored = append(all, rank), anchored || known
	}
	return tally{rank: lowerMedian(all), anchored: anchored, heardRank: lowerMedian(heard)}
}

func lowerMedian(ranks []int) int {
	if len(ranks) == 0 {
		return protocol.UnreviewedRank
	}
	slices.Sort(ranks)
	return ranks[(len(ranks)-1)/2]
}
