package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("another process has it open")

// database is Badger, with a lock of our own that also covers the repair before it opens.
type database struct {
	*badger.DB
	lock *flock.Flock
}

func openDatabase(dir string, log *slog.Logger) (_ *database, err error) {
	lock := flock.New(filepath.Join(dir, "store.lock"))
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), lock.Close())
		}
	}()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrInUse)
	}
	if FreeDisk(dir) < flushRoom {
		return nil, fmt.Errorf("the disk is full; free at least %d MiB", flushRoom>>20)
	}
	if err := removeEmptyLogs(dir); err != nil {
		return nil, err
	}
	opts := badger.DefaultOptions(dir).WithBypassLockGuard(true).WithMetricsEnabled(false).WithLogger(badgerLog{log})
	opts.SyncWrites = true
	opts.DetectConflicts = false // there is one writer
	opts.MemTableSize, opts.NumMemtables, opts.NumCompactors = memTableBytes, 2, 2
	// Badger keeps several buffers of twice a table's size, and doubles any that a memtable outgrows.
	opts.BaseTableSize, opts.TableSizeMultiplier = memTableBytes/2, 1
	// Fewer and larger merges than by default, since keys arrive in random order and each merge rewrites a level.
	// The largest still fits in the disk space that the relay keeps free.
	opts.NumLevelZeroTables, opts.NumLevelZeroTablesStall, opts.BaseLevelSize = 10, 20, 96<<20
	// Its value log stays empty, as collecting that can bring a deleted key back.
	opts.ValueLogFileSize = 1 << 20
	opts.Compression, opts.BlockCacheSize = options.None, 0 // blocks are read in place
	db, err := badger.OpenManaged(opts)
	return &database{db, lock}, err
}

// removeEmptyLogs clears what a kill leaves while Badger creates or deletes a log. It would not open again.
func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); extension == ".mem" || extension == ".vlog" {
			if info, _ := entry.Info(); info != nil && info.Size() == 0 {
				err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return err
}

// Close leaves Badger as it is on a full disk, where writing out its memtable would end the process.
func (d *database) Close() error {
	if FreeDisk(d.Opts().Dir) < flushRoom {
		return errors.New("the disk is full, so the index was left open; nothing is lost")
	}
	return errors.Join(d.DB.Close(), d.lock.Close())
}

// flushRoom is the space that Badger needs to open or close.
const flushRoom = 3 * memTableBytes

// FreeDisk is the room left in a directory. Ask before Badger writes, which it does through
// memory maps, where a full disk is a fatal signal rather than an error.
func FreeDisk(dir string) uint64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return math.MaxUint64 // some file systems cannot say
	}
	return uint64(stat.Bavail) * uint64(stat.Bsize) //nolint:unconvert // the fields' types differ between systems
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
