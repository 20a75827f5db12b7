package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/dgraph-io/badger/v4"
)

// MaxDumpChunk bounds the pieces that Dump gives out.
const MaxDumpChunk = 8 << 20

// Dump lends emit the whole snapshot, rules and deletions included, in pieces that Load takes.
// Each entry is a key, a byte of flags and a value, with a length before key and value.
func (v *View) Dump(ctx context.Context, emit func(chunk []byte) error) error {
	it := v.txn.NewIterator(badger.IteratorOptions{})
	defer it.Close()
	var chunk []byte
	for it.Rewind(); it.Valid(); it.Next() {
		item := it.Item()
		value, err := valueOf(item)
		if err != nil {
			return err
		}
		chunk = append(appendSized(chunk, item.Key()), item.UserMeta())
		if chunk = appendSized(chunk, value); len(chunk) > MaxDumpChunk/2 {
			if err := errors.Join(ctx.Err(), emit(chunk)); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
	}
	return emit(chunk)
}

func appendSized(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func cutSized(data []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:size], data[n:][size:], true
}

// Load makes a new store in dir from a dump. It keeps each piece that next returns, until io.EOF.
func Load(dir string, next func() ([]byte, error)) (err error) {
	db, err := openDatabase(dir, slog.Default())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	writes := db.NewWriteBatchAt(1)
	defer writes.Cancel()
	for {
		chunk, err := next()
		if errors.Is(err, io.EOF) {
			return writes.Flush()
		}
		if err != nil {
			return err
		}
		if free, err := freeDisk(dir); err == nil && free < 8*memTableBytes {
			return fmt.Errorf("the disk that holds %s is full", dir)
		}
		for len(chunk) > 0 {
			key, rest, ok := cutSized(chunk)
			if !ok || len(rest) == 0 {
				return errDamagedDump
			}
			entry := &badger.Entry{Key: key, UserMeta: rest[0]}
			if entry.Value, chunk, ok = cutSized(rest[1:]); !ok {
				return errDamagedDump
			}
			if err := writes.SetEntry(entry); err != nil {
				return err
			}
		}
	}
}

var errDamagedDump = errors.New("the backup is damaged: an entry is cut short")
