package indexer

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
)

// extension matches NIP-50's key:value, but neither a URL nor a time of day.
var extension = regexp.MustCompile(`^(\pL\w*):([^/].*)$`)

// mostSearched bounds the offers that the relay may read for one filter.
const mostSearched = 10_000

// Search answers a NIP-50 filter with the ids of offers, best first. Rank is
// the only order, so sort:rank changes nothing; max_price:<sats> sets a ceiling.
// It goes on past the filter's limit, as only the events show which match it in full.
func (x *Indexer) Search(_ context.Context, filter nostr.Filter) (iter.Seq[[32]byte], error) {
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
		return slices.Values([][32]byte{}), err
	}

	query.Limit, query.Accept = filter.Limit, accepts(filter)
	query.AnyTag, query.Providers = setOf(filter.Tags["t"], protocol.FoldHashtag), setOf(filter.Authors, fromHex)
	return func(yield func([32]byte) bool) {
		for page, searched := query, 0; searched < mostSearched; searched += page.Limit {
			matches := current.catalog.Find(page, current.scores)
			for _, match := range matches {
				if !yield(match.ID) {
					return
				}
			}
			if len(matches) == 0 || len(matches) < page.Limit {
				return
			}
			page.After, page.Limit = &matches[len(matches)-1].Place, MaxLimit
		}
	}, nil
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
