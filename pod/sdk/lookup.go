package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const (
	offerLifetime = 30 * time.Second
	// batchLimit is a page that nearly every relay allows. A request covers half
	// as many addresses, so that a profile and an inbox list fit for each.
	batchLimit = 100
)

// Lookup returns the offer at address, or [ErrNotFound]. What Find or Lookup
// returned in the last 30 seconds is returned again without asking.
func (c *Client) Lookup(ctx context.Context, address protocol.Address) (Candidate, error) {
	if candidate, ok := c.offers.get(address); ok {
		return candidate, nil
	}
	if err := checkProvider(address.Provider); err != nil {
		return Candidate{}, err
	}
	findings := c.investigate(ctx, []protocol.Address{address}, nil)
	candidate, err := findings.candidate(address)
	if err != nil || ctx.Err() != nil {
		return Candidate{}, cmp.Or(ctx.Err(), heard(findings.answers), err)
	}
	c.remember(findings, candidate)
	return candidate, nil
}

func checkProvider(provider string) error {
	if !protocol.IsHex(provider, 32) {
		return fmt.Errorf("%.16q… is not a public key in lower-case hex", provider)
	}
	return nil
}

// findings is all that the relays say about some offers and their providers.
type findings struct {
	*versions
	answers []client.Answer
	tally   func(provider string) tally
}

// investigate asks every relay about addresses, and merges that with what is already known.
func (c *Client) investigate(ctx context.Context, addresses []protocol.Address, known []client.Answer) findings {
	ctx, cancel := halfTheTime(ctx)
	defer cancel()
	// Merging as they come keeps one event a slot, however much the providers have published.
	merged := newVersions(c.now(), known, addresses...)
	answers := c.pool.Ask(ctx, func(ctx context.Context, r *client.Relay, _ func(*nostr.Event)) error {
		key := c.indexers[r].refresh(ctx)
		info, _ := r.CachedInfo(ctx)
		page := info.PageSize(batchLimit)
		var group errgroup.Group
		for batch := range slices.Chunk(addresses, max(page/2, 1)) {
			group.Go(func() error { return askAbout(ctx, r, key, page, batch, merged) })
		}
		return group.Wait()
	})
	merged.seal()
	voters := c.voters(answers)
	return findings{merged, answers, func(provider string) tally { return c.count(voters, merged, provider) }}
}

// askAbout asks r for the listings at addresses, their withdrawals, their
// providers' profiles and inbox lists, and the ranks signed by indexerKey.
func askAbout(ctx context.Context, r *client.Relay, indexerKey string, page int, addresses []protocol.Address, said *versions) error {
	var providers, services, coordinates []string
	for _, address := range addresses {
		providers = append(providers, address.Provider)
		services = append(services, address.Service)
		coordinates = append(coordinates, address.String())
	}
	filters := nostr.Filters{
		{Kinds: []int{protocol.KindListing}, Authors: providers, Tags: nostr.TagMap{"d": services}, Limit: page},
		{Kinds: []int{protocol.KindDeletion}, Authors: providers, Tags: nostr.TagMap{"a": coordinates}, Limit: page},
		{Kinds: []int{protocol.KindProfile, protocol.KindInboxList}, Authors: providers, Limit: page},
	}
	if indexerKey != "" { // first, so that nothing the providers wrote can hold up the votes
		filters = slices.Insert(filters, 0, nostr.Filter{
			Kinds: []int{protocol.KindAssertion}, Authors: []string{indexerKey}, Tags: nostr.TagMap{"d": providers}, Limit: page,
		})
	}
	perKind := map[int]int{}
	err := r.QueryEach(ctx, filters, func(event *nostr.Event) {
		perKind[event.Kind]++
		said.add(event)
	})

	// Some of the providers can fill a page to push another's update off it, or
	// have the whole request refused. Halving the batch sets them apart.
	crowded := max(perKind[protocol.KindListing], perKind[protocol.KindDeletion]) >= page
	if len(addresses) == 1 || !crowded && !client.IsFinal(err) && !errors.Is(err, client.ErrFlooded) {
		return err
	}
	half := len(addresses) / 2
	return cmp.Or(askAbout(ctx, r, indexerKey, page, addresses[:half], said), askAbout(ctx, r, indexerKey, page, addresses[half:], said))
}

func (f findings) candidate(address protocol.Address) (Candidate, error) {
	listing := f.current(listingSlot(address))
	if listing == nil {
		return Candidate{}, fmt.Errorf("%w: it was withdrawn, or is not on this pod's relays", ErrNotFound)
	}
	offer, err := protocol.ParseOffer(listing)
	if err != nil {
		return Candidate{}, fmt.Errorf("%w: the listing cannot be bought: %w", ErrNotFound, err)
	}
	if profile := f.current(slot{kind: protocol.KindProfile, author: address.Provider}); offer.Name == "" && profile != nil {
		offer.Name = protocol.ParseProfile(profile).Name
	}
	votes := f.tally(address.Provider)
	return Candidate{Offer: offer, Rank: votes.rank, Anchored: votes.anchored, Stale: offer.IsStale(f.now)}, nil
}

// remember keeps what a purchase of candidate will need, to save it two round trips.
func (c *Client) remember(f findings, candidate Candidate) {
	c.offers.put(candidate.Address(), candidate, offerLifetime)
	c.rememberInbox(f.versions, candidate.Provider)
}
