package store

import (
	"bytes"
	"math"
	"slices"

	"github.com/nbd-wtf/go-nostr"
)

// Filter is a NIP-01 filter compiled to match records. A nil list sets no
// condition, and an empty one matches nothing.
type Filter struct {
	ids          [][32]byte
	kinds        []uint16
	conditions   []condition // narrowest first
	since, until nostr.Timestamp
	limit        int
}

// condition asks for any one of its sorted terms.
type condition struct {
	letter  byte
	terms   []Term
	breadth int
}

// Compile prepares a filter, ignoring its search. Without a limit it yields every match.
func Compile(source nostr.Filter) *Filter {
	f := &Filter{until: math.MaxInt64, limit: math.MaxInt}
	if source.Since != nil {
		f.since = *source.Since
	}
	if source.Until != nil {
		f.until = *source.Until
	}
	if source.Limit > 0 || source.LimitZero {
		f.limit = source.Limit
	}
	if source.IDs != nil {
		f.ids = make([][32]byte, 0, len(source.IDs))
		for _, text := range source.IDs {
			if id, ok := ParseID(text); ok {
				f.ids = append(f.ids, id)
			}
		}
		slices.SortFunc(f.ids, compareIDs)
	}
	if source.Kinds != nil {
		f.kinds = make([]uint16, 0, len(source.Kinds))
		for _, kind := range source.Kinds {
			if int(uint16(kind)) == kind {
				f.kinds = append(f.kinds, uint16(kind))
			}
		}
		slices.Sort(f.kinds)
		f.kinds = slices.Compact(f.kinds)
	}
	f.require(authorMark, source.Authors)
	for name, values := range source.Tags {
		if IsIndexedTag(name) {
			f.require(name[0], values)
		} else {
			f.kinds = []uint16{}
		}
	}
	slices.SortFunc(f.conditions, func(a, b condition) int { return a.breadth - b.breadth })
	return f
}

func (f *Filter) require(letter byte, values []string) {
	if values == nil {
		return
	}
	terms := make([]Term, len(values))
	for i, value := range values {
		terms[i] = newTerm(letter, value)
	}
	f.conditions = append(f.conditions, condition{letter, sortedTerms(terms), breadth(letter, values)})
}

// breadth ranks conditions by how many events one value tends to match.
func breadth(letter byte, values []string) int {
	// An identifier that is a key, as in an indexer's assertions, is narrower than its author.
	if letter == 'd' && len(values) > 0 && len(values[0]) == 64 {
		return -1
	}
	if rank := bytes.IndexByte([]byte{'e', 'a', 'p', authorMark, 'd'}, letter); rank >= 0 {
		return rank
	}
	return int(letter)
}

func compareIDs(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) }

// Matches reports whether the record meets every condition. It ignores the limit.
func (f *Filter) Matches(r Record) bool {
	if createdAt := r.position().createdAt(); createdAt < f.since || createdAt > f.until || !f.allowsKind(r.kind()) {
		return false
	}
	if f.ids != nil {
		if _, found := slices.BinarySearchFunc(f.ids, r.ID(), compareIDs); !found {
			return false
		}
	}
	for _, c := range f.conditions {
		if !c.metBy(r) {
			return false
		}
	}
	return true
}

func (f *Filter) allowsKind(kind uint16) bool {
	_, found := slices.BinarySearch(f.kinds, kind)
	return found || f.kinds == nil
}

func (c condition) metBy(r Record) bool {
	for i := range r.termCount() {
		if term := r.term(i); term[0] == c.letter {
			if _, found := slices.BinarySearchFunc(c.terms, term, compareTerms); found {
				return true
			}
		}
	}
	return false
}

// Routes lists terms to file a subscription under. Every record that matches has one among its own Routes.
func (f *Filter) Routes() (routes []Term) {
	switch {
	case f.ids != nil:
		for _, id := range f.ids {
			routes = append(routes, idTerm(id))
		}
	case len(f.conditions) > 0:
		return f.conditions[0].terms
	case f.kinds != nil:
		for _, kind := range f.kinds {
			routes = append(routes, kindTerm(kind))
		}
	default:
		return []Term{{}}
	}
	return routes
}

const kindEphemeralGiftWrap = 21059

// IsGiftWrap reports whether events of a kind are for their recipients' eyes only.
func IsGiftWrap(kind int) bool { return kind == nostr.KindGiftWrap || kind == kindEphemeralGiftWrap }

// Access says whose gift wraps a reader may see. The zero value sees none.
type Access struct {
	recipients []Term
	everything bool
}

// Operator sees every event.
var Operator = Access{everything: true}

// With also admits the gift wraps addressed to a key.
func (a Access) With(pubkey string) Access {
	a.recipients = sortedTerms(append(slices.Clone(a.recipients), newTerm('p', pubkey)))
	return a
}

// Allows reports whether the reader may see the record.
func (a Access) Allows(r Record) bool {
	return !IsGiftWrap(r.Kind()) || a.everything || condition{letter: 'p', terms: a.recipients}.metBy(r)
}
