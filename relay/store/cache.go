package store

import (
	"slices"
	"sync"
)

const (
	maxWindowRecords = 500
	maxWindowBytes   = 1 << 20

	// What a window and each of its records cost beyond the records' bytes.
	windowOverhead = 128
	recordOverhead = 24
)

// window is the newest part of a list. It never changes once cached.
type window struct {
	records []Record
	since   uint64 // the version from which this is the list's head
	depth   int    // how many records to keep
	whole   bool   // the list has no others
	capped  bool   // it stops short because its records are large
}

func (w *window) covers(wanted int) bool { return w.whole || w.capped || len(w.records) >= wanted }

func (w *window) size() int {
	size := windowOverhead
	for _, record := range w.records {
		size += cap(record) + recordOverhead
	}
	return size
}

// after returns the window as a change leaves it.
func (w *window) after(c change, version uint64) *window {
	at, found := slices.BinarySearchFunc(w.records, c.record.position(), func(r Record, p *position) int {
		return r.position().compare(p)
	})
	if at == len(w.records) && !w.whole {
		return w
	}
	next := *w
	next.since = version
	switch {
	case c.removed && found:
		next.records = slices.Concat(w.records[:at], w.records[at+1:])
	case !c.removed:
		next.records = slices.Concat(w.records[:at], []Record{c.record}, w.records[at:])
		if len(next.records) > w.depth {
			next.records, next.whole = slices.Delete(next.records, w.depth, len(next.records)), false
		}
	}
	return &next
}

// cache holds the heads of the lists of profiles and listings that readers ask for. The
// writer updates it before publishing a version, so a window is true of every version from its own on.
type cache struct {
	mu      sync.RWMutex
	windows map[list]*window
	version uint64
	size    int
	budget  int
}

func newCache(budget int, version uint64) *cache {
	return &cache{windows: map[list]*window{}, budget: budget, version: version}
}

// get returns the list's window as of a version, if it has it, and whether one read at that version could be kept.
func (c *cache) get(l list, version uint64) (_ *window, fillable bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	fillable = c.budget > 0 && version == c.version
	if w := c.windows[l]; w != nil && w.since <= version {
		return w, fillable
	}
	return nil, fillable
}

func (c *cache) fill(l list, w *window) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.since == c.version { // else a commit may have changed the list meanwhile
		c.put(l, w)
	}
}

func (c *cache) apply(version uint64, changes []change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
	for _, change := range changes {
		if !hasAddress(change.record.Kind()) {
			continue
		}
		for l := range change.record.lists() {
			if w := c.windows[l]; w != nil {
				c.put(l, w.after(change, version))
			}
		}
	}
}

// put evicts at random, which spares readers the writes that tracking their use would take.
func (c *cache) put(l list, w *window) {
	if old := c.windows[l]; old != nil {
		c.size -= old.size()
	}
	c.windows[l] = w
	if c.size += w.size(); c.size <= c.budget {
		return
	}
	for victim, evicted := range c.windows {
		delete(c.windows, victim)
		if c.size -= evicted.size(); c.size <= c.budget {
			return
		}
	}
}
