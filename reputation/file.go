package reputation

import (
	"bytes"
	"cmp"
	"slices"
)

// entry is a review as its provider's file keeps it.
type entry struct {
	id     [32]byte
	rating float64
	amount int64
	time   int64
	buyer  uint32
	edit   uint32 // while it waits as an edit: twice its place in the queue, plus 1 to remove
}

// file holds one provider's reviews. It never changes: an edit makes a new
// file, so snapshots share the files of the providers that saw none.
type file struct {
	provider Key
	entries  []entry // in the order of compare
	digest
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
		delete(m.edits, provider) // a large import need not be in memory twice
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
	slices.SortFunc(edits, func(a, b entry) int { return cmp.Or(m.compare(a, b), cmp.Compare(a.edit, b.edit)) })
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
		if e.edit%2 == 0 {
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
