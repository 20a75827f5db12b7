package store

import (
	"math"

	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

// entry is an event's place in a list. Its record is nil until it is read.
type entry struct {
	position  position
	pointer   pointer
	mayExpire bool
	record    Record
}

const warmAhead = 8

// cursor walks one list, first in the cache and then on disk, or stands on a single event.
type cursor struct {
	entry
	valid bool
	exact bool // being in the list and in the time range is all that the filter asks

	list   list
	cached []pointer
	more   bool // the disk may hold entries past the cached ones
	until  nostr.Timestamp
	disk   *badger.Iterator
}

// seek makes next move to the first entry that is no newer than the filter allows.
func (c *cursor) seek(v *View, f *Filter) error {
	c.until = f.until
	if !f.isRecent() || v.copying {
		return nil
	}
	w, err := v.window(c.list, f.limit, f.since)
	if w != nil {
		c.cached, c.more = w.pointers, !w.whole
	}
	return err
}

func (c *cursor) next(v *View) error {
	switch {
	case len(c.cached) > 0:
		if !c.valid || len(c.cached)%warmAhead == 0 {
			v.store.journal.warm(c.cached[:(len(c.cached)-1)%warmAhead+1])
		}
		c.entry = entry{position: *v.store.journal.position(c.cached[0]), pointer: c.cached[0], mayExpire: true}
		c.cached, c.valid = c.cached[1:], true
		return nil
	case !c.more:
		c.valid = false
		return nil
	case c.disk != nil:
		c.disk.Next()
	default:
		from := newPosition(c.until, [32]byte{})
		first := key(listSpace, c.list[:], from[:])
		if c.valid {
			first = append(key(listSpace, c.list[:], c.position[:]), 0) // just past the last cached entry
		}
		c.disk = v.txn.NewIterator(badger.IteratorOptions{Prefix: first[:1+len(c.list)]})
		c.disk.Seek(first)
	}
	if c.valid = c.disk.Valid(); !c.valid {
		c.close()
		return nil
	}
	item := c.disk.Item()
	value, err := valueOf(item)
	if err != nil {
		return err
	}
	c.entry = entry{position: position(item.Key()[1+len(c.list):]), pointer: pointer(value), mayExpire: item.UserMeta() == mayExpire}
	return nil
}

func (c *cursor) close() {
	if c.disk != nil {
		c.disk.Close()
		c.disk, c.more = nil, false
	}
}

// window returns the head of a list, up to wanted entries, reading it into the cache if need be.
// It returns nil when the cache cannot help.
func (v *View) window(l list, wanted int, since nostr.Timestamp) (*window, error) {
	wanted = min(wanted, maxWindow)
	w, fillable := v.store.cache.get(l, v.version)
	// A reader who asks only for what is new should not pay for the whole head.
	if w != nil && (w.whole || len(w.pointers) >= wanted) || !fillable || since > 0 {
		return w, nil
	}
	// The spare entries let some be removed before the window has to be read again.
	w = &window{since: v.version, depth: int32(wanted + wanted/8 + 1)}
	c := cursor{list: l, more: true, until: math.MaxInt64}
	defer c.close()
	for len(w.pointers) < int(w.depth) && !w.whole {
		if err := c.next(v); err != nil {
			return nil, err
		}
		if w.whole = !c.valid; c.valid {
			w.pointers = append(w.pointers, c.pointer)
		}
	}
	v.store.cache.fill(l, w)
	return w, nil
}
