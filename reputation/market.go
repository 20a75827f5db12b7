package reputation

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"
)

// Key is a buyer's or a provider's public key.
type Key = [32]byte

// Review is one paid job and its buyer's verdict. The caller has checked the
// evidence, and adds one review per payment.
type Review struct {
	ID       [32]byte // names the review in explanations; has no bearing on scores
	Buyer    Key
	Provider Key
	Rating   float64 // 0 to 1
	Amount   int64   // millisatoshis
	Time     int64   // Unix seconds
}

func (r Review) valid() bool {
	return r.Buyer != r.Provider && r.Amount > 0 && r.Rating >= 0 && r.Rating <= 1 && r.Time >= 0
}

// Market is a changing set of reviews. The zero value is empty and ready, and
// its methods are safe to call concurrently.
type Market struct {
	mu      sync.Mutex
	buyers  []Key // by number; only ever appended to, so snapshots share it
	numbers map[Key]uint32
	edits   map[Key][]entry // by provider, since the last snapshot
	files   []*file         // in key order
	removed int             // since buyers were last renumbered
}

// entry is a review as its provider's file keeps it.
type entry struct {
	id      [32]byte
	rating  float64
	amount  int64
	time    int64
	buyer   uint32
	removal bool
}

// file holds one provider's reviews. It never changes: an edit makes a new
// file, so snapshots share the files of the providers that saw none.
type file struct {
	provider Key
	entries  []entry // in the order of compare
	digest
}

// snapshot is the market at one moment, prepared for ranking.
type snapshot struct {
	asOf   int64
	buyers []Key
	files  []*file // in key order
}

// Add puts a review in the market, unless it is already there. It ignores a
// self-review, an amount under 1, a rating outside 0 to 1 and a negative time.
func (m *Market) Add(r Review) { m.edit(r, false) }

// Remove takes out the review that equals r in every field, if there is one.
func (m *Market) Remove(r Review) { m.edit(r, true) }

// Rank scores every provider from the reviews dated up to asOf. It holds up
// Add and Remove only while it files the edits made since the last call.
func (m *Market) Rank(anchors []Key, asOf time.Time) *Ranking {
	return m.snapshot(asOf.Unix()).rank(anchors)
}

func (m *Market) edit(r Review, removal bool) {
	if !r.valid() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.edits == nil {
		m.edits = map[Key][]entry{}
	}
	if removal {
		m.removed++
	}
	m.edits[r.Provider] = append(m.edits[r.Provider], entry{r.ID, r.Rating, r.Amount, r.Time, m.number(r.Buyer), removal})
}

func (m *Market) number(buyer Key) uint32 {
	n, ok := m.numbers[buyer]
	if !ok {
		if m.numbers == nil {
			m.numbers = map[Key]uint32{}
		}
		n = uint32(len(m.buyers))
		m.numbers[buyer] = n
		m.buyers = append(m.buyers, buyer)
	}
	return n
}

func (m *Market) snapshot(asOf int64) *snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fileEdits()
	if m.removed > len(m.buyers)/2 {
		m.renumber()
	}
	for i, f := range m.files {
		if !f.holdsAt(asOf) {
			m.files[i] = &file{f.provider, f.entries, digestOf(f.entries, asOf)}
		}
	}
	return &snapshot{asOf, m.buyers, slices.Clone(m.files)}
}

// fileEdits leaves the files that it replaces without a digest.
func (m *Market) fileEdits() {
	var opened []*file
	for provider, edits := range m.edits {
		if i, ok := find(m.files, provider); ok {
			m.files[i] = &file{provider: provider, entries: m.apply(m.files[i].entries, edits)}
		} else {
			opened = append(opened, &file{provider: provider, entries: m.apply(nil, edits)})
		}
		delete(m.edits, provider)
	}
	m.edits = nil
	slices.SortFunc(opened, func(a, b *file) int { return compareKeys(&a.provider, &b.provider) })
	if len(opened) > 0 {
		merged, rest := make([]*file, 0, len(m.files)+len(opened)), m.files
		for _, f := range opened {
			i, _ := find(rest, f.provider)
			merged, rest = append(append(merged, rest[:i]...), f), rest[i:]
		}
		m.files = append(merged, rest...)
	}
	m.files = slices.DeleteFunc(m.files, func(f *file) bool { return len(f.entries) == 0 })
}

// apply returns a copy of entries with the edits made. The last edit of a
// review decides whether it is there.
func (m *Market) apply(entries, edits []entry) []entry {
	slices.SortStableFunc(edits, m.compare)
	result := make([]entry, 0, len(entries)+len(edits))
	for i, e := range edits {
		if i+1 < len(edits) && m.compare(e, edits[i+1]) == 0 {
			continue
		}
		at, found := slices.BinarySearchFunc(entries, e, m.compare)
		result, entries = append(result, entries[:at]...), entries[at:]
		if found {
			entries = entries[1:]
		}
		if !e.removal {
			result = append(result, e)
		}
	}
	return append(result, entries...)
}

// renumber forgets the buyers whose reviews are all gone.
func (m *Market) renumber() {
	old := m.buyers
	m.buyers, m.numbers, m.removed = nil, nil, 0
	for i, f := range m.files {
		entries := slices.Clone(f.entries)
		for j := range entries {
			entries[j].buyer = m.number(old[entries[j].buyer])
		}
		m.files[i] = &file{provider: f.provider, entries: entries}
	}
}

// compare orders reviews by buyer, then oldest first. Buyers' numbers depend
// on the order of arrival, so it goes by their keys.
func (m *Market) compare(a, b entry) int {
	if a.buyer != b.buyer {
		return compareKeys(&m.buyers[a.buyer], &m.buyers[b.buyer])
	}
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.amount, b.amount),
		cmp.Compare(a.rating, b.rating), compareKeys(&a.id, &b.id))
}

func compareKeys(a, b *Key) int { return bytes.Compare(a[:], b[:]) }

func find(files []*file, provider Key) (int, bool) {
	return slices.BinarySearchFunc(files, provider, func(f *file, k Key) int { return compareKeys(&f.provider, &k) })
}
