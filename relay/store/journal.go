package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"runtime"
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

const (
	// A frame is a record after its length and its checksum.
	frameHeader = 8

	// A segment takes no further batch once it has defaultSegmentBytes, so it never reaches mappedBytes.
	defaultSegmentBytes = 32 << 20
	maxPendingBytes     = 4 << 20
	mappedBytes         = defaultSegmentBytes + 2*maxPendingBytes
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendFrame(dst []byte, r Record) []byte {
	dst = bigEndian.AppendUint32(dst, uint32(len(r)))
	dst = bigEndian.AppendUint32(dst, crc32.Checksum(r, castagnoli))
	return append(dst, r...)
}

// journal holds the records, in files that only grow. Badger holds their index, and the length of each
// file that counts. So a record is written once, where in Badger's tables every compaction would copy it.
type journal struct {
	dir      string
	segments atomic.Pointer[map[uint32]segment] // replaced, never changed
}

// segment is written through its file and read through a map of it.
type segment struct {
	file   *os.File
	mapped []byte
}

const segmentExtension = ".events"

func segmentName(id uint32) string { return fmt.Sprintf("%08d%s", id, segmentExtension) }

// open keeps what the index knows of, and cuts away what a crash left after it.
func (j *journal) open(dir string, known map[uint32]usage) error {
	j.dir = dir
	j.segments.Store(&map[uint32]segment{})
	for id, u := range known {
		s, err := j.attach(id, 0)
		if err != nil {
			return err
		}
		switch info, err := s.file.Stat(); {
		case err != nil:
			return err
		case info.Size() < int64(u.written):
			return fmt.Errorf("%s is cut short; restore from a backup", s.file.Name())
		case info.Size() > int64(u.written):
			if err := s.file.Truncate(int64(u.written)); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		var id uint32
		_, _ = fmt.Sscanf(entry.Name(), "%d", &id) // the name is checked next
		if _, isKnown := known[id]; entry.Name() == segmentName(id) && !isKnown {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (j *journal) attach(id uint32, flags int) (s segment, err error) {
	if s.file, err = os.OpenFile(filepath.Join(j.dir, segmentName(id)), os.O_RDWR|flags, 0o600); err != nil {
		return s, err
	}
	if s.mapped, err = z.Mmap(s.file, false, mappedBytes); err != nil {
		return s, errors.Join(err, s.file.Close())
	}
	segments := maps.Clone(*j.segments.Load())
	segments[id] = s
	j.segments.Store(&segments)
	return s, nil
}

func (s segment) close() error { return errors.Join(z.Munmap(s.mapped), s.file.Close()) }

func (j *journal) close() (err error) {
	for _, s := range *j.segments.Load() {
		err = errors.Join(err, s.close())
	}
	return err
}

func (j *journal) frame(p pointer) []byte {
	return (*j.segments.Load())[p.segment()].mapped[p.offset():][:p.size():p.size()]
}

// position reads no more of a record than its start.
func (j *journal) position(p pointer) *position { return Record(j.frame(p)[frameHeader:]).position() }

// warm touches records about to be read, so that the waits for memory overlap.
func (j *journal) warm(pointers []pointer) {
	const cacheLine, enough = 64, 1536
	var sum byte
	for _, p := range pointers {
		frame := j.frame(p)
		for i := 0; i < min(len(frame), enough); i += cacheLine {
			sum += frame[i]
		}
	}
	runtime.KeepAlive(sum)
}

// read lends a record for as long as a snapshot that points to it is open.
func (j *journal) read(p pointer) (Record, error) { return openFrame(j.frame(p), p) }

// copy reads a record through its file, which is slower but maps none of its neighbours.
func (j *journal) copy(p pointer) (Record, error) {
	frame := make([]byte, p.size())
	if _, err := (*j.segments.Load())[p.segment()].file.ReadAt(frame, int64(p.offset())); err != nil {
		return nil, err
	}
	return openFrame(frame, p)
}

func openFrame(frame []byte, p pointer) (Record, error) {
	if record := frame[frameHeader:]; bigEndian.Uint32(frame[4:]) == crc32.Checksum(record, castagnoli) {
		return record, nil
	}
	return nil, damagedAt(p)
}

func damagedAt(p pointer) error {
	return fmt.Errorf("%s is damaged at byte %d; restore from a backup", segmentName(p.segment()), p.offset())
}

// frames lists the frames in the first bytes of a segment, live or not.
func (j *journal) frames(id uint32, written int) (frames []pointer, err error) {
	for offset := 0; offset < written; {
		p := newPointer(id, offset, frameHeader)
		if offset+frameHeader < written {
			p = newPointer(id, offset, frameHeader+int(bigEndian.Uint32(j.frame(p))))
		}
		if offset += p.size(); offset > written || p.size() < frameHeader+termsAt {
			return nil, damagedAt(p)
		}
		if _, err := j.read(p); err != nil {
			return nil, err
		}
		frames = append(frames, p)
	}
	return frames, nil
}

// write puts frames on disk. Only the writer calls it and drop.
func (j *journal) write(id uint32, offset int, frames []byte) (err error) {
	s, exists := (*j.segments.Load())[id]
	if !exists {
		if s, err = j.attach(id, os.O_CREATE|os.O_TRUNC); err != nil {
			return err
		}
		if err := z.SyncDir(j.dir); err != nil {
			return err
		}
	}
	if _, err := s.file.WriteAt(frames, int64(offset)); err != nil {
		return err
	}
	return s.file.Sync()
}

func (j *journal) drop(id uint32) error {
	segments := maps.Clone(*j.segments.Load())
	s := segments[id]
	delete(segments, id)
	j.segments.Store(&segments)
	return errors.Join(s.close(), os.Remove(s.file.Name()))
}
