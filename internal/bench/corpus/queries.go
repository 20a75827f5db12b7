package corpus

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"

	"github.com/souk-market/souk/internal/bench/wire"
	"github.com/souk-market/souk/protocol"
)

const (
	listingsPerReply = 50
	feedbackPerReply = 100
	authorsPerQuery  = 20
	idsPerProbe      = 100
)

var tallySeed = maphash.MakeSeed()

// Tally stands for a collection of events, in any order. Two are equal only
// if no event is missing, doubled or swapped for another.
type Tally struct {
	Count int
	sum   uint64
}

// Add counts an event by its id.
func (t *Tally) Add(id []byte) {
	t.Count++
	t.sum += maphash.Bytes(tallySeed, id)
}

// Query is a filter and its right answer.
type Query struct {
	Filter []byte
	Want   Tally
	Size   int // of the answer's events, in bytes
}

func (q *Query) expect(s *Set, i int) {
	q.Want.Add(s.ID(i))
	q.Size += len(s.Event(i))
}

// Listings asks a market for the newest listings under each hashtag.
func (s *Set) Listings() []Query {
	queries := make([]Query, s.hashtagCount())
	for n := range queries {
		queries[n].Filter = fmt.Appendf(nil, `{"kinds":[%d],"#t":[%q],"limit":%d}`, protocol.KindListing, s.hashtag(n), listingsPerReply)
	}
	s.answer(queries, protocol.KindListing, listingsPerReply, func(p place) []int { return p.hashtags[:] })
	return queries
}

// Feedback asks a market for the newest feedback on each provider.
func (s *Set) Feedback() []Query {
	queries := make([]Query, s.providerCount())
	for n := range queries {
		queries[n].Filter = fmt.Appendf(nil, `{"kinds":[%d],"#p":[%q],"limit":%d}`, protocol.KindReview, s.author(n), feedbackPerReply)
	}
	s.answer(queries, protocol.KindReview, feedbackPerReply, func(p place) []int { return []int{p.provider} })
	return queries
}

// answer gives each query its newest events of a kind, up to limit.
func (s *Set) answer(queries []Query, kind, limit int, matching func(place) []int) {
	for i := s.Count - 1; i >= 0; i-- {
		if place := s.place(i); place.kind == kind {
			for _, n := range matching(place) {
				if queries[n].Want.Count < limit {
					queries[n].expect(s, i)
				}
			}
		}
	}
}

// Profiles asks a market for all its authors' profiles, in random groups.
func (s *Set) Profiles() []Query {
	var queries []Query
	for authors := range slices.Chunk(rand.New(rand.NewPCG(0, 0)).Perm(s.Count/10), authorsPerQuery) {
		var query Query
		var keys [][]byte
		for _, author := range authors {
			keys = append(keys, s.author(author))
			query.expect(s, author*10)
		}
		query.Filter = fmt.Appendf(nil, `{"kinds":[%d],"authors":["%s"]}`, protocol.KindProfile, bytes.Join(keys, []byte(`","`)))
		queries = append(queries, query)
	}
	return queries
}

func (s *Set) author(n int) []byte { return wire.PubKey(s.Event(n * 10)) }

// Wraps asks an Inbox for all the gift wraps of one recipient.
func (s *Set) Wraps(recipient int) Query {
	query := Query{Filter: fmt.Appendf(nil, `{"kinds":[%d],"#p":[%q],"limit":100}`, protocol.KindGiftWrap, s.Key(recipient).Public)}
	for i := recipient; i < s.Count; i += Recipients {
		query.expect(s, i)
	}
	return query
}

// Sample asks by id for events spread evenly over the first count, the first and the last among them.
func (s *Set) Sample(count int) Query {
	var query Query
	var ids [][]byte
	picks := min(count, idsPerProbe)
	for pick := range picks {
		i := pick * (count - 1) / max(1, picks-1)
		ids = append(ids, s.ID(i))
		query.expect(s, i)
	}
	query.Filter = fmt.Appendf(nil, `{"ids":["%s"],"limit":%d}`, bytes.Join(ids, []byte(`","`)), picks)
	return query
}
