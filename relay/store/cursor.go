package store

import (
	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

// entry is an event's place in a list. Its record is nil until it is read, unless it is cached.
type entry struct {
	position  position
	pointer   pointer
	mayExpire bool
	record    Record
}

// cursor walks one list, first in the cache and then on disk, or stands on a single event.
type cursor struct {
	entry
	valid bool
	exact bool // being in the list and in the time range is all that the filter asks

	list   list
	cached []Record
	more   bool     // the disk may hold entries past the cached ones
	from   position // where to start reading them
	disk   *badger.Iterator
}

// start moves to the first entry that is no newer than the filter allows.
func (c *cursor) start(v *View, f *Filter) error {
	if c.valid {
		return nil
	}
	c.from = newPosition(f.until, [32]byte{})
	if hasAddress(int(c.list.kind())) && f.isRecent() {
		w, err := v.window(c.list, f.limit, f.since)
		if err != nil {
			return err
		}
		if w != nil {
			c.cached, c.more = w.records, !w.whole
		}
	}
	return c.next(v)
}

func (c *cursor) next(v *View) error {
	switch {
	case len(c.cached) > 0:
		c.record, c.cached = c.cached[0], c.cached[1:]
		c.position, c.valid = *c.record.position(), true
		return nil
	case !c.more:
		c.valid = false
		return nil
	case c.disk != nil:
		c.disk.Next()
	default:
		first := key(listSpace, c.list[:], c.from[:])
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

// window returns the head of a list, up to wanted records, reading it into the cache if need be.
// It returns nil when the cache cannot help.
func (v *View) window(l list, wanted int, since nostr.Timestamp) (_ *window, err error) {
	wanted = min(wanted, maxWindowRecords)
	w, fillable := v.store.cache.get(l, v.version)
	// A reader who asks only for what is new should not pay for the whole head.
	if w != nil && w.covers(wanted) || !fillable || since > 0 {
		return w, nil
	}
	// The spare records let some be replaced before the window has to be read again.
	w = &window{since: v.version, depth: wanted + wanted/8 + 1}
	c := cursor{list: l, more: true}
	defer c.close()
	for size := 0; len(w.records) < w.depth && !w.capped; {
		if err := c.next(v); err != nil {
			return nil, err
		}
		if w.whole = !c.valid; w.whole {
			break
		}
		record, err := v.copyOf(c.pointer)
		if err != nil {
			return nil, err
		}
		w.records = append(w.records, record)
		size += len(record)
		w.capped = size > maxWindowBytes
	}
	v.store.cache.fill(l, w)
	return w, nil
}
