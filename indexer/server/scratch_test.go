package server

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpilledBytesReadBackAndLeaveNoFile(t *testing.T) {
	dir := t.TempDir()
	joined, free := scratch{dir, 0, slog.Default()}.spill([]byte("one "), []byte("two"))
	defer free()
	require.Equal(t, "one two", string(joined))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, files)
}

func TestBytesStayInMemoryWhenTheDiskCannotTakeThem(t *testing.T) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	for _, s := range []scratch{{dir, math.MaxUint64 / 2, quiet}, {filepath.Join(dir, "gone"), 0, quiet}} {
		joined, _ := s.spill([]byte("one"))
		require.Nil(t, joined)
	}
}
