package server

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
	"github.com/stretchr/testify/require"
)

func TestTheKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir, keys := filepath.Join(t.TempDir(), "new"), make([]string, 8)
	var programs sync.WaitGroup
	for i := range keys {
		programs.Go(func() { keys[i], _ = OwnKey(dir) })
	}
	programs.Wait()
	require.Len(t, keys[0], 64)
	require.Len(t, slices.Compact(keys), 1)

	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestAKeyFileAsPeopleSaveIt(t *testing.T) {
	dir, want := t.TempDir(), nostr.GeneratePrivateKey()
	nsec, err := nip19.EncodePrivateKey(want)
	require.NoError(t, err)
	read := func(content string) (string, error) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, KeyFile), []byte(content), 0o600))
		return OwnKey(dir)
	}
	for _, content := range []string{want, "\ufeff" + strings.ToUpper(want) + "\r\n\r\n", " " + nsec + "\n"} {
		key, err := read(content)
		require.NoError(t, err)
		require.Equal(t, want, key)
	}
	for _, content := range []string{"", want[:60], nsec[:60]} {
		_, err := read(content)
		require.ErrorContains(t, err, "restore it from a backup")
		require.NotContains(t, err.Error(), want[:20])
	}
}
