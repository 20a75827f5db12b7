package relay

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"iter"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy/storage"

	"github.com/souk-market/souk/relay/internal/nip77"
	"github.com/souk-market/souk/relay/store"
)

const (
	maxSyncSessions = 8
	syncIdleTimeout = 2 * time.Minute
	// syncFrameBytes, doubled by hex, fits the 128 KiB that other relays and clients commonly read.
	syncFrameBytes = 60_000
	// All sessions together may hold this many times what one may.
	syncOvercommit = 2
)

// syncSession is one NIP-77 reconciliation, against the events that matched when it was opened.
type syncSession struct {
	*negentropy.Negentropy
	idle    *time.Timer
	release func()
}

// syncSessions are a connection's. The lock is for their timers.
type syncSessions struct {
	mu   sync.Mutex
	open map[string]*syncSession
}

func (s *syncSessions) get(id string) (session *syncSession, open int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id], len(s.open)
}

func (s *syncSessions) add(id string, session *syncSession, onIdle func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[string]*syncSession{}
	}
	s.open[id] = session
	session.idle = time.AfterFunc(syncIdleTimeout, func() {
		if s.closeWhere(func(_ string, open *syncSession) bool { return open == session }) {
			onIdle()
		}
	})
}

func (s *syncSessions) close(id string) {
	s.closeWhere(func(open string, _ *syncSession) bool { return open == id })
}

func (s *syncSessions) closeAll() { s.closeWhere(func(string, *syncSession) bool { return true }) }

func (s *syncSessions) closeWhere(chosen func(string, *syncSession) bool) (closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, session := range s.open {
		if chosen(id, session) {
			session.idle.Stop()
			session.release()
			delete(s.open, id)
			closed = true
		}
	}
	return closed
}

func (c *conn) openSync(m *message) error {
	r := c.relay
	c.syncs.close(m.id)
	if _, open := c.syncs.get(m.id); open == maxSyncSessions {
		return refuse("blocked: a connection may have at most %d syncs open", maxSyncSessions)
	}
	if err := c.checkFilters(m); err != nil {
		return err
	}
	var refs refSet
	var refusal error
	view := r.store.View()
	defer c.closeView(view)
	err := view.Refs(r.closing, store.Compile(m.filters[0]), *c.access.Load(), func(ref store.Ref) bool {
		refs = append(refs, ref)
		switch held := r.syncing.Add(1); {
		case len(refs) > r.limits.SyncEvents:
			refusal = refuse("blocked: a sync may cover at most %d events; narrow it with since and until", r.limits.SyncEvents)
		case held > syncOvercommit*int64(r.limits.SyncEvents):
			refusal = refuse("rate-limited: the relay is busy with other syncs; try again later")
		}
		return refusal == nil
	})
	release := func() { r.syncing.Add(-int64(len(refs))) }
	if err = cmp.Or(err, refusal); err != nil {
		release()
		return err
	}
	slices.Reverse(refs) // now only ties are out of order, which the sort is quick to mend
	slices.SortFunc(refs, func(a, b store.Ref) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), bytes.Compare(a.ID[:], b.ID[:]))
	})
	id := m.id
	c.syncs.add(id, &syncSession{Negentropy: negentropy.New(refs, syncFrameBytes), release: release}, func() {
		c.out.send(reply("NEG-ERR", id, "closed: the sync was idle for too long"))
	})
	return c.continueSync(m)
}

func (c *conn) continueSync(m *message) error {
	session, _ := c.syncs.get(m.id)
	if session == nil {
		return refuse("closed: no sync with this id is open")
	}
	session.idle.Reset(syncIdleTimeout)
	payload, err := hex.DecodeString(m.payload)
	if err != nil || !nip77.IsWellFormed(payload) {
		return refuse("invalid: the negentropy message is malformed")
	}
	answer, err := session.Reconcile(hex.EncodeToString(payload)) // it compares hex as text, so in lower case
	if err != nil {
		return refuse("invalid: %v", err)
	}
	out := newFrames()
	defer out.free()
	out.add(ws.OpText, reply("NEG-MSG", m.id, answer))
	c.out.flush(out)
	return nil
}

// refSet is negentropy's storage at 40 bytes an event, oldest first.
type refSet []store.Ref

func (s refSet) item(i int) negentropy.Item {
	return negentropy.Item{Timestamp: s[i].CreatedAt, ID: hex.EncodeToString(s[i].ID[:])}
}

func (s refSet) Size() int { return len(s) }

func (s refSet) Range(begin, end int) iter.Seq2[int, negentropy.Item] {
	return func(yield func(int, negentropy.Item) bool) {
		for i := begin; i < end; i++ {
			if !yield(i, s.item(i)) {
				return
			}
		}
	}
}

func (s refSet) FindLowerBound(begin, end int, bound negentropy.Bound) int {
	return begin + sort.Search(end-begin, func(i int) bool { return negentropy.ItemCompare(s.item(begin+i), bound.Item) >= 0 })
}

func (s refSet) GetBound(i int) negentropy.Bound {
	if i < len(s) {
		return negentropy.Bound{Item: s.item(i)}
	}
	return negentropy.InfiniteBound
}

func (s refSet) Fingerprint(begin, end int) string {
	var sum storage.Accumulator
	for i := begin; i < end; i++ {
		sum.AddBytes(s[i].ID[:])
	}
	return sum.GetFingerprint(end - begin)
}
