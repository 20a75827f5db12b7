package reputation

import (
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

// snapshot is the market at one moment, prepared for ranking.
type snapshot struct {
	asOf   int64
	buyers []Key
	files  []*file // in key order
	habits []habit // by buyer number
}

// habit is all of one buyer's shopping.
type habit struct {
	spent     float32
	providers int32
}

// Add puts a review in the market, unless it is already there. It ignores a
// self-review, an amount under 1, a rating outside 0 to 1 and a negative time.
func (m *Market) Add(r Review) { m.edit(r, 0) }

// Remove takes out the review that equals r in every field, if there is one.
func (m *Market) Remove(r Review) { m.edit(r, 1) }

// Rank scores every provider from the reviews dated up to asOf. It holds up
// Add and Remove only while it files the edits made since the last call.
func (m *Market) Rank(anchors []Key, asOf time.Time) *Ranking {
	s, numbers := m.snapshot(asOf.Unix(), anchors)
	s.habits = make([]habit, len(s.buyers))
	for _, f := range s.files {
		for i := range f.pairs {
			h := &s.habits[f.pairs[i].buyer]
			h.spent += float32(f.pairs[i].spent)
			h.providers++
		}
	}
	if len(anchors) == 0 {
		return s.rank(roots{anchors: s.busiest(seeds)})
	}
	return s.rank(roots{anchors: numbers, anchored: true})
}

func (m *Market) edit(r Review, removal uint32) {
	if !r.valid() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.edits == nil {
		m.edits = map[Key][]entry{}
	}
	m.removed += int(removal)
	queue := m.edits[r.Provider]
	m.edits[r.Provider] = append(queue, entry{r.ID, r.Rating, r.Amount, r.Time, m.number(r.Buyer), 2*uint32(len(queue)) + removal})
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

// snapshot also returns the numbers of the anchors that have one.
func (m *Market) snapshot(asOf int64, anchors []Key) (*snapshot, []uint32) {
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
	var numbers []uint32
	for _, key := range anchors {
		if n, ok := m.numbers[key]; ok {
			numbers = append(numbers, n)
		}
	}
	return &snapshot{asOf: asOf, buyers: m.buyers, files: slices.Clone(m.files)}, numbers
}
