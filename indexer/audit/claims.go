package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
	"github.com/souk-market/souk/reputation"
)

const (
	largestAnswer = 32 << 20
	answerTimeout = time.Minute
	searchDepth   = 100
)

// source is a relay that is being read.
type source struct {
	*client.Relay
	http     *http.Client
	progress func()
}

func dial(address string, progress func()) (*source, error) {
	dialer := netguard.Dialer{AllowPrivate: true} // The user typed the address.
	relay, err := client.New(address, client.Options{Dialer: dialer})
	if err != nil {
		return nil, err
	}
	return &source{relay, dialer.HTTPClient(), progress}, nil
}

func (s *source) close() {
	s.Close()
	s.http.CloseIdleConnections()
}

func (s *source) download(ctx context.Context, filter nostr.Filter, each func(*nostr.Event)) error {
	err := s.Download(ctx, filter, func(event *nostr.Event) error {
		if each(event); s.progress != nil {
			s.progress()
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("download the events of %s: %w", s.URL(), err)
	}
	return nil
}

func get[T any](ctx context.Context, s *source, path string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	address := "http" + strings.TrimPrefix(strings.TrimSuffix(s.URL(), "/"), "ws") + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return value, err
	}
	response, err := s.http.Do(request)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return value, fmt.Errorf("%s answered %s; only a Souk relay whose indexer is ready can be audited", address, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(&value); err != nil {
		return value, fmt.Errorf("%s did not answer as a Souk indexer does: %w", address, err)
	}
	return value, nil
}

// ranking is one ranking as an indexer's API gives it.
type ranking struct {
	scores map[string]indexer.ProviderScore
	offers []indexer.Result
}

// readRanking pages through a ranking, the relay's or the auditor's own.
func readRanking(start string, scores func(cursor string) (indexer.ScorePage, error), offers func(cursor string) (indexer.Page, error)) (ranking, error) {
	r := ranking{scores: map[string]indexer.ProviderScore{}}
	err := eachPage(start, func(cursor string) (string, error) {
		page, err := scores(cursor)
		for _, score := range page.Scores {
			r.scores[score.PubKey] = score
		}
		return page.NextCursor, err
	})
	if err != nil {
		return r, err
	}
	err = eachPage(start, func(cursor string) (string, error) {
		page, err := offers(cursor)
		r.offers = append(r.offers, page.Results...)
		return page.NextCursor, err
	})
	return r, err
}

func eachPage(cursor string, read func(cursor string) (next string, err error)) (err error) {
	for seen := map[string]bool{}; !seen[cursor]; {
		seen[cursor] = true
		if cursor, err = read(cursor); err != nil || cursor == "" {
			return err
		}
	}
	return fmt.Errorf("the relay's pages go round in a circle at cursor %.60q", cursor)
}

// claims are all that a relay says of its ranking.
type claims struct {
	ranking
	market     indexer.Market
	read       time.Time      // when market was
	self       string         // NIP-11's
	search     []string       // addresses, as NIP-50 orders them
	assertions map[string]int // by provider
}

func (s *source) claims(ctx context.Context) (*claims, error) {
	market, err := get[indexer.Market](ctx, s, "/v1/market")
	if err != nil {
		return nil, err
	}
	if market.Algorithm != reputation.Version || !maps.Equal(market.Parameters, reputation.Parameters()) {
		return nil, fmt.Errorf("the relay ranks with algorithm %.20q or with parameters that differ from this program's, which has algorithm %q; "+
			"audit it with the release of souk that it runs", market.Algorithm, reputation.Version)
	}
	info, err := s.Info(ctx)
	if err != nil {
		return nil, err
	}
	c := &claims{market: market, read: time.Now(), self: info.Self, assertions: map[string]int{}}

	searching, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	found, err := s.Query(searching, nostr.Filter{Kinds: []int{protocol.KindListing}, Search: "sort:rank", Limit: searchDepth})
	if err != nil {
		return nil, fmt.Errorf("search the relay: %w", err)
	}
	for _, event := range found {
		c.search = append(c.search, protocol.AddressOf(event).String())
	}

	c.ranking, err = readRanking(market.Cursor,
		func(cursor string) (indexer.ScorePage, error) {
			return get[indexer.ScorePage](ctx, s, "/v1/scores?cursor="+url.QueryEscape(cursor))
		},
		func(cursor string) (indexer.Page, error) {
			return get[indexer.Page](ctx, s, fmt.Sprintf("/v1/providers?limit=%d&cursor=%s", indexer.MaxLimit, url.QueryEscape(cursor)))
		})
	if err != nil || !protocol.IsHex(c.self, 32) {
		return c, err
	}
	return c, s.download(ctx, nostr.Filter{Kinds: []int{protocol.KindAssertion}, Authors: []string{c.self}}, func(event *nostr.Event) {
		if assertion, err := protocol.ParseAssertion(event); err == nil {
			c.assertions[assertion.Provider] = assertion.Rank
		}
	})
}
