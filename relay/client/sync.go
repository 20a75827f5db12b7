package client

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy/storage/vector"

	"github.com/souk-market/souk/relay/internal/nip77"
)

const (
	negentropyFrameSize = 50_000 // twice that in hex, within common message limits
	leastFrameSize      = 4096   // that the library takes
	maxMissing          = 1_000_000
	maxNegentropyRounds = 10_000
	idsPerRequest       = 250
	quotedID            = 64 + len(`"",`)
)

// Item is an event that the caller of Sync already has.
type Item = negentropy.Item

// Sync passes each the stored events that match filter and are not in have,
// finding them by NIP-77 negentropy. Use it where [Info.Supports] says 77. A
// relay that declines, as for too large a set, gives a [*Refusal].
func (r *Relay) Sync(ctx context.Context, filter nostr.Filter, have []Item, each func(*nostr.Event) error) error {
	filter.Limit, filter.LimitZero = 0, false
	local := vector.New()
	for _, item := range have {
		local.Insert(item.Timestamp, item.ID)
	}
	local.Seal()

	room := 2 * negentropyFrameSize // of a message, beside the filter
	if most := r.awaitInfo(ctx).Limitation.MaxMessageLength; most > 0 {
		const envelope = 100
		room = min(room, most-len(filter.String())-envelope)
	}
	var missing []string
	err := r.do(ctx, func(c *conn) (err error) {
		missing, err = reconcile(ctx, c, filter, negentropy.New(local, max(room/2, leastFrameSize)))
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(missing)
	for ids := range slices.Chunk(slices.Compact(missing), min(max(room/quotedID, 1), idsPerRequest)) {
		if err := r.fetch(ctx, filter, ids, each); err != nil {
			return err
		}
	}
	return nil
}

// fetch asks for ids until the relay, whose pages may be smaller, has no more of them.
func (r *Relay) fetch(ctx context.Context, filter nostr.Filter, ids []string, each func(*nostr.Event) error) error {
	for len(ids) > 0 {
		filter.IDs, filter.Limit = ids, len(ids)
		events, _, err := r.page(ctx, filter)
		if err != nil || len(events) == 0 {
			return err
		}
		got := map[string]bool{}
		for _, event := range events {
			got[event.ID] = true
			if err := each(event); err != nil {
				return err
			}
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return got[id] })
	}
	return nil
}

// reconcile returns the ids that the relay has and the session's set lacks.
func reconcile(ctx context.Context, c *conn, filter nostr.Filter, session *negentropy.Negentropy) ([]string, error) {
	id := c.newSubscriptionID()
	box, err := c.request(ctx, id, "NEG-OPEN", id, filter, session.Start())
	if err != nil {
		return nil, err
	}
	defer c.end("NEG-CLOSE", box)

	var missing []string
	for range maxNegentropyRounds {
		reply, err := awaitNegentropy(ctx, box)
		if err != nil {
			return nil, err
		}
		next, found, err := step(session, reply)
		if err != nil {
			return nil, fmt.Errorf("negentropy: %w", err)
		}
		if missing = append(missing, found...); len(missing) > maxMissing {
			break
		}
		if next == "" {
			return missing, nil
		}
		if err := c.send(ctx, "NEG-MSG", id, next); err != nil {
			return nil, err
		}
	}
	return nil, newRefusal("blocked: the difference is too large to reconcile")
}

func awaitNegentropy(ctx context.Context, box *mailbox) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	m, err := box.take(ctx)
	if err == nil && m.label != "NEG-MSG" {
		err = newRefusal(m.text)
	}
	return m.text, err
}

// step gives session one message and returns its answer and the ids it found missing.
func step(session *negentropy.Negentropy, reply string) (next string, missing []string, err error) {
	payload, err := hex.DecodeString(reply)
	if err != nil || !nip77.IsWellFormed(payload) {
		return "", nil, errMalformedNegentropy
	}
	// The library reports through channels, and blocks while they are full.
	surplus, wanted := make(chan string), make(chan string)
	session.Haves, session.HaveNots = surplus, wanted
	done := make(chan struct{})
	go func() {
		defer close(done)
		next, err = session.Reconcile(strings.ToLower(reply))
	}()
	var found []string
	for {
		select {
		case <-surplus:
		case id, open := <-wanted:
			if open {
				found = append(found, strings.Clone(id))
			}
		case <-done:
			return next, found, err
		}
	}
}

var errMalformedNegentropy = errors.New("malformed message")
