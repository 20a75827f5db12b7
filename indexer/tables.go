package indexer

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/souk-market/souk/indexer/catalog"
)

const (
	// A cache holds tables with this many slots in all, at twelve bytes a slot.
	cacheSlots = 3_000_000
	// Counting each table as larger than it is limits the number of small ones.
	tableOverhead = 500
)

// tableCache keeps the tables of scores that were used last.
type tableCache struct {
	mu     sync.Mutex
	tables *simplelru.LRU[uint64, *catalog.Scores]
	slots  int
}

func newTableCache() *tableCache {
	c := new(tableCache)
	c.tables, _ = simplelru.NewLRU(math.MaxInt, func(_ uint64, table *catalog.Scores) { // Only a size under 1 fails.
		c.slots -= table.Len() + tableOverhead
	})
	return c
}

func (c *tableCache) get(id uint64) (*catalog.Scores, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables.Get(id)
}

func (c *tableCache) put(table *catalog.Scores) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := c.tables.Get(table.ID); held {
		return
	}
	c.tables.Add(table.ID, table)
	for c.slots += table.Len() + tableOverhead; c.slots > cacheSlots && c.tables.Len() > 1; {
		c.tables.RemoveOldest()
	}
}
