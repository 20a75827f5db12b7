package indexer

import (
	"cmp"
	"context"
	"errors"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

// ErrUnknownProvider says that a key has no listing, profile or review here.
var ErrUnknownProvider = errors.New("this relay has no listing, profile or review of that provider")

const (
	reviewsPerBuyer = 5
	longestComment  = 1000
)

// ProviderRequest asks what a provider's score rests on.
type ProviderRequest struct {
	PubKey string // in hex or as an npub
	Viewer string // optional, as in Request
	Limit  int    // buyers to list in each group; DefaultLimit if zero
}

// Provider is a provider's score and what it rests on.
type Provider struct {
	PubKey   string `json:"pubkey"`
	Name     string `json:"name" doc:"From its profile, or else from its first offer."`
	About    string `json:"about"`
	Anchored bool   `json:"anchored"`
	AsOf     int64  `json:"as_of"`

	Score           float64  `json:"score"`
	Rank            int      `json:"rank" doc:"The score from 0 to 100, as a NIP-85 assertion gives it."`
	Expected        float64  `json:"expected_rating" doc:"The rating that the next buyer is likely to give. Not ranked on."`
	VerifiedReviews int      `json:"verified_reviews"`
	Bound           string   `json:"bound" doc:"Names the limit that decided the score."`
	Summary         []string `json:"summary" nullable:"false" doc:"Why the score is what it is, in sentences."`
	MinPriceSats    int64    `json:"min_price_sats" doc:"The cheapest job that carried weight; 0 if none did."`
	MaxPriceSats    int64    `json:"max_price_sats" doc:"The dearest job that carried weight. The score says little about dearer ones."`

	Counted    Buyers     `json:"counted" doc:"Buyers whose reviews carried weight, the heaviest first."`
	PassedOver Buyers     `json:"passed_over" doc:"Buyers whose reviews are verified but weigh nothing."`
	Rejected   []Rejected `json:"rejected" nullable:"false" doc:"Among the latest 100 events that name the provider, the reviews that are not counted as verified."`

	Offers    []Result   `json:"offers" nullable:"false"`
	NotOffers []NotOffer `json:"not_offers" nullable:"false" doc:"Its listings that cannot be bought, and why."`
}

// Buyers totals some buyers and lists the first of them.
type Buyers struct {
	Buyers  int     `json:"buyers"`
	Reviews int     `json:"reviews"`
	Listed  []Buyer `json:"listed" nullable:"false"`
}

// Buyer is one buyer's part in a score.
type Buyer struct {
	PubKey  string   `json:"pubkey"`
	Name    string   `json:"name"`
	Rating  float64  `json:"rating" doc:"Its reviews merged into one."`
	Weight  float64  `json:"weight"`
	Share   float64  `json:"share" doc:"Of all the weight behind the score, from 0 to 1."`
	Reason  string   `json:"reason" doc:"Names why it weighs what it does."`
	Why     string   `json:"why" doc:"The reason as a sentence."`
	Reviews int      `json:"reviews"`
	Latest  []Review `json:"latest" nullable:"false" doc:"Its latest reviews, at most five."`
}

// Review is one verified review.
type Review struct {
	ID         string  `json:"id"`
	Rating     float64 `json:"rating"`
	AmountSats int64   `json:"amount_sats"`
	Time       int64   `json:"time" doc:"The date of its quote, in Unix seconds."`
	Weight     float64 `json:"weight"`
	Comment    string  `json:"comment"`
}

// Provider explains a provider's score.
func (x *Indexer) Provider(ctx context.Context, request ProviderRequest) (*Provider, error) {
	key, err := ParseKey(request.PubKey)
	if err != nil {
		return nil, InputError{err}
	}
	if request.Limit < 0 || request.Limit > MaxLimit {
		return nil, badInput("limit must be from 1 to %d", MaxLimit)
	}
	current, err := x.edition()
	if err != nil {
		return nil, err
	}
	ranking := current.ranking
	if request.Viewer != "" {
		viewer, err := ParseKey(request.Viewer)
		if err != nil {
			return nil, badInput("viewer: %w", err)
		}
		if ranking, err = x.viewers.ranking(ctx, current.ranked, viewer); err != nil {
			return nil, err
		}
	}

	var provider *Provider
	refused := x.explains.pass(ctx, func() {
		provider = explain(ranking, key, cmp.Or(request.Limit, DefaultLimit))
		provider.Offers = results(current.catalog.Find(catalog.Query{Providers: catalog.SetOf(key), Limit: MaxLimit}, current.scores))
		err = errors.Join(x.addNames(ctx, provider), x.addComments(ctx, provider), x.addRejected(ctx, provider), x.addNotOffers(ctx, provider))
	})
	if err := cmp.Or(refused, err); err != nil {
		return nil, err
	}
	for i, offer := range provider.Offers {
		provider.Offers[i].Score = provider.Score // which may be a viewer's
		provider.Name = cmp.Or(provider.Name, offer.Name)
	}
	if provider.Name == "" && provider.VerifiedReviews+len(provider.Offers)+len(provider.NotOffers)+len(provider.Rejected) == 0 {
		return nil, ErrUnknownProvider
	}
	return provider, nil
}

func explain(ranking *reputation.Ranking, key catalog.Key, limit int) *Provider {
	why := ranking.Explain(key, limit)
	return &Provider{
		PubKey: toHex(key), Anchored: ranking.Anchored(), AsOf: ranking.AsOf().Unix(),
		Score: why.Score.Value, Rank: why.Score.Rank(), Expected: why.Score.Expected, VerifiedReviews: why.Score.Reviews,
		Bound: string(why.Bound), Summary: why.Summary,
		MinPriceSats: protocol.Msat(why.MinAmount).Sats(), MaxPriceSats: protocol.Msat(why.MaxAmount).Sats(),
		Counted: buyersOf(why.Counted), PassedOver: buyersOf(why.PassedOver),
		Rejected: []Rejected{}, NotOffers: []NotOffer{},
	}
}

func buyersOf(group reputation.Group) Buyers {
	buyers := Buyers{Buyers: group.Buyers, Reviews: group.Reviews, Listed: make([]Buyer, len(group.Listed))}
	for i, opinion := range group.Listed {
		buyer := Buyer{
			PubKey: toHex(opinion.Buyer), Rating: opinion.Rating, Weight: opinion.Weight, Share: opinion.Share,
			Reason: string(opinion.Reason), Why: opinion.Why, Reviews: opinion.Reviews,
		}
		for _, r := range opinion.Latest[:min(len(opinion.Latest), reviewsPerBuyer)] {
			buyer.Latest = append(buyer.Latest, Review{
				ID: toHex(r.ID), Rating: r.Rating, AmountSats: protocol.Msat(r.Amount).Sats(), Time: r.Time, Weight: r.Weight,
			})
		}
		buyers.Listed[i] = buyer
	}
	return buyers
}

func (p *Provider) listedBuyers() (buyers []*Buyer) {
	for _, group := range []Buyers{p.Counted, p.PassedOver} {
		for i := range group.Listed {
			buyers = append(buyers, &group.Listed[i])
		}
	}
	return buyers
}

func (x *Indexer) addNames(ctx context.Context, provider *Provider) error {
	authors, buyers := []string{provider.PubKey}, map[string]*Buyer{}
	for _, buyer := range provider.listedBuyers() {
		authors, buyers[buyer.PubKey] = append(authors, buyer.PubKey), buyer
	}
	for event, err := range x.relay.Events(ctx, nostr.Filter{Kinds: []int{protocol.KindProfile}, Authors: authors}) {
		if err != nil {
			return err
		}
		profile := protocol.ParseProfile(event)
		if buyer, ok := buyers[event.PubKey]; ok {
			buyer.Name = clip(profile.Name, longestName)
		} else {
			provider.Name, provider.About = clip(profile.Name, longestName), clip(profile.About, longestAbout)
		}
	}
	return nil
}

func (x *Indexer) addComments(ctx context.Context, provider *Provider) error {
	var ids [][32]byte
	reviews := map[string]*Review{}
	for _, buyer := range provider.listedBuyers() {
		for i, review := range buyer.Latest {
			ids, reviews[review.ID] = append(ids, fromHex(review.ID)), &buyer.Latest[i]
		}
	}
	events, err := x.relay.EventsByID(ctx, ids)
	for _, event := range events {
		reviews[event.ID].Comment = clip(event.Content, longestComment)
	}
	return err
}
