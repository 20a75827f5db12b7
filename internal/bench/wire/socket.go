package wire

import (
	"cmp"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	// patience is how long a relay may stay silent while it owes an answer.
	patience = 2 * time.Minute
	// An answer that is smaller than expected is noticed after this long.
	shortAnswerDelay = time.Second
	maxLowWater      = 64 << 10
)

// socket writes what is queued before each read.
//
// Some relays write each event of an answer by itself. Waking for every one
// would take a large share of the processor from them, so once an answer has
// begun, the socket has the kernel gather the rest.
type socket struct {
	*net.TCPConn
	out      []byte
	owed     int  // bytes of the answer that are still to come
	begun    bool // part of the answer has come
	lowWater int
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	if s.begun && s.owed > 1 {
		n, err := s.readAtLeast(p, min(s.owed, maxLowWater), shortAnswerDelay)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		s.owed = 0
	}
	return s.readAtLeast(p, 1, patience)
}

func (s *socket) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	if err := s.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := s.Write(s.out)
	s.out = s.out[:0]
	return err
}

// readAtLeast returns whatever has come. If nothing has, it sleeps until size bytes have.
func (s *socket) readAtLeast(p []byte, size int, timeout time.Duration) (int, error) {
	if err := cmp.Or(s.setLowWater(size), s.SetReadDeadline(time.Now().Add(timeout))); err != nil {
		return 0, err
	}
	n, err := s.TCPConn.Read(p)
	s.owed, s.begun = s.owed-n, true
	return n, err
}

func (s *socket) setLowWater(size int) error {
	if size == s.lowWater {
		return nil
	}
	s.lowWater = size
	raw, err := s.SyscallConn()
	if err != nil {
		return err
	}
	var failed error
	err = raw.Control(func(fd uintptr) {
		failed = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, size)
	})
	return cmp.Or(err, failed)
}
