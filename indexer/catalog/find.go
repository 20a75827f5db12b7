package catalog

import (
	"runtime"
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
	Accept    func(*Offer) bool // must not keep the offer's texts
	After     *Place
	Limit     int
}

// Match is an offer that was found.
type Match struct {
	Offer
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
	s := search{Query: q, catalog: c, scores: scores, inOrder: scores == c.scores, best: make([]hit, 0, min(q.Limit, c.size, 128))}
	// Every match has at least one term of each condition.
	conditions := [][]term{termsOf(q.AnyTag, tagTerm), termsOf(q.Providers, providerTerm)}
	for _, tag := range q.AllTags {
		conditions = append(conditions, []term{tagTerm(tag)})
	}
	for _, word := range wanted {
		conditions, s.needles = append(conditions, []term{wordTerm(word)}), append(s.needles, words.Needle(word))
	}

	for _, segment := range c.segments {
		s.scan(segment, conditions)
	}
	matches := make([]Match, len(s.best))
	for i, h := range s.best {
		_, reviews := scores.of(h.seller)
		matches[i] = Match{h.entry.record().copyOffer(), h.place, reviews}
	}
	runtime.KeepAlive(c) // and so what it has lent
	return matches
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
	inOrder bool // the rows are in the order of scores
	needles []string
	best    []hit // in order, at most Limit
	lent    Offer
}

type hit struct {
	place  Place
	seller uint32
	entry  *entry
}

func (s *search) scan(in *segment, conditions [][]term) {
	first := 0
	if s.inOrder && s.After != nil {
		first = sort.Search(len(in.rows), func(i int) bool { return in.rows[i].place().Compare(*s.After) > 0 })
	}
	terms := in.narrowest(conditions)
	for at := first; terms == nil && at < len(in.rows) && s.weigh(in, at); {
		at++
	}
	for _, t := range terms {
		for at := range in.holders(t, uint32(first), in.sieve(conditions, t)) {
			if !s.weigh(in, int(at)) {
				break
			}
		}
	}
}

// weigh keeps a row if it is among the best matches, and reports whether later rows could be.
func (s *search) weigh(in *segment, at int) (goOn bool) {
	r := &in.rows[at]
	if s.MaxPrice != nil && r.price > *s.MaxPrice {
		return true
	}
	place := r.place()
	if !s.inOrder {
		place = r.placeUnder(s.scores)
	}
	if len(s.best) == s.Limit && place.Compare(s.best[s.Limit-1].place) >= 0 {
		return !s.inOrder
	}
	if (s.After == nil || place.Compare(*s.After) > 0) && s.matches(in.entries[at]) {
		s.keep(hit{place, r.seller, in.entries[at]})
	}
	return true
}

func (s *search) matches(e *entry) bool {
	if !s.catalog.has(e) {
		return false
	}
	record := e.record()
	for _, needle := range s.needles {
		if !strings.Contains(record.words(), needle) {
			return false
		}
	}
	if len(s.AllTags)+len(s.AnyTag)+len(s.Providers) == 0 && s.Accept == nil {
		return true
	}
	offer := &s.lent
	record.lendOffer(offer)
	for _, tag := range s.AllTags {
		if !slices.Contains(offer.Tags, tag) {
			return false
		}
	}
	return (len(s.AnyTag) == 0 || slices.ContainsFunc(offer.Tags, s.AnyTag.Admits)) &&
		s.Providers.Admits(offer.Provider) && (s.Accept == nil || s.Accept(offer))
}

func (s *search) keep(found hit) {
	at, kept := slices.BinarySearchFunc(s.best, found.place, func(h hit, p Place) int { return h.place.Compare(p) })
	if !kept {
		s.best = slices.Insert(s.best[:min(len(s.best), s.Limit-1)], at, found)
	}
}
