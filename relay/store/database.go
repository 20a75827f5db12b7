package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"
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
	if err := removeEmptyLogs(dir); err != nil {
		return nil, err
	}
	// Values stay in the tree, which is Badger's default. Collecting its value
	// log can bring a deleted key back, and compaction needs no prompting.
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithBypassLockGuard(true).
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

func (d *database) Close() error { return errors.Join(d.DB.Close(), d.lock.Close()) }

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
