package sdk

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// cache holds a bounded number of values, each until its own expiry.
type cache[K comparable, V any] struct {
	*lru.Cache[K, cached[V]]
	now func() time.Time
}

type cached[V any] struct {
	value   V
	expires time.Time
}

func newCache[K comparable, V any](size int, now func() time.Time) *cache[K, V] {
	entries, _ := lru.New[K, cached[V]](size)
	return &cache[K, V]{entries, now}
}

func (c *cache[K, V]) get(key K) (value V, ok bool) {
	if entry, ok := c.Get(key); ok && c.now().Before(entry.expires) {
		return entry.value, true
	}
	return value, false
}

func (c *cache[K, V]) put(key K, value V, lifetime time.Duration) {
	c.Add(key, cached[V]{value, c.now().Add(lifetime)})
}
