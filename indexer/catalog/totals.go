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
)

// Totals describe a whole catalogue.
type Totals struct {
	Offers, Providers int
	MedianPrice       protocol.Msat
	Hashtags          []Hashtag // the most used first
}

// Hashtag says how many offers carry a hashtag.
type Hashtag struct {
	Tag    string `json:"tag"`
	Offers int    `json:"offers"`
}

// Totals counts the catalogue, once.
func (c *Catalog) Totals() Totals { return c.totals() }

func (c *Catalog) count() Totals {
	totals := Totals{Offers: len(c.rows), Hashtags: c.hashtags()}
	if len(c.rows) == 0 {
		return totals
	}
	prices, sellers := make([]protocol.Msat, len(c.rows)), make([]uint32, len(c.rows))
	for i := range c.rows {
		prices[i], sellers[i] = c.rows[i].price, c.rows[i].seller
	}
	slices.Sort(prices)
	slices.Sort(sellers)
	totals.MedianPrice, totals.Providers = prices[(len(prices)-1)/2], len(slices.Compact(sellers))
	return totals
}

func (c *Catalog) hashtags() []Hashtag {
	uses := map[string]int{}
	for _, r := range c.rows[:min(len(c.rows), hashtagSample)] {
		for _, tag := range r.entry.Tags {
			uses[tag]++
		}
	}
	tags := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	hashtags := make([]Hashtag, min(len(tags), mostHashtags))
	for i := range hashtags {
		hashtags[i].Tag = tags[i]
		for _, at := range slices.Compact(slices.Clone(c.candidates(tagTerm(tags[i])))) {
			if slices.Contains(c.rows[at].entry.Tags, tags[i]) {
				hashtags[i].Offers++
			}
		}
	}
	slices.SortStableFunc(hashtags, func(a, b Hashtag) int { return b.Offers - a.Offers })
	return hashtags
}
