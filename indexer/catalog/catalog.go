package catalog

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/souk-market/souk/protocol"
)

// Catalog is the stock at one moment. It is safe for concurrent use.
type Catalog struct {
	scores *Scores
	rows   []row // best first under scores

	// The offers with a term are among postings[starts[b]:starts[b+1]], where b is
	// the term's bucket. Postings are indexes into rows, rising within a bucket.
	starts, postings []uint32

	totals func() Totals
}

// row holds all that ordering needs, so that a scan seldom follows the pointer.
type row struct {
	score     float64
	price     protocol.Msat
	lot       uint64
	published int64
	seller    uint32
	stale     bool
	entry     *entry
}

// Place is where an offer stands in an order: live before stale, then by
// falling score, then by rising price.
type Place struct {
	Stale bool
	Score float64
	Price protocol.Msat
	Lot   uint64
}

// Compare is negative if p comes before q.
func (p Place) Compare(q Place) int {
	switch {
	case p.Stale != q.Stale && q.Stale:
		return -1
	case p.Stale != q.Stale:
		return 1
	case p.Score != q.Score:
		return cmp.Compare(q.Score, p.Score)
	case p.Price != q.Price:
		return cmp.Compare(p.Price, q.Price)
	default:
		return cmp.Compare(p.Lot, q.Lot)
	}
}

func (r *row) place() Place { return Place{r.stale, r.score, r.price, r.lot} }

func (r *row) placeUnder(scores *Scores) Place {
	score, _ := scores.of(r.seller)
	return Place{scores.isStale(r.published), score, r.price, r.lot}
}

func newCatalog(entries map[address]*entry, scores *Scores) *Catalog {
	c := &Catalog{scores: scores, rows: make([]row, 0, len(entries))}
	for _, e := range entries {
		score, _ := scores.of(e.seller)
		c.rows = append(c.rows, row{score, e.Price, e.lot, e.Published, e.seller, scores.isStale(e.Published), e})
	}
	slices.SortFunc(c.rows, func(a, b row) int { return a.place().Compare(b.place()) })
	c.index()
	c.totals = sync.OnceValue(c.count)
	return c
}

// index is a counting sort of all terms into buckets.
func (c *Catalog) index() {
	c.starts = make([]uint32, 1<<bits.Len(uint(len(c.rows)))+1)
	for i := range c.rows {
		for _, t := range c.rows[i].entry.terms {
			c.starts[c.bucket(t)]++
		}
	}
	var end uint32
	for b, size := range c.starts {
		end += size
		c.starts[b] = end
	}
	// Filling from the back moves each bucket's mark from its end to its start.
	c.postings = make([]uint32, end)
	for i := len(c.rows) - 1; i >= 0; i-- {
		for _, t := range c.rows[i].entry.terms {
			start := &c.starts[c.bucket(t)]
			*start--
			c.postings[*start] = uint32(i)
		}
	}
}

func (c *Catalog) bucket(t term) int { return int(t) & (len(c.starts) - 2) }

func (c *Catalog) candidates(t term) []uint32 {
	b := c.bucket(t)
	return c.postings[c.starts[b]:c.starts[b+1]]
}

// Scores returns the table in whose order the catalogue is indexed.
func (c *Catalog) Scores() *Scores { return c.scores }

// Len is the number of offers.
func (c *Catalog) Len() int { return len(c.rows) }
