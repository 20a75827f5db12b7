// Package store keeps Nostr events in a journal indexed by Badger, and answers filters over them.
//
// One writer applies every change, in batches that share a sync, and decides
// replacement, deletion and bans inside the batch's transaction. Nothing is
// acknowledged, served or announced before it is on disk. Readers work on
// numbered snapshots and never wait for the writer.
//
// The store does not check ids or signatures: its callers do.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// format names the layout of keys, records and the journal. A change needs a migration.
const format = "2"

// Options configure a Store. The zero value sets no limits and keeps no cache.
type Options struct {
	// Follower, if set, digests every event that is stored.
	Follower Follower
	// Announce is called on the writer with each new event, once snapshots of that version hold it.
	Announce func(version uint64, record Record)
	// Log, if set, makes the store one replica among several.
	Log Log

	// GiftWrapLifetime is how long a gift wrap is kept after it arrives.
	GiftWrapLifetime time.Duration
	// MaxAddresses caps one author's addressable events of one kind. Unlimited is the author it spares.
	MaxAddresses int
	Unlimited    string
	// CacheBytes is the memory for the parts of the index that are in demand.
	CacheBytes int
	// MinFreeDisk is the free space below which new events are refused.
	MinFreeDisk uint64
	// FreeDisk, if set, measures that space in place of the file system.
	FreeDisk func(dir string) uint64

	Now    func() time.Time
	Logger *slog.Logger

	segmentBytes int
}

// Store is an open event database. Its methods are safe for concurrent use.
type Store struct {
	db        *database
	journal   journal
	opts      Options
	cache     *cache
	snapshots snapshots
	kinds     atomic.Pointer[[]uint16] // every kind ever stored, sorted
	rules     rules
	feed      feed

	jobs       chan job
	intake     sync.RWMutex // held to send on jobs, and exclusively to close it
	closed     bool
	writerDone chan struct{}

	failed     atomic.Bool
	reclaiming sync.Mutex
	stopUpkeep context.CancelFunc
	upkeepDone chan struct{}
}

// Open opens the store in dir, creating it if need be.
func Open(dir string, opts Options) (*Store, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.FreeDisk == nil {
		opts.FreeDisk = FreeDisk
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	opts.segmentBytes = cmp.Or(opts.segmentBytes, defaultSegmentBytes)
	db, err := openDatabase(dir, opts.Logger)
	if err != nil {
		return nil, err
	}
	if err := stampIfNew(db, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), db.Close())
	}
	version := db.MaxVersion()
	s := &Store{
		db:         db,
		opts:       opts,
		cache:      newCache(opts.CacheBytes, version),
		snapshots:  snapshots{latest: version, open: map[uint64]int{}},
		jobs:       make(chan job, maxQueuedJobs),
		writerDone: make(chan struct{}),
		upkeepDone: make(chan struct{}),
	}
	segments, err := s.load()
	if err == nil {
		if err = s.journal.open(dir, segments); err != nil {
			err = errors.Join(err, s.journal.close())
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), db.Close())
	}
	var ctx context.Context
	ctx, s.stopUpkeep = context.WithCancel(context.Background())
	go s.write(segments)
	go s.keepUp(ctx)
	return s, nil
}

// stampIfNew gives a new index its format. A journal beside it would be taken for the leavings of a crash, and deleted.
func stampIfNew(db *database, dir string) error {
	if db.MaxVersion() > 0 {
		return nil
	}
	if journal, _ := fs.Glob(os.DirFS(dir), "*"+segmentExtension); len(journal) > 0 { // the pattern is well formed
		return errors.New("its index is missing; restore from a backup")
	}
	txn := db.NewTransactionAt(0, true)
	defer txn.Discard()
	return errors.Join(txn.Set(formatKey, []byte(format)), txn.CommitAt(1, nil))
}

// isEmpty reports whether no event was ever stored.
func (s *Store) isEmpty() bool { return len(*s.kinds.Load()) == 0 }

// load reads what the store keeps in memory.
func (s *Store) load() (map[uint32]usage, error) {
	view := s.View()
	defer view.Close()
	stored, err := view.get(formatKey)
	if err != nil {
		return nil, err
	}
	if string(stored) != format {
		return nil, fmt.Errorf("it has format %q and this release reads format %s; use the release that wrote it, or a later one", stored, format)
	}
	kinds := []uint16{}
	err = view.each([]byte{kindSpace}, func(key, _ []byte) error {
		kinds = append(kinds, bigEndian.Uint16(key[1:]))
		return nil
	})
	s.kinds.Store(&kinds)
	if err = errors.Join(err, s.rules.load(view), s.guardReplica()); err != nil {
		return nil, err
	}
	return view.segments()
}

// Close finishes the writes already submitted, and waits for every View to be closed. Later ones fail with ErrClosed.
func (s *Store) Close() error {
	s.stopUpkeep()
	<-s.upkeepDone
	s.intake.Lock()
	wasClosed := s.closed
	if s.closed = true; !wasClosed {
		close(s.jobs)
	}
	s.intake.Unlock()
	if wasClosed {
		return nil
	}
	<-s.writerDone
	s.snapshots.close()
	return errors.Join(s.db.Close(), s.journal.close())
}

// Failed reports whether a storage error has stopped the store from writing.
func (s *Store) Failed() bool { return s.failed.Load() }

// DiskBytes is the size of the journal and the index's tables.
func (s *Store) DiskBytes() (total int64) {
	for _, level := range s.db.Levels() {
		total += level.Size
	}
	for _, segment := range *s.journal.segments.Load() {
		if info, err := segment.file.Stat(); err == nil { // else it has just been dropped
			total += info.Size()
		}
	}
	return total
}
