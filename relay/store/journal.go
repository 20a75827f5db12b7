package store

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2/z"
)

// pointer is where a record lies in the journal: its segment, then its frame's offset and size.
type pointer [12]byte

func newPointer(segment uint32, offset, size int) (p pointer) {
	bigEndian.PutUint32(p[0:], segment)
	bigEndian.PutUint32(p[4:], uint32(offset))
	bigEndian.PutUint32(p[8:], uint32(size))
	return p
}

func (p pointer) segment() uint32 { return bigEndian.Uint32(p[0:]) }
func (p pointer) offset() int     { return int(bigEndian.Uint32(p[4:])) }
func (p pointer) size() int       { return int(bigEndian.Uint32(p[8:])) }

// A frame is a record after its length and its checksum.
const frameHeader = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendFrame(dst []byte, r Record) []byte {
	dst = bigEndian.AppendUint32(dst, uint32(len(r)))
	dst = bigEndian.AppendUint32(dst, crc32.Checksum(r, castagnoli))
	return append(dst, r...)
}

func openFrame(frame []byte, p pointer) (Record, error) {
	if record := frame[frameHeader:]; bigEndian.Uint32(frame[4:]) == crc32.Checksum(record, castagnoli) {
		return record, nil
	}
	return nil, fmt.Errorf("%s is damaged at byte %d; restore from a backup", segmentName(p.segment()), p.offset())
}

// journal holds the records, in files that only grow. Badger holds their index, and the
// length of each file that counts. Records are written once, where inside Badger's tables
// every compaction would copy them, and they are read without being mapped into memory.
type journal struct {
	dir   string
	files atomic.Pointer[map[uint32]*os.File] // replaced, never changed
}

func segmentName(id uint32) string { return fmt.Sprintf("%08d.events", id) }

// open keeps what the index knows of, and cuts away what a crash left after it.
func (j *journal) open(dir string, segments map[uint32]usage) error {
	files := map[uint32]*os.File{}
	j.dir = dir
	j.files.Store(&files)
	for id, u := range segments {
		file, err := os.OpenFile(filepath.Join(dir, segmentName(id)), os.O_RDWR, 0)
		if err != nil {
			return err
		}
		files[id] = file
		switch info, err := file.Stat(); {
		case err != nil:
			return err
		case info.Size() < int64(u.written):
			return fmt.Errorf("%s is cut short; restore from a backup", file.Name())
		case info.Size() > int64(u.written):
			if err := file.Truncate(int64(u.written)); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		var id uint32
		if n, _ := fmt.Sscanf(entry.Name(), "%d", &id); n == 1 && entry.Name() == segmentName(id) && files[id] == nil {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (j *journal) close() (err error) {
	for _, file := range *j.files.Load() {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (j *journal) file(id uint32) *os.File { return (*j.files.Load())[id] }

// read fills frame, which has the pointer's size.
func (j *journal) read(p pointer, frame []byte) (Record, error) {
	if _, err := j.file(p.segment()).ReadAt(frame, int64(p.offset())); err != nil {
		return nil, fmt.Errorf("read %s: %w", segmentName(p.segment()), err)
	}
	return openFrame(frame, p)
}

// each lends visit the records in the first bytes of a segment, live or not.
func (j *journal) each(id uint32, written int, visit func(pointer, Record) error) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(j.file(id), 0, int64(written)), 2*MaxEventBytes)
	for offset := 0; offset < written; {
		frame, err := reader.Peek(frameHeader)
		if err == nil {
			frame, err = reader.Peek(frameHeader + int(bigEndian.Uint32(frame)))
		}
		if err != nil {
			return fmt.Errorf("read %s at byte %d: %w", segmentName(id), offset, err)
		}
		p := newPointer(id, offset, len(frame))
		record, err := openFrame(frame, p)
		if err == nil {
			err = visit(p, record)
		}
		if err != nil {
			return err
		}
		skipped, _ := reader.Discard(len(frame)) // it is buffered
		offset += skipped
	}
	return nil
}

// write puts frames on disk. Only the writer calls it and drop.
func (j *journal) write(id uint32, offset int, frames []byte) error {
	file := j.file(id)
	if file == nil {
		var err error
		if file, err = os.OpenFile(filepath.Join(j.dir, segmentName(id)), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		files := maps.Clone(*j.files.Load())
		files[id] = file
		j.files.Store(&files)
		if err := z.SyncDir(j.dir); err != nil {
			return err
		}
	}
	if _, err := file.WriteAt(frames, int64(offset)); err != nil {
		return err
	}
	return file.Sync()
}

func (j *journal) drop(id uint32) error {
	files := maps.Clone(*j.files.Load())
	file := files[id]
	delete(files, id)
	j.files.Store(&files)
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// usage is what the index knows of a segment.
type usage struct{ written, dead int }

func segmentKey(id uint32) []byte { return key(segmentSpace, bigEndian.AppendUint32(nil, id)) }

func (u usage) encode() []byte {
	return bigEndian.AppendUint32(bigEndian.AppendUint32(nil, uint32(u.written)), uint32(u.dead))
}

func (v *View) segments() (map[uint32]usage, error) {
	segments := map[uint32]usage{}
	return segments, v.each([]byte{segmentSpace}, func(key, value []byte) error {
		segments[bigEndian.Uint32(key[1:])] = usage{int(bigEndian.Uint32(value)), int(bigEndian.Uint32(value[4:]))}
		return nil
	})
}

// newest is the segment being written, which is 0 in a new store.
func newest(segments map[uint32]usage) uint32 {
	return slices.Max(append(slices.Collect(maps.Keys(segments)), 0))
}
