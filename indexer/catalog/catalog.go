package catalog

import (
	"cmp"
	"iter"
	"runtime"

	"github.com/souk-market/souk/protocol"
)

// Catalog is the stock at one moment. It is safe for concurrent use.
type Catalog struct {
	scores   *Scores
	segments []*segment // the largest first; shared with other catalogues
	changes  uint64     // as the stock had counted them
	size     int

	totals    func() Totals
	countedAt uint64 // the changes that totals cover
}

// Len is the number of offers.
func (c *Catalog) Len() int { return c.size }

// has reports whether an entry of a segment was still in stock at the catalogue's moment.
func (c *Catalog) has(e *entry) bool {
	dropped := e.dropped.Load()
	return dropped == 0 || dropped > c.changes
}

func (c *Catalog) offersIn(segments []*segment) iter.Seq[stocked] {
	return func(yield func(stocked) bool) {
		defer runtime.KeepAlive(segments) // and so their rows
		for _, s := range segments {
			for i, e := range s.entries {
				if c.has(e) && !yield(stocked{s.rows[i], e}) {
					return
				}
			}
		}
	}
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
