package sdk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/words"
	"github.com/souk-market/souk/protocol"
)

const (
	defaultLimit  = 20
	maxLimit      = 100
	maxQueryTags  = 20
	maxQueryWords = 32
	maxQueryBytes = 1024
)

// Query says which offers to find. Its zero value finds the best of all.
type Query struct {
	// Tags are hashtags, in any letter case. An offer needs one of them.
	Tags []string
	// Text holds words that must all appear in the offer's name, description,
	// service or hashtags, whatever their case and accents.
	Text string
	// MaxPrice leaves out dearer offers, unless it is zero.
	MaxPrice protocol.Msat
	// Limit is the most offers to return: 20 by default, and at most 100.
	Limit int
}

// search is a checked Query.
type search struct {
	tags, words []string
	maxPrice    protocol.Msat
	limit       int
}

func (q Query) compile() (search, error) {
	if len(q.Tags) > maxQueryTags || len(q.Text)+len(strings.Join(q.Tags, "")) > maxQueryBytes {
		return search{}, fmt.Errorf("the query is too long; give at most %d hashtags and %d bytes", maxQueryTags, maxQueryBytes)
	}
	// Splitting at punctuation also keeps a user's "key:value" from acting as a search option.
	searched := words.Of(q.Text)
	switch {
	case len(searched) > maxQueryWords:
		return search{}, fmt.Errorf("the query has %d words; give at most %d", len(searched), maxQueryWords)
	case len(searched) == 0 && strings.TrimSpace(q.Text) != "":
		return search{}, errors.New("the text has no word to search for")
	case q.Limit < 0 || q.Limit > maxLimit:
		return search{}, fmt.Errorf("the limit is %d; give one from 1 to %d", q.Limit, maxLimit)
	case q.MaxPrice < 0:
		return search{}, fmt.Errorf("the highest price is %s; it cannot be negative", q.MaxPrice)
	case q.Limit == 0:
		q.Limit = defaultLimit
	}
	return search{tags: protocol.FoldHashtags(q.Tags), words: searched, maxPrice: q.MaxPrice, limit: q.Limit}, nil
}

// plainFilter is the part of the search that every relay understands.
func (s search) plainFilter() nostr.Filter {
	filter := nostr.Filter{Kinds: []int{protocol.KindListing}, Limit: max(2*s.limit, 50)}
	if len(s.tags) > 0 {
		filter.Tags = nostr.TagMap{"t": s.tags}
	}
	return filter
}

// rankedFilter is the whole search, for a relay with NIP-50.
func (s search) rankedFilter() nostr.Filter {
	filter := s.plainFilter()
	filter.Limit = s.limit
	filter.Search = strings.Join(append([]string{"sort:rank"}, s.words...), " ")
	if s.maxPrice > 0 {
		filter.Search += fmt.Sprintf(" max_price:%d", s.maxPrice.Sats())
	}
	return filter
}

func (s search) matches(offer protocol.Offer) bool {
	if s.maxPrice > 0 && offer.Price > s.maxPrice {
		return false
	}
	if len(s.tags) > 0 && !slices.ContainsFunc(s.tags, func(tag string) bool { return slices.Contains(offer.Tags, tag) }) {
		return false
	}
	if len(s.words) == 0 {
		return true
	}
	text := words.OfferText(offer.Listing)
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(text, words.Needle(word)) })
}
