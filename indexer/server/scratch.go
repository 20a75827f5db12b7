package server

import (
	"errors"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"github.com/souk-market/souk/relay/store"
)

// scratch keeps the bulk of the catalogue in mapped files, whose memory the system can take back.
// They have no names, so none outlives the process.
type scratch struct {
	dir         string
	minFreeDisk uint64
	log         *slog.Logger
}

// spill leaves the last of the disk to the events, with room for what they may write meanwhile.
func (s scratch) spill(parts ...[]byte) (joined []byte, free func()) {
	if store.FreeDisk(s.dir) < 2*s.minFreeDisk {
		return nil, nil
	}
	joined, err := s.mapped(parts)
	if err != nil {
		s.log.Warn("part of the catalogue stays in memory", "error", err)
		return nil, nil
	}
	return joined, func() { _ = unix.Munmap(joined) } // It fails only for what was never mapped.
}

func (s scratch) mapped(parts [][]byte) ([]byte, error) {
	file, err := os.CreateTemp(s.dir, ".catalogue-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size := 0
	err = os.Remove(file.Name())
	for _, part := range parts {
		written, writeErr := file.Write(part)
		size, err = size+written, errors.Join(err, writeErr)
	}
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}
