package catalog

import (
	"cmp"
	"slices"
	"sync"
)

// Stock is the changing set of offers. It is for one goroutine at a time.
type Stock struct {
	roster   *Roster
	entries  map[uint64]*entry   // by lot
	nameless map[uint64]struct{} // offers that go by their provider's name
	profiles map[Key]Profile
	renamed  bool

	latest  *Catalog
	added   []*entry // since latest
	changes uint64   // counts every offer that came or went
}

// Profile is the name that a key goes by.
type Profile struct {
	ID   [32]byte // of the event
	Name string
}

// NewStock returns an empty stock. Its catalogues need Scores from the same roster.
func NewStock(roster *Roster) *Stock {
	return &Stock{
		roster: roster, latest: new(Catalog),
		entries: map[uint64]*entry{}, nameless: map[uint64]struct{}{}, profiles: map[Key]Profile{},
	}
}

// Put adds an offer, in place of any other at its address.
func (s *Stock) Put(offer Offer) {
	lot := offer.lot()
	s.remove(lot)
	if offer.Name == "" {
		s.nameless[lot], offer.Name = struct{}{}, s.nameFor(&offer)
	}
	e := newEntry(offer, lot, s.roster.number(offer.Provider))
	s.entries[lot], s.added = e, append(s.added, e)
}

// Drop removes an offer, unless another has taken its place.
func (s *Stock) Drop(offer Offer) {
	if held, ok := s.entries[offer.lot()]; ok && held.ID == offer.ID {
		s.remove(held.lot)
	}
}

func (s *Stock) remove(lot uint64) {
	s.changes++
	if held, ok := s.entries[lot]; ok {
		held.dropped.Store(s.changes)
		delete(s.entries, lot)
		delete(s.nameless, lot)
	}
}

// PutProfile names those of a provider's offers that have no name of their own.
func (s *Stock) PutProfile(provider Key, profile Profile) {
	s.profiles[provider], s.renamed = profile, true
}

// DropProfile removes a profile, unless another has taken its place.
func (s *Stock) DropProfile(provider Key, profile Profile) {
	if s.profiles[provider].ID == profile.ID {
		delete(s.profiles, provider)
		s.renamed = true
	}
}

func (s *Stock) nameFor(offer *Offer) string {
	return cmp.Or(s.profiles[offer.Provider].Name, offer.Service)
}

func (s *Stock) rename() {
	for lot := range s.nameless {
		if offer := s.entries[lot].Offer; offer.Name != s.nameFor(&offer) {
			offer.Name = ""
			s.Put(offer)
		}
	}
	s.renamed = false
}

// Catalog indexes the stock as it is now, in the order of scores.
//
// New scores mean indexing every offer again. Otherwise the new offers get a
// segment of their own, which takes in those before it that are not much
// larger. So segments stay few, and each offer is indexed only a few times.
func (s *Stock) Catalog(scores *Scores) *Catalog {
	if s.renamed {
		s.rename()
	}
	before := s.latest
	if before.scores == scores && before.changes == s.changes {
		return before
	}
	c := &Catalog{scores: scores, changes: s.changes, size: len(s.entries)}
	entries, kept := slices.DeleteFunc(s.added, func(e *entry) bool { return !c.has(e) }), before.segments
	for len(kept) > 0 && (before.scores != scores || len(kept[len(kept)-1].rows) <= 2*len(entries)) {
		entries, kept = slices.AppendSeq(entries, c.entriesIn(kept[len(kept)-1:])), kept[:len(kept)-1]
	}
	if c.segments = slices.Clone(kept); len(entries) > 0 {
		c.segments = append(c.segments, newSegment(entries, scores))
	}
	c.totals, c.countedAt = sync.OnceValue(c.count), s.changes
	if before.scores == scores && c.size > exactTotals && s.changes-before.countedAt < uint64(c.size/100) {
		c.totals, c.countedAt = before.totals, before.countedAt
	}
	s.latest, s.added = c, nil
	return c
}
