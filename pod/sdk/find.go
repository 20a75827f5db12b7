package sdk

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

// maxScanned is how many listings are read from a relay without Souk's search.
const maxScanned = 5000

// Candidate is an offer with what the pod's relays say of its provider. Its
// slices may be shared: do not change them.
type Candidate struct {
	protocol.Offer
	// Rank, from 0 to 100, is the lower median of the indexers' votes.
	Rank int
	// Anchored means that some indexer voted. If none did, Rank is protocol.UnreviewedRank.
	Anchored bool
	// Stale means that the provider has stopped renewing the offer.
	Stale bool
}

// Find returns the best offers that match query: live before stale, then by rank.
//
// It takes two rounds. Each relay nominates its best matches; then every relay
// is asked about all nominees, which exposes outdated and withdrawn listings
// and collects the votes. It fails only if no relay answers.
func (c *Client) Find(ctx context.Context, query Query) ([]Candidate, error) {
	s, err := query.compile()
	if err != nil {
		return nil, err
	}
	firstRound, cancel := halfTheTime(ctx)
	defer cancel()
	nominations := c.pool.Ask(firstRound, func(ctx context.Context, r *client.Relay, found func(*nostr.Event)) error {
		return c.nominate(ctx, r, s, found)
	})
	if err := heard(nominations); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	places := placesOf(nominations)
	if len(places) == 0 {
		return nil, nil
	}

	findings := c.investigate(ctx, slices.Collect(maps.Keys(places)), nominations)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var field []contender
	for address, places := range places {
		if candidate, err := findings.candidate(address); err == nil && s.matches(candidate.Offer) {
			field = append(field, contender{candidate, findings.tally(address.Provider).heardRank, places})
		}
	}
	slices.SortFunc(field, compareContenders)

	best := make([]Candidate, min(len(field), s.limit))
	for i := range best {
		best[i] = field[i].Candidate
		c.remember(findings, best[i])
	}
	return best, nil
}

// halfTheTime leaves a caller with a deadline time for what follows, should a relay stay silent.
func halfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithCancel(ctx)
}

var errEnough = errors.New("enough listings have been read")

// nominate passes found the first matching offers of one relay, in its order.
// No relay gets more than the limit, so none can crowd out another's.
func (c *Client) nominate(ctx context.Context, r *client.Relay, s search, found func(*nostr.Event)) error {
	nominated := map[slot]bool{}
	consider := func(event *nostr.Event) {
		if len(nominated) == s.limit || nominated[slotOf(event)] || !plausible(event, c.now()) {
			return
		}
		if offer, err := protocol.ParseOffer(event); err == nil && isServiceName(offer.Service) && s.matches(offer) {
			nominated[slotOf(event)] = true
			found(event)
		}
	}

	info, _ := r.CachedInfo(ctx)
	searched := info.Supports(50) && r.QueryEach(ctx, nostr.Filters{s.rankedFilter()}, consider) == nil
	if len(nominated) == s.limit {
		return nil
	}

	// A relay may search by rules of its own, so its newest listings fill any room left.
	filter, scanned := s.plainFilter(), 0
	scan := func(event *nostr.Event) error {
		consider(event)
		if scanned++; scanned >= maxScanned || len(nominated) == s.limit {
			return errEnough
		}
		return nil
	}
	err := r.QueryEach(ctx, nostr.Filters{filter}, func(event *nostr.Event) { _ = scan(event) })
	searchedAll := searched && info.Souk.Network != "" // another's search may know nothing of listings
	if err != nil || searchedAll || len(nominated) == s.limit || !info.MayBeCut(scanned, filter.Limit) {
		return err
	}
	if err := r.Download(ctx, filter, scan); !errors.Is(err, errEnough) && !errors.Is(err, client.ErrIncomplete) {
		return err
	}
	return nil
}

// placesOf returns each nominee's positions in the relays' lists, best first.
func placesOf(nominations []client.Answer) map[protocol.Address][]int {
	places := map[protocol.Address][]int{}
	for _, answer := range nominations {
		for place, event := range answer.Events {
			address := protocol.AddressOf(event)
			places[address] = append(places[address], place)
			slices.Sort(places[address])
		}
	}
	return places
}

// contender is a candidate with what settles ties in rank.
type contender struct {
	Candidate
	heardRank int
	places    []int
}

// compareContenders puts the better first. Among equal ranks, an offer that two
// relays nominated beats one that a single relay did, and goes by its second
// best place: one relay's word moves nothing that others have a view on.
func compareContenders(a, b contender) int {
	if a.Stale != b.Stale {
		if a.Stale {
			return 1
		}
		return -1
	}
	aSupport, bSupport := min(len(a.places), 2), min(len(b.places), 2)
	return cmp.Or(
		cmp.Compare(b.Rank, a.Rank),
		cmp.Compare(b.heardRank, a.heardRank),
		cmp.Compare(bSupport, aSupport),
		cmp.Compare(a.places[aSupport-1], b.places[bSupport-1]),
		cmp.Compare(a.Price, b.Price),
		strings.Compare(a.Provider, b.Provider),
		strings.Compare(a.Service, b.Service),
	)
}
