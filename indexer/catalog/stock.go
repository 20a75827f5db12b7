package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// Stock is the changing set of offers. It is for one goroutine at a time.
type Stock struct {
	roster  *Roster
	spill   Spill
	entries map[uint64]*entry // by lot
	crate   *crate            // that is being filled
	dropped int               // entries, since the last repacking

	nameless map[Key]Set[uint64] // the lots of the offers that go by their provider's name
	unnamed  Set[Key]            // providers whose name may have changed

	latest  *Catalog
	added   []stocked // since latest
	changes uint64    // counts every offer that came or went
}

// NewStock returns an empty stock. Its catalogues need Scores from the same roster. spill may be nil.
func NewStock(roster *Roster, spill Spill) *Stock {
	return &Stock{
		roster: roster, spill: spill, crate: newCrate(0, 0), latest: new(Catalog),
		entries: map[uint64]*entry{}, nameless: map[Key]Set[uint64]{}, unnamed: Set[Key]{},
	}
}

// Put adds an offer, in place of any other at its address. One without a name goes by its service until Rename.
func (s *Stock) Put(offer Offer) {
	lot := offer.lot()
	s.forgetName(offer.Provider, lot)
	if offer.Name == "" {
		if s.nameless[offer.Provider] == nil {
			s.nameless[offer.Provider] = Set[uint64]{}
		}
		s.nameless[offer.Provider][lot], s.unnamed[offer.Provider], offer.Name = true, true, offer.Service
	}
	s.put(offer, lot)
}

func (s *Stock) put(offer Offer, lot uint64) {
	s.remove(lot)
	record := newRecord(offer)
	terms := termsIn(offer, record.words())
	e := s.crate.add(record, terms)
	if e == nil {
		s.crate.seal(s.spill)
		s.crate = newCrate(max(crateBytes, len(record)), max(crateBytes/12, len(terms)+1))
		e = s.crate.add(record, terms)
	}
	s.entries[lot] = e
	s.added = append(s.added, stocked{row{price: offer.Price, lot: lot, published: offer.Published, seller: s.roster.number(offer.Provider)}, e})
}

// Drop removes an offer, unless another has taken its place.
func (s *Stock) Drop(offer Offer) {
	lot := offer.lot()
	if held, ok := s.entries[lot]; ok && held.record().id() == offer.ID {
		s.remove(lot)
		s.forgetName(offer.Provider, lot)
	}
}

func (s *Stock) remove(lot uint64) {
	s.changes++
	if held, ok := s.entries[lot]; ok {
		held.dropped.Store(s.changes)
		held.crate.inStock--
		s.dropped++
		delete(s.entries, lot)
	}
}

func (s *Stock) forgetName(provider Key, lot uint64) {
	if delete(s.nameless[provider], lot); len(s.nameless[provider]) == 0 {
		delete(s.nameless, provider)
	}
}

// ProfileChanged notes that a key may go by another name.
func (s *Stock) ProfileChanged(provider Key) {
	if s.nameless[provider] != nil {
		s.unnamed[provider] = true
	}
}

// Rename gives offers that have no name of their own that of their provider, if it has one.
// It asks only about those that may have changed. After an error, the next call goes on.
func (s *Stock) Rename(nameOf func(Key) (string, error)) error {
	for provider := range s.unnamed {
		name, err := nameOf(provider)
		if err != nil {
			return err
		}
		for lot := range s.nameless[provider] {
			if offer := s.entries[lot].record().copyOffer(); offer.Name != cmp.Or(name, offer.Service) {
				offer.Name = cmp.Or(name, offer.Service)
				s.put(offer, lot)
			}
		}
		delete(s.unnamed, provider)
	}
	return nil
}

// repack puts the last offers of sparse crates in again, so that those can be freed.
// It waits until enough have been dropped to pay for looking.
func (s *Stock) repack() {
	if s.dropped <= len(s.entries)/4 {
		return
	}
	for _, lot := range slices.Collect(maps.Keys(s.entries)) {
		if e := s.entries[lot]; e.crate.isSparse() {
			s.put(e.record().copyOffer(), lot)
		}
	}
	s.dropped = 0
}

// Catalog indexes the stock as it is now, in the order of scores.
//
// New scores mean indexing every offer again. Otherwise the new offers get a
// segment of their own, which takes in those before it that are not much
// larger. So segments stay few, and each offer is indexed only a few times.
func (s *Stock) Catalog(scores *Scores) *Catalog {
	s.repack()
	before := s.latest
	if before.scores == scores && before.changes == s.changes {
		return before
	}
	c := &Catalog{scores: scores, changes: s.changes, size: len(s.entries)}
	offers, kept := slices.DeleteFunc(s.added, func(o stocked) bool { return !c.has(o.entry) }), before.segments
	size := len(offers)
	for len(kept) > 0 && (before.scores != scores || len(kept[len(kept)-1].rows) <= 2*size) {
		size, kept = size+len(kept[len(kept)-1].rows), kept[:len(kept)-1]
	}
	offers = slices.AppendSeq(append(make([]stocked, 0, min(size, c.size)), offers...), c.offersIn(before.segments[len(kept):]))
	if c.segments = slices.Clone(kept); len(offers) > 0 {
		c.segments = append(c.segments, newSegment(offers, scores, s.spill))
	}
	c.totals, c.countedAt = sync.OnceValue(c.count), s.changes
	if before.scores == scores && c.size > exactTotals && s.changes-before.countedAt < uint64(c.size/100) {
		c.totals, c.countedAt = before.totals, before.countedAt
	}
	s.latest, s.added = c, nil
	return c
}
