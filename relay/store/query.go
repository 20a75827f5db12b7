package store

import (
	"container/heap"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/nbd-wtf/go-nostr"
)

// Bounds on the work of one filter: the lists it merges, and the events it reads in vain.
const (
	maxCursors = 20_000
	maxSkipped = 1_000_000
)

// Ref identifies an event and its place in time.
type Ref struct {
	ID        [32]byte
	CreatedAt nostr.Timestamp
}

// Query lends yield each record that matches, newest first, until it returns false.
func (v *View) Query(ctx context.Context, f *Filter, access Access, yield func(Record) bool) error {
	return v.merge(ctx, f, access, true, func(e *entry) bool { return yield(e.record) })
}

// Refs is Query for callers that need no event's body, and reads as few as it can.
func (v *View) Refs(ctx context.Context, f *Filter, access Access, yield func(Ref) bool) error {
	return v.merge(ctx, f, access, false, func(e *entry) bool {
		return yield(Ref{e.position.id(), e.position.createdAt()})
	})
}

// Count returns how many events match any of the filters, whatever their limits.
func (v *View) Count(ctx context.Context, filters []nostr.Filter, access Access) (count int64, err error) {
	var counted []*Filter
	for _, filter := range filters {
		f := Compile(filter)
		f.limit = math.MaxInt
		err := v.merge(ctx, f, access, len(counted) > 0, func(e *entry) bool {
			if !slices.ContainsFunc(counted, func(earlier *Filter) bool { return earlier.Matches(e.record) }) {
				count++
			}
			return true
		})
		if err != nil {
			return 0, err
		}
		counted = append(counted, f)
	}
	return count, nil
}

// merge walks the filter's lists side by side, so the limit applies after every condition.
func (v *View) merge(ctx context.Context, f *Filter, access Access, needRecords bool, yield func(*entry) bool) error {
	if v.err != nil || f.limit == 0 || f.until < max(f.since, 0) {
		return v.err
	}
	reused := cursorPool.Get().(*[]cursor)
	cursors, err := v.plan((*reused)[:0], f, access)
	defer func() {
		for i := range cursors {
			cursors[i].close()
		}
		clear(cursors)
		*reused = cursors
		cursorPool.Put(reused)
	}()
	if err != nil {
		return err
	}
	v.steps += len(cursors)
	queue := make(cursorQueue, 0, len(cursors))
	for i := range cursors {
		c := &cursors[i]
		if !c.valid {
			if err := c.next(v); err != nil {
				return err
			}
		}
		if c.valid {
			queue = append(queue, c)
		}
	}
	heap.Init(&queue)

	var previous position
	for found, steps := 0, 0; len(queue) > 0; steps++ {
		if steps%256 == 255 && ctx.Err() != nil {
			return ctx.Err()
		}
		if steps-found > maxSkipped {
			return Refusal("blocked: the filter passes over too many events; narrow it")
		}
		v.steps++
		c := queue[0]
		if c.position.createdAt() < f.since {
			return nil
		}
		if c.position != previous || steps == 0 { // an event can be in several of the lists
			previous = c.position
			matches, err := v.check(c, f, access, needRecords)
			if err != nil {
				return err
			}
			if matches {
				if found++; !yield(&c.entry) || found == f.limit {
					return nil
				}
			}
		}
		if err := c.next(v); err != nil {
			return err
		}
		if !c.valid {
			heap.Pop(&queue)
		} else if len(queue) > 1 {
			heap.Fix(&queue, 0)
		}
	}
	return nil
}

// check decides whether the cursor's event belongs in the result.
func (v *View) check(c *cursor, f *Filter, access Access, needRecord bool) (matches bool, err error) {
	if c.exact && !c.mayExpire && !needRecord {
		return true, nil
	}
	if c.record, err = v.read(c.pointer); err != nil {
		return false, err
	}
	return !c.record.expired(v.now) && access.Allows(c.record) && (c.exact || f.Matches(c.record)), nil
}

// plan picks, for each kind, the narrowest lists that hold every match.
func (v *View) plan(cursors []cursor, f *Filter, access Access) ([]cursor, error) {
	if f.ids != nil {
		return v.planIDs(cursors, f.ids)
	}
	for _, kind := range *v.store.kinds.Load() {
		if !f.allowsKind(kind) {
			continue
		}
		terms, exact := []Term{{}}, len(f.conditions) <= 1
		switch {
		case IsGiftWrap(int(kind)) && !access.everything:
			terms, exact = access.recipients, len(f.conditions) == 0
		case len(f.conditions) > 0:
			terms = f.conditions[0].terms
		}
		if len(cursors)+len(terms) > maxCursors {
			return nil, Refusal(fmt.Sprintf("blocked: the filter's values times its kinds exceed %d; name fewer", maxCursors))
		}
		for _, term := range terms {
			cursors = append(cursors, cursor{list: newList(term, kind), exact: exact, more: true})
			if err := cursors[len(cursors)-1].seek(v, f); err != nil {
				return nil, err
			}
		}
	}
	return cursors, nil
}

func (v *View) planIDs(cursors []cursor, ids [][32]byte) ([]cursor, error) {
	for _, id := range ids {
		value, err := v.get(key(idSpace, id[:]))
		if err != nil {
			return nil, err
		}
		if len(value) > 0 {
			e := entry{pointer: pointer(value)}
			copy(e.position[:], value[len(e.pointer):])
			copy(e.position[timeSize:], id[:])
			cursors = append(cursors, cursor{entry: e, valid: true})
		}
	}
	return cursors, nil
}

var cursorPool = sync.Pool{New: func() any { return new([]cursor) }}

type cursorQueue []*cursor

func (q cursorQueue) Len() int           { return len(q) }
func (q cursorQueue) Less(i, j int) bool { return q[i].position.compare(&q[j].position) < 0 }
func (q cursorQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *cursorQueue) Push(c any)        { *q = append(*q, c.(*cursor)) }

func (q *cursorQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// isRecent reports whether the filter wants the head of its lists, which is what the cache holds.
func (f *Filter) isRecent() bool { return f.until == math.MaxInt64 && f.limit != math.MaxInt }
