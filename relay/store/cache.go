package store

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/nbd-wtf/go-nostr"
)

const (
	maxWindow = 500
	// windowOverhead is what a window costs beyond its pointers.
	windowOverhead = 112
	soleSize       = 64
)

// window is the newest part of a list. It never changes once cached.
type window struct {
	pointers []pointer
	since    uint64 // the version from which this is the list's head
	depth    int32  // how many pointers to keep
	whole    bool   // the list has no others
}

func (w window) size() int { return windowOverhead + cap(w.pointers)*len(pointer{}) }

// after returns the window as a change leaves it.
func (w window) after(c change, version uint64, j *journal) window {
	at, found := slices.BinarySearchFunc(w.pointers, c.record.position(), func(p pointer, target *position) int {
		return j.position(p).compare(target)
	})
	if at == len(w.pointers) && !w.whole {
		return w
	}
	next, rest := w, w.pointers[at:]
	if found {
		rest = rest[1:]
	}
	var arrived []pointer
	if c.what != removed {
		arrived = []pointer{c.at}
	}
	next.since, next.pointers = version, slices.Concat(w.pointers[:at], arrived, rest)
	if len(next.pointers) > int(w.depth) {
		next.pointers, next.whole = next.pointers[:w.depth], false
	}
	return next
}

// sole is a whole window of one entry, as each profile has. It takes half the memory, and is quicker to reach.
type sole struct {
	at    pointer
	since uint64
}

// cache holds the heads of the lists that readers ask for, so that most queries never touch the index.
// The writer updates it before publishing a version, so a window is true of every version from its own on.
type cache struct {
	mu      sync.RWMutex
	windows map[list]*window
	soles   map[list]sole // of other lists than windows
	version uint64
	size    int
	budget  int
}

func newCache(budget int, version uint64) *cache {
	return &cache{windows: map[list]*window{}, soles: map[list]sole{}, budget: budget, version: version}
}

// get returns the list's window as of a version, if it has it, and whether one read at that version could be kept.
func (c *cache) get(l list, version uint64, room *[1]pointer) (_ window, found, fillable bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	w, found := c.lookup(l, room)
	return w, found && w.since <= version, c.budget > 0 && version == c.version
}

// lookup puts the pointer of a sole window in room.
func (c *cache) lookup(l list, room *[1]pointer) (_ window, found bool) {
	if s, found := c.soles[l]; found {
		room[0] = s.at
		return window{pointers: room[:], since: s.since, depth: 1, whole: true}, true
	}
	if w := c.windows[l]; w != nil {
		return *w, true
	}
	return window{}, false
}

func (c *cache) fill(l list, w window) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.since == c.version { // else a commit may have changed the list meanwhile
		c.put(l, w)
	}
}

func (c *cache) apply(version uint64, changes []change, j *journal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
	room := new([1]pointer)
	for _, change := range changes {
		r := change.record
		isProfile := change.what == added && nostr.IsReplaceableKind(r.Kind()) && c.budget > 0
		for l := range r.lists() {
			if isProfile && l == newList(r.author(), r.kind()) { // It is all there is in that list, which so needs no reading.
				c.put(l, window{pointers: []pointer{change.at}, since: version, whole: true})
			} else if w, found := c.lookup(l, room); found {
				c.put(l, w.after(change, version, j))
			}
		}
	}
}

// put evicts at random, which spares readers the writes that tracking their use would take.
func (c *cache) put(l list, w window) {
	if c.drop(l); w.whole && len(w.pointers) == 1 {
		c.soles[l], c.size = sole{w.pointers[0], w.since}, c.size+soleSize
	} else {
		c.windows[l], c.size = new(w), c.size+w.size()
	}
	for c.size > c.budget {
		if rand.IntN(len(c.windows)+len(c.soles)) < len(c.soles) {
			c.drop(anyKey(c.soles))
		} else {
			c.drop(anyKey(c.windows))
		}
	}
}

func (c *cache) drop(l list) {
	if _, found := c.soles[l]; found {
		c.size -= soleSize
		delete(c.soles, l)
	} else if w := c.windows[l]; w != nil {
		c.size -= w.size()
		delete(c.windows, l)
	}
}

func anyKey[V any](lists map[list]V) (key list) {
	for key = range lists {
		break
	}
	return key
}
