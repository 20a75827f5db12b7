package store

import (
	"context"
	"errors"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

// snapshots tracks the versions being read, which compaction must spare.
type snapshots struct {
	mu      sync.Mutex
	latest  uint64
	open    map[uint64]int
	closed  bool
	readers sync.WaitGroup
}

func (s *snapshots) acquire() (version uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, ErrClosed
	}
	s.open[s.latest]++
	s.readers.Add(1)
	return s.latest, nil
}

// close waits for the readers, who may be holding records that lie in mapped files.
func (s *snapshots) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.readers.Wait()
}

func (s *snapshots) release(version uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[version]--; s.open[version] == 0 {
		delete(s.open, version)
	}
	s.readers.Done()
}

func (s *snapshots) advance(version uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = version
}

// oldest is the lowest version that anyone is reading or could begin to.
func (s *snapshots) oldest() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := s.latest
	for open := range s.open {
		oldest = min(oldest, open)
	}
	return oldest
}

// View is the store as of one commit. It is for one goroutine, which must close it.
// The records it gives out are read-only, and must not be touched once it is closed.
type View struct {
	store   *Store
	txn     *badger.Txn
	version uint64
	now     nostr.Timestamp
	steps   int
	copying bool
	err     error // ErrClosed, if it was taken too late
}

// View takes a snapshot, which is cheap.
func (s *Store) View() *View { return s.view(false) }

// CopyingView is a View for readers that decode or pass on each record anyway. It leaves
// the cache and the process's resident size to the clients' queries.
func (s *Store) CopyingView() *View {
	view := s.View()
	view.copying = true
	return view
}

func (v *View) read(p pointer) (Record, error) {
	if v.copying {
		return v.store.journal.copy(p)
	}
	return v.store.journal.read(p)
}

func (s *Store) view(writable bool) *View {
	version, err := s.snapshots.acquire()
	if err != nil {
		return &View{store: s, err: err}
	}
	return &View{store: s, txn: s.db.NewTransactionAt(version, writable), version: version, now: s.now()}
}

func (s *Store) now() nostr.Timestamp { return nostr.Timestamp(s.opts.Now().Unix()) }

// Version numbers the snapshot: it holds the events announced with this version or a lower one.
func (v *View) Version() uint64 { return v.version }

// Steps is how many index entries the view's queries have looked at.
func (v *View) Steps() int { return v.steps }

// Close releases the snapshot.
func (v *View) Close() {
	if v.err == nil {
		v.txn.Discard()
		v.store.snapshots.release(v.version)
	}
}

// Get returns the event with this id, or nil if the reader may see none.
func (v *View) Get(id [32]byte, access Access) (Record, error) {
	p, _, err := v.locate(id)
	if p == nil {
		return nil, err
	}
	record, err := v.read(*p)
	if record == nil || record.expired(v.now) || !access.Allows(record) {
		return nil, err
	}
	return record, nil
}

// get returns nil for a missing key, and only then.
func (v *View) get(key []byte) ([]byte, error) {
	if v.err != nil {
		return nil, v.err
	}
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return valueOf(item)
}

// valueOf lends an item's value for as long as the item lasts. Badger has
// copied it into the item already, so a further copy would be waste.
func valueOf(item *badger.Item) (value []byte, err error) {
	err = item.Value(func(lent []byte) error {
		value = lent
		return nil
	})
	if value == nil && err == nil {
		value = []byte{}
	}
	return value, err
}

// errStop ends each early, without an error.
var errStop = errors.New("stop")

// each lends visit every key that has the prefix, with its value.
func (v *View) each(prefix []byte, visit func(key, value []byte) error) error {
	return v.eachFrom(prefix, prefix, visit)
}

func (v *View) eachFrom(prefix, first []byte, visit func(key, value []byte) error) error {
	if v.err != nil {
		return v.err
	}
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	for it.Seek(first); it.Valid(); it.Next() {
		value, err := valueOf(it.Item())
		if err == nil {
			err = visit(it.Item().Key(), value)
		}
		if errors.Is(err, errStop) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// locate returns where an event is stored, or else whether anyone has asked to delete it.
func (v *View) locate(id [32]byte) (_ *pointer, named bool, err error) {
	value, err := v.get(key(idSpace, id[:]))
	if len(value) == 0 {
		return nil, value != nil, err
	}
	return (*pointer)(value), false, nil
}

// Scan lends visit every stored record, gift wraps and expired ones included, in the order of their ids.
func (v *View) Scan(ctx context.Context, visit func(Record) error) error {
	return v.each([]byte{idSpace}, func(_, value []byte) error {
		if err := ctx.Err(); err != nil || len(value) == 0 {
			return err
		}
		record, err := v.read(pointer(value))
		if err != nil {
			return err
		}
		return visit(record)
	})
}
