package catalog

import "cmp"

// Stock is the changing set of offers. It is for one goroutine.
type Stock struct {
	roster   *Roster
	entries  map[address]*entry
	nameless map[address]struct{} // offers that go by their provider's name
	profiles map[Key]Profile
	changed  bool
	renamed  bool
	latest   *Catalog
}

type address struct {
	provider Key
	service  string
}

// Profile is the name that a key goes by.
type Profile struct {
	ID   [32]byte // of the event
	Name string
}

// NewStock returns an empty stock. Its catalogues need Scores from the same roster.
func NewStock(roster *Roster) *Stock {
	return &Stock{roster: roster, entries: map[address]*entry{}, nameless: map[address]struct{}{}, profiles: map[Key]Profile{}}
}

// Put adds an offer, in place of any other at its address.
func (s *Stock) Put(offer Offer) {
	at := address{offer.Provider, offer.Service}
	s.remove(at) // or the map's key would keep the old offer's text alive
	if offer.Name == "" {
		s.nameless[at], offer.Name = struct{}{}, s.nameFor(at)
	}
	s.entries[at] = newEntry(offer, s.roster.number(offer.Provider))
}

// Drop removes an offer, unless another has taken its place.
func (s *Stock) Drop(offer Offer) {
	at := address{offer.Provider, offer.Service}
	if held, ok := s.entries[at]; ok && held.ID == offer.ID {
		s.remove(at)
	}
}

func (s *Stock) remove(at address) {
	delete(s.entries, at)
	delete(s.nameless, at)
	s.changed = true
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

func (s *Stock) nameFor(at address) string { return cmp.Or(s.profiles[at.provider].Name, at.service) }

// Catalog indexes the stock as it is now, in the order of scores.
func (s *Stock) Catalog(scores *Scores) *Catalog {
	if s.renamed {
		s.rename()
	}
	if s.changed || s.latest == nil || s.latest.scores != scores {
		s.latest, s.changed = newCatalog(s.entries, scores), false
	}
	return s.latest
}

func (s *Stock) rename() {
	for at := range s.nameless {
		if held, name := s.entries[at], s.nameFor(at); held.Name != name {
			offer := held.Offer
			offer.Name = name
			s.entries[at], s.changed = newEntry(offer, held.seller), true
		}
	}
	s.renamed = false
}
