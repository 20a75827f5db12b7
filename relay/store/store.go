// Package store keeps Nostr events in Badger and answers filters over them.
//
// One writer applies every change, in batches that share a sync, and decides
// replacement, deletion and bans inside the batch's transaction. Nothing is
// acknowledged, served or announced before it is on disk. Readers work on
// numbered snapshots and never wait for the writer.
//
// The store does not check ids or signatures: its callers do.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// format names the layout of keys.go and record.go. A change to either needs a migration.
const format = "1"

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("the store is open in another process")

// Options configure a Store. The zero value sets no limits and keeps no cache.
type Options struct {
	// Follower, if set, digests every event that is stored.
	Follower Follower
	// Announce is called on the writer with each new event, once snapshots of that version hold it.
	Announce func(version uint64, record Record)

	// GiftWrapLifetime is how long a gift wrap is kept after it arrives.
	GiftWrapLifetime time.Duration
	// MaxAddresses caps one author's addressable events of one kind. Unlimited is the author it spares.
	MaxAddresses int
	Unlimited    string
	// CacheBytes is the memory for the most wanted listings and profiles.
	CacheBytes int
	// MinFreeDisk is the free space below which new events are refused.
	MinFreeDisk uint64

	Now    func() time.Time
	Logger *slog.Logger
}

// Store is an open event database. Its methods are safe for concurrent use.
type Store struct {
	db        *badger.DB
	dir       string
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

	stopUpkeep context.CancelFunc
	upkeepDone chan struct{}
}

// Open opens the store in dir, creating it if need be.
func Open(dir string, opts Options) (*Store, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	db, err := openBadger(dir, opts.Logger)
	if err != nil {
		return nil, err
	}
	version := db.MaxVersion()
	s := &Store{
		db:         db,
		dir:        dir,
		opts:       opts,
		cache:      newCache(opts.CacheBytes, version),
		snapshots:  snapshots{latest: version, open: map[uint64]int{}},
		jobs:       make(chan job, maxQueuedJobs),
		writerDone: make(chan struct{}),
		upkeepDone: make(chan struct{}),
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), db.Close())
	}
	var ctx context.Context
	ctx, s.stopUpkeep = context.WithCancel(context.Background())
	go s.write()
	go s.keepUp(ctx)
	return s, nil
}

func openBadger(dir string, log *slog.Logger) (*badger.DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	// Values stay in the tree, which is Badger's default. Collecting its value
	// log can bring a deleted key back, and compaction needs no prompting.
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithDetectConflicts(false). // there is one writer
		WithMemTableSize(memTableBytes).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithValueLogFileSize(1 << 20).
		WithCompression(options.None). // blocks are read in place, from the page cache
		WithBlockCacheSize(0).
		WithMetricsEnabled(false).
		WithLogger(badgerLog{log}))
	// Badger flattens its errors to text.
	if err != nil && strings.Contains(err.Error(), "Another process is using") {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	return db, nil
}

// load reads what the store keeps in memory.
func (s *Store) load() error {
	view := s.View()
	defer view.Close()
	stored, err := view.get(formatKey)
	if err != nil {
		return err
	}
	if view.version > 0 && string(stored) != format {
		return fmt.Errorf("it has format %q and this release reads format %s; use the release that wrote it, or a later one", stored, format)
	}
	kinds := []uint16{}
	err = view.each([]byte{kindSpace}, func(key, _ []byte) error {
		kinds = append(kinds, bigEndian.Uint16(key[1:]))
		return nil
	})
	s.kinds.Store(&kinds)
	return errors.Join(err, s.rules.load(view))
}

// Close finishes the writes already submitted and closes the store. Close every View first.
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
	return s.db.Close()
}

// DiskBytes is the size of the store's tables.
func (s *Store) DiskBytes() (total int64) {
	for _, level := range s.db.Levels() {
		total += level.Size
	}
	return total
}

// badgerLog passes on Badger's warnings and errors.
type badgerLog struct{ log *slog.Logger }

func (b badgerLog) Errorf(format string, args ...any) {
	b.log.Error("storage", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (b badgerLog) Warningf(format string, args ...any) {
	b.log.Warn("storage", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (badgerLog) Infof(string, ...any)  {}
func (badgerLog) Debugf(string, ...any) {}
