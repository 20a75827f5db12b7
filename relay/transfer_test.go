package relay_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/control"
	"github.com/souk-market/souk/relay/relaytest"
)

func export(t *testing.T, server *relaytest.Server) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, server.Relay.Export(context.Background(), &out, filter{}))
	return out.String()
}

func importText(t *testing.T, server *relaytest.Server, text string) relay.ImportReport {
	t.Helper()
	report, err := server.Relay.Import(context.Background(), strings.NewReader(text))
	require.NoError(t, err)
	return report
}

func TestImportCountsWhatItRefusesAndWhy(t *testing.T) {
	server, c := start(t)
	deleted, forged := feedback(alice), feedback(alice)
	forged.Sig = deleted.Sig
	kept := events{listing(alice, past+1, "a"), deletion(alice, past, tag{"e", deleted.ID}), feedback(bob, tag{"-"})}
	report := importText(t, server, strings.Join([]string{
		kept[0].String(), listing(alice, past, "a").String(), kept[0].String(), "",
		kept[1].String(), deleted.String(), forged.String(), `{"id":`, forged.String(),
		ofSize(alice, 600_000).String(), event(alice, 1, past).String(), kept[2].String(),
	}, "\n"))
	require.Equal(t, relay.ImportReport{Stored: 3, Duplicates: 2, Refused: 6, Reasons: map[string]*relay.RefusedLines{
		"blocked: this event was deleted at its owner's request": {Count: 1, FirstLine: 6},
		"invalid: the signature is wrong":                        {Count: 2, FirstLine: 7},
		"invalid: malformed JSON: unexpected EOF":                {Count: 1, FirstLine: 8},
		"invalid: an event may take at most 262144 bytes":        {Count: 1, FirstLine: 10},
		"blocked: this relay does not take kind 1":               {Count: 1, FirstLine: 11},
	}}, report)
	require.ElementsMatch(t, ids(kept...), ids(c.Query(everything)...))
}

func TestAnExportImportsWholeHoweverItWasSaved(t *testing.T) {
	source, c := start(t)
	c.Publish(feedback(alice, tag{"t", "é😀"}), listing(bob, past, "a"), wrapFor(alice))
	clean := export(t, source)
	require.Equal(t, 3, strings.Count(clean, "\n"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean), utf16} {
		target := relaytest.Start(t)
		require.Equal(t, 3, importText(t, target, saved).Stored)
		require.Equal(t, clean, export(t, target))
	}
}

func TestImportStopsAtAFullDisk(t *testing.T) {
	server := relaytest.Start(t, func(o *relay.Options) { o.Config.Storage.MinFreeDisk = 1 << 62 })
	_, err := server.Relay.Import(context.Background(), strings.NewReader(feedback(alice).String()))
	require.ErrorContains(t, err, "line 1: error: the relay's disk is full")
}

func TestABackupRestoresEventsDeletionsBansAndKeys(t *testing.T) {
	ctx := context.Background()
	source, c := start(t, carolIsAdmin)
	deleted, banned := feedback(alice), feedback(bob)
	c.Publish(deleted, banned, deletion(alice, past, tag{"e", deleted.ID}), wrapFor(alice), listing(alice, past, "a"))
	manage(t, source, "banpubkey", bob.Public)
	require.NoError(t, os.WriteFile(filepath.Join(source.Options.Dir, "some.key"), []byte("secret"), 0o600))
	var backup bytes.Buffer
	require.NoError(t, source.Relay.Backup(ctx, &backup))
	whole := backup.Bytes()

	dir := t.TempDir()
	for _, at := range []int{0, 5, len(whole) / 2, len(whole) - 4, len(whole) - 1} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{whole[:at], flipped} {
			require.ErrorContains(t, relay.Restore(ctx, bytes.NewReader(damaged), dir), "damaged", "at byte %d", at)
			left, err := os.ReadDir(dir)
			require.NoError(t, err)
			require.Empty(t, left)
		}
	}
	// A key may be in place already, as when a container mounts it, but it must be the same.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "some.key"), []byte("another"), 0o600))
	require.ErrorContains(t, relay.Restore(ctx, bytes.NewReader(whole), dir), "some.key")
	require.NoDirExists(t, relay.StoreDir(dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "some.key"), []byte("secret"), 0o600))
	require.NoError(t, relay.Restore(ctx, bytes.NewReader(whole), dir))
	require.ErrorContains(t, relay.Restore(ctx, bytes.NewReader(whole), dir), "overwrites nothing")

	restored, c := start(t, carolIsAdmin, func(o *relay.Options) { o.Dir = dir })
	require.Equal(t, export(t, source), export(t, restored))
	requireRefused(t, c, deleted, "blocked:")
	manage(t, restored, "unbanpubkey", bob.Public)
	require.Len(t, c.Query(filter{IDs: ids(banned)}), 1)
	key, err := os.ReadFile(filepath.Join(dir, "some.key"))
	require.NoError(t, err)
	require.Equal(t, "secret", string(key))
}

func TestAnExportsFilterMeansTheSameToARunningRelay(t *testing.T) {
	server, c := start(t)
	c.Publish(feedback(alice, tag{"t", "x"}))
	stop, err := control.Serve(server.Options.Dir, server.Relay)
	require.NoError(t, err)
	defer stop()
	running, err := control.Dial(server.Options.Dir)
	require.NoError(t, err)
	for text, lines := range map[string]int{`{}`: 1, `{"#t":["x"],"since":1}`: 1, `{"limit":0}`: 0, `{"authors":[]}`: 0, `{"ids":[]}`: 0, `{"kinds":[]}`: 0, `{"#t":[]}`: 0} {
		filter, err := relay.ParseFilter(text)
		require.NoError(t, err)
		var exported strings.Builder
		require.NoError(t, running.Export(t.Context(), &exported, filter))
		require.Equal(t, lines, strings.Count(exported.String(), "\n"), text)
	}
	_, err = relay.ParseFilter(`{"search":"x"}`)
	require.ErrorContains(t, err, "search")
}
