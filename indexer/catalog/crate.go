package catalog

import "sync/atomic"

const crateBytes = 2 << 20

// crate holds the bulk of some entries. It fills in the heap, while they are being read, and is then spilled.
type crate struct {
	contents atomic.Pointer[contents]

	// Only the stock touches these.
	filled         contents
	added, inStock int
}

// contents keeps the terms apart, so that indexing brings no text into memory.
type contents struct {
	terms   []term // each entry's number of them, then the terms
	records []byte
}

func newCrate(bytes, terms int) *crate {
	c, empty := new(crate), contents{make([]term, terms), make([]byte, bytes)}
	c.contents.Store(&empty)
	c.filled = contents{empty.terms[:0], empty.records[:0]}
	return c
}

// add returns nil if there is no room.
func (c *crate) add(r record, terms []term) *entry {
	f := &c.filled
	if len(f.records)+len(r) > cap(f.records) || len(f.terms)+1+len(terms) > cap(f.terms) {
		return nil
	}
	e := &entry{crate: c, recordAt: uint32(len(f.records)), termsAt: uint32(len(f.terms))}
	f.records, f.terms = append(f.records, r...), append(append(f.terms, term(len(terms))), terms...)
	c.added, c.inStock = c.added+1, c.inStock+1
	return e
}

func (c *crate) seal(spill Spill) {
	if c.added == 0 {
		return
	}
	sealed := c.filled
	spillFor(c, spill, arrayAt(&sealed.terms), arrayAt(&sealed.records))
	c.contents.Store(&sealed)
	c.filled = contents{}
}

// isSparse reports whether the crate is sealed and mostly dropped.
func (c *crate) isSparse() bool { return c.filled.records == nil && 2*c.inStock < c.added }

// entry is an offer in a crate. What it lends lasts as long as the entry is reachable.
type entry struct {
	crate             *crate
	recordAt, termsAt uint32
	// dropped is the number of the change that took it out of stock, or zero.
	dropped atomic.Uint64
}

func (e *entry) record() record { return e.crate.contents.Load().records[e.recordAt:] }

func (e *entry) terms() []term {
	counted := e.crate.contents.Load().terms[e.termsAt:]
	return counted[1:][:counted[0]]
}
