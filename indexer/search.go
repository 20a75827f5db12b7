package indexer

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
)

var extension = regexp.MustCompile(`^(\w+):(.+)$`)

// Search answers a NIP-50 filter with the ids of offers, best first. Rank is
// the only order, so sort:rank changes nothing; max_price:<sats> sets a ceiling.
func (x *Indexer) Search(_ context.Context, filter nostr.Filter) ([][32]byte, error) {
	var words []string
	request := Request{}
	for word := range strings.FieldsSeq(filter.Search) {
		switch pair := extension.FindStringSubmatch(word); {
		case pair == nil:
			words = append(words, word)
		case strings.EqualFold(pair[1], "max_price"):
			request.MaxPrice = pair[2]
		}
	}
	request.Text = strings.Join(words, " ")
	query, err := request.query()
	if err != nil {
		return nil, fmt.Errorf("invalid: %w", err)
	}
	current, err := x.edition()
	if err != nil || (len(filter.Kinds) > 0 && !slices.Contains(filter.Kinds, protocol.KindListing)) {
		return nil, err
	}

	query.Limit, query.Accept = filter.Limit, accepts(filter)
	query.AnyTag, query.Providers = setOf(filter.Tags["t"], protocol.FoldHashtag), setOf(filter.Authors, fromHex)
	matches := current.catalog.Find(query, current.scores)
	ids := make([][32]byte, len(matches))
	for i, match := range matches {
		ids[i] = match.ID
	}
	return ids, nil
}

func setOf[T comparable](values []string, read func(string) T) catalog.Set[T] {
	set := catalog.Set[T]{}
	for _, value := range values {
		set[read(value)] = true
	}
	return set
}

// accepts applies the conditions of a filter for which the catalogue has no index.
func accepts(filter nostr.Filter) func(*catalog.Offer) bool {
	ids, services := setOf(filter.IDs, fromHex), catalog.SetOf(filter.Tags["d"]...)
	return func(offer *catalog.Offer) bool {
		published := nostr.Timestamp(offer.Published)
		return ids.Admits(offer.ID) && services.Admits(offer.Service) &&
			(filter.Since == nil || published >= *filter.Since) && (filter.Until == nil || published <= *filter.Until)
	}
}
