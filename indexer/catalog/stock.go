package catalog

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Stock is the changing set of offers. It is for one goroutine at a time.
type Stock struct {
	roster   *Roster
	spill    Spill
	spots    map[uint64]spot     // by lot
	nameless map[uint64]struct{} // offers that go by their provider's name
	profiles map[Key]Profile
	renamed  bool

	shelves []*shelf
	draft   *segment // the offers that are on no shelf yet
	latest  *Catalog
	changes uint64 // counts every offer that came or went

	segmentBytes int
}

// spot is where the stock holds an offer.
type spot struct {
	*segment
	index int
}

func (s spot) row() *row    { return &s.rows[s.index] }
func (s spot) offer() Offer { return s.entry(s.row()).copyOffer(s.row()) }

// Profile is the name that a key goes by.
type Profile struct {
	ID   [32]byte // of the event
	Name string
}

// NewStock returns an empty stock. Its catalogues need Scores from the same roster. spill may be nil.
func NewStock(roster *Roster, spill Spill) *Stock {
	return &Stock{
		roster: roster, spill: spill, draft: new(segment), latest: new(Catalog), segmentBytes: segmentBytes,
		spots: map[uint64]spot{}, nameless: map[uint64]struct{}{}, profiles: map[Key]Profile{},
	}
}

// Put adds an offer, in place of any other at its address.
func (s *Stock) Put(offer Offer) {
	lot := offer.lot()
	s.remove(lot)
	if offer.Name == "" {
		s.nameless[lot], offer.Name = struct{}{}, s.nameFor(&offer)
	}
	s.add(row{price: offer.Price, lot: lot, published: offer.Published, seller: s.roster.number(offer.Provider)}, newEntry(offer))
}

func (s *Stock) add(r row, e entry) {
	s.spots[r.lot] = spot{s.draft, len(s.draft.rows)}
	if s.draft.add(r, e); len(s.draft.entries) >= s.segmentBytes || len(s.draft.rows) == mostRows {
		s.draft.isFull = true
		s.shelve()
	}
}

func (s *Stock) shelve() {
	next := s.draft.seal(s.spill)
	s.shelves, s.draft = append(s.shelves, newShelf(s.draft)), next
}

// Drop removes an offer, unless another has taken its place.
func (s *Stock) Drop(offer Offer) {
	if held, ok := s.spots[offer.lot()]; ok && held.offer().ID == offer.ID {
		s.remove(held.row().lot)
	}
}

func (s *Stock) remove(lot uint64) {
	s.changes++
	if held, ok := s.spots[lot]; ok {
		atomic.StoreUint64(&held.row().dropped, s.changes)
		held.inStock--
		delete(s.spots, lot)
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
		if offer := s.spots[lot].offer(); offer.Name != s.nameFor(&offer) {
			offer.Name = ""
			s.Put(offer)
		}
	}
	s.renamed = false
}

// Catalog returns the stock as it is now, in the order of scores.
func (s *Stock) Catalog(scores *Scores) *Catalog {
	if s.renamed {
		s.rename()
	}
	before := s.latest
	if before.scores == scores && before.changes == s.changes {
		return before
	}
	s.tidy()
	for i, shelf := range s.shelves {
		s.shelves[i] = shelf.orderedBy(scores)
	}
	c := &Catalog{scores: scores, shelves: slices.Clone(s.shelves), changes: s.changes, size: len(s.spots)}
	c.totals, c.countedAt = sync.OnceValue(c.count), s.changes
	if before.scores == scores && c.size > exactTotals && s.changes-before.countedAt < uint64(c.size/100) {
		c.totals, c.countedAt = before.totals, before.countedAt
	}
	s.latest = c
	return c
}

// tidy shelves the draft, which first takes in the segments that are half dropped or not
// much larger. So segments stay few, and each offer is indexed only a few times.
func (s *Stock) tidy() {
	for i := len(s.shelves) - 1; i >= 0; i-- {
		old := s.shelves[i].segment
		if 2*old.inStock > len(old.rows) && (old.isFull || old.inStock > 2*len(s.draft.rows)) {
			continue
		}
		s.shelves = slices.Delete(s.shelves, i, i+1)
		for _, r := range old.rows {
			if r.dropped == 0 {
				s.add(r, old.entry(&r))
			}
		}
		runtime.KeepAlive(old) // and so its entries
	}
	if len(s.draft.rows) > 0 {
		s.shelve()
	}
}
