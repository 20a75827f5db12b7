package catalog

import (
	"slices"
	"sort"
	"strings"

	"github.com/souk-market/souk/internal/words"
	"github.com/souk-market/souk/protocol"
)

// Set is a condition that any of its members meets. An empty one is no condition.
type Set[T comparable] map[T]bool

// SetOf returns the set of its arguments.
func SetOf[T comparable](members ...T) Set[T] {
	set := make(Set[T], len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// Admits reports whether a value meets the condition.
func (s Set[T]) Admits(value T) bool { return len(s) == 0 || s[value] }

// Query selects offers. An offer must meet every condition that is set.
type Query struct {
	AllTags   []string    // folded
	AnyTag    Set[string] // folded
	Providers Set[Key]
	Text      string
	MaxPrice  *protocol.Msat
	Accept    func(*Offer) bool
	After     *Place
	Limit     int
}

// Match is an offer that was found. The Offer must not be changed.
type Match struct {
	*Offer
	Place   Place
	Reviews int
}

// Find returns the best offers under any table of scores. Under the
// catalogue's own it stops at the limit; under others it weighs every candidate.
func (c *Catalog) Find(q Query, scores *Scores) []Match {
	wanted := words.Of(q.Text)
	if q.Limit <= 0 || (len(wanted) == 0 && strings.TrimSpace(q.Text) != "") {
		return nil
	}
	s := search{Query: q, catalog: c, scores: scores, best: make([]Match, 0, min(q.Limit, c.size, 128))}
	// Every match has at least one term of each condition.
	conditions := [][]term{termsOf(q.AnyTag, tagTerm), termsOf(q.Providers, providerTerm)}
	for _, tag := range q.AllTags {
		conditions = append(conditions, []term{tagTerm(tag)})
	}
	for _, word := range wanted {
		conditions, s.needles = append(conditions, []term{wordTerm(word)}), append(s.needles, words.Needle(word))
	}

	for _, segment := range c.segments {
		terms := segment.narrowest(conditions)
		if terms == nil {
			s.scan(segment, len(segment.rows), func(i int) uint32 { return uint32(i) }, nil)
		}
		for _, t := range terms {
			postings := segment.candidates(t)
			s.scan(segment, len(postings), func(i int) uint32 { return postings[i] }, segment.sieve(conditions, t))
		}
	}
	return s.best
}

func termsOf[T comparable](set Set[T], termOf func(T) term) (terms []term) {
	for member := range set {
		terms = append(terms, termOf(member))
	}
	return terms
}

type search struct {
	Query
	catalog *Catalog
	scores  *Scores
	needles []string
	best    []Match // in order, at most Limit
}

// scan weighs n rows of a segment, whose indexes must rise.
func (s *search) scan(in *segment, n int, indexOf func(int) uint32, others sieve) {
	inOrder := s.scores == s.catalog.scores
	first := 0
	if inOrder && s.After != nil {
		first = sort.Search(n, func(i int) bool { return in.rows[indexOf(i)].place().Compare(*s.After) > 0 })
	}
	for i := first; i < n; i++ {
		at := indexOf(i)
		if !others.passes(at) {
			continue
		}
		r := &in.rows[at]
		if s.MaxPrice != nil && r.price > *s.MaxPrice {
			continue
		}
		place := r.placeUnder(s.scores)
		if len(s.best) == s.Limit && place.Compare(s.best[s.Limit-1].Place) >= 0 {
			if inOrder {
				return
			}
			continue
		}
		if (s.After == nil || place.Compare(*s.After) > 0) && s.matches(r.entry) {
			s.keep(r, place)
		}
	}
}

func (s *search) matches(e *entry) bool {
	for _, needle := range s.needles {
		if !strings.Contains(e.text, needle) {
			return false
		}
	}
	for _, tag := range s.AllTags {
		if !slices.Contains(e.Tags, tag) {
			return false
		}
	}
	return s.catalog.has(e) && (len(s.AnyTag) == 0 || slices.ContainsFunc(e.Tags, s.AnyTag.Admits)) &&
		s.Providers.Admits(e.Provider) && (s.Accept == nil || s.Accept(&e.Offer))
}

func (s *search) keep(r *row, place Place) {
	at, kept := slices.BinarySearchFunc(s.best, place, func(m Match, p Place) int { return m.Place.Compare(p) })
	if !kept {
		_, reviews := s.scores.of(r.seller)
		s.best = slices.Insert(s.best[:min(len(s.best), s.Limit-1)], at, Match{&r.entry.Offer, place, reviews})
	}
}
