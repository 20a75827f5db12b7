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
	room   [1]pointer // for cached, if the list has one entry
	more   bool       // the disk may hold entries past the cached ones
	until  nostr.Timestamp
	disk   *badger.Iterator
}

// seek makes next move to the first entry that is no newer than the filter allows.
func (c *cursor) seek(v *View, f *Filter) (err error) {
	c.until = f.until
	if !f.isRecent() || v.copying {
		return nil
	}
	w, found, fillable := v.store.cache.get(c.list, v.version, &c.room)
	// A reader who asks only for what is new should not pay for the whole head.
	if wanted := min(f.limit, maxWindow); fillable && f.since <= 0 && (!found || !w.whole && len(w.pointers) < wanted) {
		if w, err = v.readWindow(c.list, wanted); err != nil {
			return err
		}
	} else if !found {
		return nil
	}
	c.cached, c.more = w.pointers, !w.whole
	return nil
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

// readWindow reads the head of a list into the cache.
func (v *View) readWindow(l list, wanted int) (window, error) {
	// The spare entries let some be removed before the window has to be read again.
	w := window{since: v.version, depth: int32(wanted + wanted/8 + 1)}
	c := cursor{list: l, more: true, until: math.MaxInt64}
	defer c.close()
	for len(w.pointers) < int(w.depth) && !w.whole {
		if err := c.next(v); err != nil {
			return w, err
		}
		if w.whole = !c.valid; c.valid {
			w.pointers = append(w.pointers, c.pointer)
		}
	}
	v.store.cache.fill(l, w)
	return w, nil
}
