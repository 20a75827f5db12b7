package sdk

import (
	"context"
	"maps"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Store keeps what a Client must remember across restarts. Its methods are
// called concurrently, and a write must be durable when it returns.
type Store interface {
	// PutOutbox adds an opaque entry, or replaces the one with that id.
	PutOutbox(ctx context.Context, id string, entry []byte) error
	DeleteOutbox(ctx context.Context, id string) error
	ListOutbox(ctx context.Context) (map[string][]byte, error)
	// MarkSeen remembers id at least until the given time, and reports whether it was new.
	MarkSeen(ctx context.Context, id string, until time.Time) (first bool, err error)
	// Pin keeps the first key given for a relay and returns it. An empty key only reads.
	Pin(ctx context.Context, relayURL, key string) (pinned string, err error)
}

// maxSeenInMemory is well above the ids that a client is sent again after a reconnect.
const maxSeenInMemory = 100_000

type memoryStore struct {
	seen *lru.Cache[string, struct{}]

	mu     sync.Mutex
	outbox map[string][]byte
	pins   map[string]string
}

func newMemoryStore() *memoryStore {
	seen, _ := lru.New[string, struct{}](maxSeenInMemory)
	return &memoryStore{seen: seen, outbox: map[string][]byte{}, pins: map[string]string{}}
}

func (s *memoryStore) PutOutbox(_ context.Context, id string, entry []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox[id] = entry
	return nil
}

func (s *memoryStore) DeleteOutbox(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.outbox, id)
	return nil
}

func (s *memoryStore) ListOutbox(context.Context) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.outbox), nil
}

func (s *memoryStore) MarkSeen(_ context.Context, id string, _ time.Time) (bool, error) {
	known, _ := s.seen.ContainsOrAdd(id, struct{}{})
	return !known, nil
}

func (s *memoryStore) Pin(_ context.Context, relayURL, key string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins[relayURL] == "" {
		s.pins[relayURL] = key
	}
	return s.pins[relayURL], nil
}
