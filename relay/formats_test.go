package relay_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/store"
)

// The archive holds a data directory and its backup as this format's first release wrote them, with one
// key banned; the events that they hold; and events that they must refuse. It is never regenerated.
func TestDataInFormat2OpensWhole(t *testing.T) {
	archive, err := zip.OpenReader("testdata/format-2.zip")
	require.NoError(t, err)
	defer archive.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return content
	}
	require.NoError(t, relay.Restore(t.Context(), bytes.NewReader(read("backup")), filepath.Join(dir, "restored")))

	for _, data := range []string{"data", "restored"} {
		follower := newMirror(t, "one")
		server, c := start(t, carolIsAdmin, func(o *relay.Options) { o.Dir, o.Follower = filepath.Join(dir, data), follower })
		require.Len(t, follower.digests, 2)
		require.Zero(t, follower.digested.Load())
		require.Len(t, c.Query(tagged("t", "text")), 1)
		require.Equal(t, strings.Count(string(read("stored.jsonl")), "\n")-1, count(t, c, everything))
		for banned := range server.Relay.Store().Rules(store.BannedKeys) {
			manage(t, server, "unbanpubkey", banned)
		}
		require.Zero(t, importText(t, server, string(read("barred.jsonl"))).Stored)
		require.Equal(t, string(read("stored.jsonl")), export(t, server))
	}
}
