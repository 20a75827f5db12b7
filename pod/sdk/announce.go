package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

// announced is the last announcement, which relays may not show yet.
type announced struct {
	mu     sync.Mutex
	events []*nostr.Event
}

// Announce publishes the pod's profile, its inbox list and exactly these
// listings: any other offer under its key is withdrawn. Call it at least every
// [protocol.RepublishEvery], or the offers go stale. A relay's outcome is its
// first failure among the events.
func (c *Client) Announce(ctx context.Context, profile protocol.Profile, listings []protocol.Listing) (Delivery, error) {
	if err := checkAnnouncement(profile, listings); err != nil {
		return nil, err
	}
	c.announced.mu.Lock()
	defer c.announced.mu.Unlock()

	earlier := c.earlierAnnouncements(ctx)
	// Relays keep the later of two versions, so an edit within the second must be dated after it.
	date := c.now()
	for _, event := range earlier.newest {
		date = time.Unix(max(date.Unix(), int64(event.CreatedAt)+1), 0)
	}

	events := []*nostr.Event{profile.Event(date), protocol.InboxEvent(c.relayURLs(), date)}
	for _, listing := range listings {
		events = append(events, listing.Event(date))
		delete(earlier.newest, listingSlot(protocol.Address{Provider: c.pubKey, Service: listing.Service}))
	}
	events = append(events, c.withdrawals(ctx, earlier, date)...)
	c.announced.events = events
	return c.publishAll(ctx, events)
}

func checkAnnouncement(profile protocol.Profile, listings []protocol.Listing) error {
	if profile.Name == "" {
		return errors.New("the profile has no name")
	}
	services := map[string]bool{}
	for _, listing := range listings {
		if listing.Service == "" || services[listing.Service] {
			return fmt.Errorf("listing %q: each listing needs a service name of its own", listing.Service)
		}
		services[listing.Service] = true
		if len(listing.InputSchema) > 0 && !json.Valid(listing.InputSchema) {
			return fmt.Errorf("listing %q: its input schema is not JSON", listing.Service)
		}
		event := listing.Event(time.Time{})
		if !isServiceName(listing.Service) || client.Size(event) > maxEventSize {
			return fmt.Errorf("listing %.40q: pods pass over a listing above %d KiB, or whose service name is above %d bytes or holds control characters",
				listing.Service, maxEventSize>>10, maxServiceLength)
		}
		if _, err := protocol.ParseOffer(event); err != nil {
			return fmt.Errorf("listing %q could not be bought: %w", listing.Service, err)
		}
	}
	return nil
}

// earlierAnnouncements gathers what the pod has said before. What a relay that
// is down holds alone is dealt with by a later announcement.
func (c *Client) earlierAnnouncements(ctx context.Context) *versions {
	ctx, cancel := halfTheTime(ctx)
	defer cancel()
	own := nostr.Filters{
		{Authors: []string{c.pubKey}, Kinds: []int{protocol.KindProfile, protocol.KindInboxList, protocol.KindListing}, Limit: 500},
		{Authors: []string{c.pubKey}, Kinds: []int{protocol.KindDeletion}, Limit: 1},
	}
	answers := c.pool.Ask(ctx, func(ctx context.Context, r *client.Relay, found func(*nostr.Event)) error {
		count := 0
		err := r.QueryEach(ctx, own, func(event *nostr.Event) { count++; found(event) })
		if info, _ := r.CachedInfo(ctx); err != nil || !info.MayBeCut(count, own[0].Limit) {
			return err
		}
		// The offers to withdraw are the oldest, and so the first that a page leaves out.
		return r.Download(ctx, own[0], func(event *nostr.Event) error { found(event); return nil })
	})
	earlier := newVersions(c.now(), answers)
	earlier.add(c.announced.events...)
	for _, waiting := range c.outbox.waiting() {
		if own.Match(waiting) {
			earlier.add(waiting)
		}
	}
	return earlier
}

// withdrawals returns a deletion for each offer. A relay without NIP-09 shows the
// offer for ever, so one that has been published is sent again in place of a new one.
func (c *Client) withdrawals(ctx context.Context, dropped *versions, date time.Time) (deletions []*nostr.Event) {
	var addresses []protocol.Address
	var coordinates []string
	for _, event := range dropped.newest {
		// Other software under the same key may have listings too; those are not ours to withdraw.
		if offer, err := protocol.ParseOffer(event); err == nil {
			addresses, coordinates = append(addresses, offer.Address()), append(coordinates, offer.Address().String())
		}
	}
	if len(addresses) == 0 {
		return nil
	}
	ctx, cancel := halfTheTime(ctx)
	defer cancel()
	filter := nostr.Filter{Kinds: []int{protocol.KindDeletion}, Authors: []string{c.pubKey}, Tags: nostr.TagMap{"a": coordinates}}
	published := newVersions(c.now(), c.pool.Query(ctx, filter), addresses...)
	for _, address := range addresses {
		deletions = append(deletions, cmp.Or(published.withdrawalOf(dropped.newest[listingSlot(address)]), withdrawal(address, date)))
	}
	return deletions
}

func withdrawal(address protocol.Address, date time.Time) *nostr.Event {
	return &nostr.Event{
		Kind:      protocol.KindDeletion,
		CreatedAt: nostr.Timestamp(date.Unix()),
		Tags:      nostr.Tags{{"a", address.String()}, {"k", strconv.Itoa(protocol.KindListing)}},
	}
}

func (c *Client) publishAll(ctx context.Context, events []*nostr.Event) (Delivery, error) {
	deliveries := make([]Delivery, len(events))
	var group errgroup.Group
	for i, event := range events {
		group.Go(func() (err error) {
			if deliveries[i], err = c.Publish(ctx, event); err != nil {
				return fmt.Errorf("publish kind %d: %w", event.Kind, err)
			}
			return nil
		})
	}
	err := group.Wait()

	merged := deliveries[0]
	for _, delivery := range deliveries {
		for i := range min(len(merged), len(delivery)) {
			merged[i].Err = cmp.Or(merged[i].Err, delivery[i].Err)
			merged[i].Pending = merged[i].Pending || delivery[i].Pending
		}
	}
	return merged, err
}

func (c *Client) relayURLs() (urls []string) {
	for _, r := range c.pool.Relays() {
		urls = append(urls, r.URL())
	}
	return urls
}
