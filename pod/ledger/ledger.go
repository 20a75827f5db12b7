// Package ledger is a pod's memory, in SQLite: its jobs, and an append-only,
// hash-chained record of every payment event and decision.
//
// Writes take effect one at a time, so a check and the reservation that rests
// on it are atomic. When Update returns, the change is synced to disk.
package ledger

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

// FileName is the ledger's name in a pod's folder.
const FileName = "ledger.db"

const readers = 4

// ErrClosed is returned by a ledger that was closed.
var ErrClosed = errors.New("the ledger is closed")

//go:embed migrations/*.sql
var migrations embed.FS

// Options are for tests; the zero value is right for a pod.
type Options struct {
	Now func() time.Time
	// NoSync gives up surviving a power failure. Staged writes then wait only if KeepStaging is set.
	NoSync, KeepStaging bool
	// Committing may veto or delay a write, given the records that it appends.
	Committing func([]Record) error
	// Returning may delay the caller of a write that has ended, vetoed or not, and delays no other.
	Returning func([]Record)
}

// Ledger is an open ledger file. Several processes may open the same one.
type Ledger struct {
	options Options
	db      *sql.DB
	readers chan *session
	writes  chan *write
	closing chan struct{}
	writing sync.WaitGroup
	close   sync.Once
	recent  recent
	watchers
}

// Open opens or creates a ledger and brings its format up to date.
func Open(path string, options Options) (*Ledger, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	db, err := openDatabase(path, options.NoSync)
	if err != nil {
		return nil, fmt.Errorf("open the ledger %s: %w", path, err)
	}
	l := &Ledger{
		options: options, db: db, recent: newRecent(),
		readers: make(chan *session, readers), writes: make(chan *write), closing: make(chan struct{}),
	}
	for range readers {
		l.readers <- &session{db: db}
	}
	l.writing.Go(func() { l.serveWrites(&session{db: db}) })
	return l, nil
}

func openDatabase(path string, noSync bool) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	_, _ = sqlite.Fdatasync(true)      // as durable as fsync, which also writes the file's dates; macOS has none
	synchronous := "synchronous(FULL)" // NORMAL can lose commits when the power fails
	if noSync {
		synchronous = "synchronous(OFF)"
	}
	pragmas := url.Values{"_pragma": {
		"busy_timeout(30000)", "journal_mode(WAL)", "temp_store(MEMORY)", synchronous,
		"fullfsync(1)",                 // on macOS, a plain sync leaves the data in the drive's cache
		"wal_autocheckpoint(4000)",     // pages; a longer log has more that were rewritten, and need no copying
		"journal_size_limit(67108864)", // the log grows during a long read, and would keep that size
	}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, err
	}
	if err := migrate(db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// createPrivate makes an empty file for SQLite, which would otherwise let everyone read it.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func migrate(db *sql.DB) error {
	files, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(context.Background())
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("its format is version %d and this program knows only %d; upgrade souk-pod", stored, known)
	}
	_, err = provider.Up(context.Background())
	return err
}

// Now is the ledger's clock.
func (l *Ledger) Now() time.Time { return l.options.Now() }

// Close waits for the reads and writes under way.
func (l *Ledger) Close() (err error) {
	l.close.Do(func() {
		close(l.closing)
		l.writing.Wait()
		for range readers {
			(<-l.readers).close()
		}
		err = l.db.Close()
	})
	return err
}

// View runs read on a consistent snapshot, without delaying writes.
func (l *Ledger) View(ctx context.Context, read func(*Tx) error) error {
	return l.withReader(ctx, func(tx *Tx) error {
		if err := tx.Exec("BEGIN"); err != nil {
			return err
		}
		defer func() { _ = tx.Exec("ROLLBACK") }()
		return read(tx)
	})
}

// Read is View for one value.
func Read[T any](ctx context.Context, l *Ledger, read func(*Tx) (T, error)) (value T, err error) {
	err = l.View(ctx, func(tx *Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

func (l *Ledger) withReader(ctx context.Context, use func(*Tx) error) error {
	select {
	case reader := <-l.readers:
		defer func() { l.readers <- reader }()
		return use(&Tx{session: reader, now: l.Now()})
	case <-l.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Backup writes a consistent copy to a new file while the ledger stays in use.
func (l *Ledger) Backup(ctx context.Context, path string) error {
	if err := createPrivate(path); err != nil {
		return err
	}
	return l.withReader(ctx, func(tx *Tx) error { return tx.Exec("VACUUM INTO ?", path) })
}
