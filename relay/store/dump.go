package store

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// MaxDumpChunk bounds the pieces that Dump gives out.
const MaxDumpChunk = 8 << 20

// Dump lends emit the whole snapshot in pieces that Load takes: first the records, each under
// an empty key, then every key that cannot be derived from them. A length precedes each key and value.
func (v *View) Dump(ctx context.Context, emit func(chunk []byte) error) error {
	var chunk []byte
	add := func(key, value []byte) (err error) {
		if chunk = appendSized(appendSized(chunk, key), value); len(chunk) > MaxDumpChunk/2 {
			err, chunk = errors.Join(ctx.Err(), emit(chunk)), chunk[:0]
		}
		return err
	}
	if err := v.Scan(ctx, func(r Record) error { return add(nil, r) }); err != nil {
		return err
	}
	for _, space := range dumpedSpaces {
		if err := v.each([]byte{space}, add); err != nil {
			return err
		}
	}
	return emit(chunk)
}

var dumpedSpaces = []byte{addressSpace, digestSpace, metaSpace, quarantineSpace, ruleSpace, deletedSpace}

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
	// As a replica it neither expires events nor lifts bans, so nothing moves before all has arrived.
	s, err := Open(dir, Options{Log: noLog{}, MinFreeDisk: 8 * memTableBytes})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for {
		chunk, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = s.run(context.Background(), func(b *batch) error { return b.load(chunk) })
		}
		if err != nil {
			return err
		}
	}
}

func (b *batch) load(chunk []byte) error {
	if b.freeDisk < b.store.opts.MinFreeDisk {
		return Refusal("the disk is full")
	}
	for len(chunk) > 0 {
		name, rest, _ := cutSized(chunk)
		value, rest, ok := cutSized(rest)
		switch chunk = rest; {
		case ok && len(name) == 0 && Record(value).isWhole():
			b.reserve(writeSize(value))
			b.insert(Prepared{Record: value})
		case ok && len(name) > 1 && slices.Contains(dumpedSpaces, name[0]):
			b.reserve(2*keyBytes + len(value))
			if name[0] == deletedSpace && len(name) > 32 {
				b.noteNamed([32]byte(name[1:]))
			}
			b.set(name, value)
		default:
			return errDamagedDump
		}
	}
	return nil
}

const errDamagedDump Refusal = "the backup is damaged: an entry is malformed"
