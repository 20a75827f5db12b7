package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/souk-market/souk/protocol"
)

const (
	mostHashtags = 24
	// Hashtags are picked from the best offers only, so that a flood of listings cannot crowd them out.
	hashtagSample = 1000
	// A larger catalogue is counted again only when one offer in a hundred, or the ranking, has changed.
	exactTotals = 2000
)

// Totals describe a whole catalogue.
type Totals struct {
	Providers   int
	MedianPrice protocol.Msat
	Hashtags    []Hashtag // the most used first
}

// Hashtag says how many offers carry a hashtag.
type Hashtag struct {
	Tag    string `json:"tag"`
	Offers int    `json:"offers"`
}

// Totals counts the catalogue, once.
func (c *Catalog) Totals() Totals { return c.totals() }

func (c *Catalog) count() Totals {
	totals, places := Totals{Hashtags: []Hashtag{}}, map[string]int{}
	for i, tag := range c.popularTags() {
		totals.Hashtags, places[tag] = append(totals.Hashtags, Hashtag{Tag: tag}), i
	}
	prices, sellers := make([]protocol.Msat, 0, c.size), make([]uint32, 0, c.size)
	var offer Offer
	for r := range c.offersIn(c.segments) {
		prices, sellers = append(prices, r.price), append(sellers, r.seller)
		r.record().lendOffer(&offer)
		for _, tag := range offer.Tags {
			if i, popular := places[tag]; popular {
				totals.Hashtags[i].Offers++
			}
		}
	}
	slices.Sort(prices)
	slices.Sort(sellers)
	slices.SortStableFunc(totals.Hashtags, func(a, b Hashtag) int { return b.Offers - a.Offers })
	if c.size > 0 {
		totals.MedianPrice, totals.Providers = prices[(c.size-1)/2], len(slices.Compact(sellers))
	}
	return totals
}

func (c *Catalog) popularTags() []string {
	uses := map[string]int{}
	for _, offer := range c.Find(Query{Limit: hashtagSample}, c.scores) {
		for _, tag := range offer.Tags {
			uses[tag]++
		}
	}
	tags := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	return tags[:min(len(tags), mostHashtags)]
}
