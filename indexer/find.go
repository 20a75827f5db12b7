package indexer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
)

// Limits of a Request.
const (
	DefaultLimit = 20
	MaxLimit     = 100
	maxQueryTags = 20
	maxQueryText = 500 // bytes
)

// InputError is a mistake in a request. Its text is meant for whoever made it.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// Request asks for offers, in the words of whoever asked. Every field is optional.
type Request struct {
	Tags     []string // an offer must have all of them
	Text     string
	MaxPrice string // as protocol.ParseAmount reads it
	Viewer   string // a buyer whose own reviews anchor the ranking too
	Limit    int
	Cursor   string
}

// Page is some offers, best first.
type Page struct {
	Anchored   bool     `json:"anchored" doc:"False if nobody trusted anchors the ranking: fake reviews can then decide it, so do not spend on its word."`
	AsOf       int64    `json:"as_of" doc:"When the ranking was made, in Unix seconds."`
	NextCursor string   `json:"next_cursor" doc:"Pass it as cursor, with the same other parameters, for the next page. Empty on the last page."`
	Results    []Result `json:"results" nullable:"false"`
}

// Result is one offer and its provider's score.
type Result struct {
	PubKey          string   `json:"pubkey" doc:"The provider's key, in hex."`
	Address         string   `json:"address" doc:"Names the offer when buying: 31990:<pubkey>:<service>."`
	Name            string   `json:"name"`
	About           string   `json:"about"`
	Tags            []string `json:"tags" nullable:"false"`
	PriceSats       int64    `json:"price_sats" doc:"Rounded up to a whole sat."`
	Score           float64  `json:"score" doc:"From 0 to 1: a cautious estimate of how well the provider does its jobs."`
	VerifiedReviews int      `json:"verified_reviews" doc:"Reviews with evidence of payment, whether or not they carried weight."`
	Stale           bool     `json:"stale" doc:"The listing has not been renewed for a day, so the provider may be gone."`

	Price     protocol.Msat `json:"-"`
	Published int64         `json:"-"`
}

// Find returns one page of offers.
func (x *Indexer) Find(ctx context.Context, request Request) (Page, error) {
	defer x.metrics.time("find", time.Now())
	query, err := request.query()
	if err != nil {
		return Page{}, err
	}
	current, err := x.edition()
	if err != nil {
		return Page{}, err
	}
	var scores *catalog.Scores
	if request.Cursor != "" {
		from, err := parseCursor(request.Cursor)
		if err != nil {
			return Page{}, InputError{err}
		}
		query.After = &from.After
		scores, _ = x.pinned.get(from.Table)
	}
	if scores == nil {
		if scores, err = x.scoresFor(ctx, current, request.Viewer); err != nil {
			return Page{}, err
		}
	}

	limit := query.Limit
	query.Limit++ // One more shows whether there is a next page.
	matches := current.catalog.Find(query, scores)
	page := Page{Anchored: scores.Anchored, AsOf: scores.AsOf.Unix()}
	if len(matches) > limit {
		matches = matches[:limit]
		page.NextCursor = x.pin(scores, matches[limit-1].Place)
	}
	page.Results = results(matches)
	return page, nil
}

func (r Request) query() (query catalog.Query, err error) {
	switch {
	case r.Limit < 0 || r.Limit > MaxLimit:
		return query, badInput("limit must be from 1 to %d; follow next_cursor for more", MaxLimit)
	case len(r.Tags) > maxQueryTags:
		return query, badInput("a search takes at most %d hashtags", maxQueryTags)
	case len(r.Text) > maxQueryText:
		return query, badInput("a search takes at most %d bytes of text", maxQueryText)
	}
	query = catalog.Query{AllTags: protocol.FoldHashtags(r.Tags), Text: r.Text, Limit: cmp.Or(r.Limit, DefaultLimit)}
	if strings.TrimSpace(r.MaxPrice) != "" {
		ceiling, err := protocol.ParseAmount(r.MaxPrice)
		if err != nil {
			return query, badInput("max_price: %w", err)
		}
		query.MaxPrice = &ceiling
	}
	return query, nil
}

func (x *Indexer) scoresFor(ctx context.Context, current *edition, viewer string) (*catalog.Scores, error) {
	if viewer == "" {
		return current.scores, nil
	}
	key, err := ParseKey(viewer)
	if err != nil {
		return nil, badInput("viewer: %w", err)
	}
	return x.viewers.scores(ctx, current.ranked, key)
}

func results(matches []catalog.Match) []Result {
	found := make([]Result, len(matches))
	for i, m := range matches {
		address := m.Address()
		found[i] = Result{
			PubKey: address.Provider, Address: address.String(), Name: m.Name, About: m.About, Tags: m.Tags,
			PriceSats: m.Price.Sats(), Score: m.Place.Score, VerifiedReviews: m.Reviews, Stale: m.Place.Stale,
			Price: m.Price, Published: m.Published,
		}
	}
	return found
}
