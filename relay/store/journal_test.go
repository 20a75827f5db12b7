package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
)

func segmentFiles(t *testing.T, dir string) (paths []string, bytes int) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.events"))
	require.NoError(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		bytes += int(info.Size())
	}
	return paths, bytes
}

func TestSpaceIsReclaimedUnderReadersAndAcrossRestarts(t *testing.T) {
	const services, rounds, size = 20, 30, 1000
	dir, ctx, random := t.TempDir(), context.Background(), rand.New(rand.NewPCG(1, 1))
	options := Options{CacheBytes: 1 << 20, segmentBytes: 10 * size}
	s := openWith(t, dir, options)
	newest := nostr.Filter{Tags: nostr.TagMap{"t": {"x"}}, Limit: 100}
	current := make([]string, services)
	publish := func(round int) {
		var events []*nostr.Event
		for service := range services {
			if round == 0 || random.IntN(3) > 0 {
				event := unsigned(31990, nostr.Timestamp(round), nostr.Tag{"d", fmt.Sprint(service)}, nostr.Tag{"t", "x"})
				event.Content, current[service] = strings.Repeat("x", size), event.ID
				events = append(events, event)
			}
		}
		add(t, s, events...)
	}
	for round := range rounds {
		earlier, then := s.View(), slices.DeleteFunc(slices.Clone(current), func(id string) bool { return id == "" })
		publish(round)
		require.ElementsMatch(t, current, foundNow(t, s, newest))
		require.NoError(t, s.reclaim(ctx))
		require.ElementsMatch(t, then, found(t, earlier, newest))
		earlier.Close()
		require.NoError(t, s.reclaim(ctx))
		require.ElementsMatch(t, current, foundNow(t, s, newest))
		require.ElementsMatch(t, current, foundNow(t, s, nostr.Filter{IDs: current}))
		if round%10 == 9 {
			require.NoError(t, s.Close())
			s = openWith(t, dir, options)
		}
	}
	_, bytes := segmentFiles(t, dir)
	require.Less(t, bytes, 3*services*(size+500), "twice what is live, and the segment being written")
}

func TestWhatACrashLeftInTheJournalIsCutAway(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	first, second := unsigned(7000, 1), unsigned(7000, 2)
	add(t, s, first)
	require.NoError(t, s.Close())
	paths, whole := segmentFiles(t, dir)
	require.NoError(t, os.Truncate(paths[0], int64(whole+100)))
	require.NoError(t, os.WriteFile(filepath.Join(dir, segmentName(1)), []byte("never committed"), 0o600))

	s = open(t, dir)
	_, left := segmentFiles(t, dir)
	require.Equal(t, whole, left)
	add(t, s, second)
	require.Equal(t, []string{second.ID, first.ID}, foundNow(t, s, nostr.Filter{}))
}

func TestDamageIsReportedAndNeverServed(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	event := unsigned(7000, 1)
	add(t, s, event)
	require.NoError(t, s.Close())
	paths, size := segmentFiles(t, dir)
	content, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	content[size-10] ^= 1
	require.NoError(t, os.WriteFile(paths[0], content, 0o600))

	s = open(t, dir)
	view := s.View()
	err = view.Query(context.Background(), Compile(nostr.Filter{}), Operator, func(Record) bool { return false })
	view.Close()
	require.ErrorContains(t, err, "00000000.events is damaged at byte 0")
	require.False(t, s.Failed())
	require.Error(t, s.EventStore().DeleteEvent(context.Background(), event))
	require.True(t, s.Failed(), "the writer does not build on what it cannot read")
	require.NoError(t, s.Close())

	require.NoError(t, os.Truncate(paths[0], 10))
	_, err = Open(dir, Options{})
	require.ErrorContains(t, err, "cut short")

	bare := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bare, segmentName(0)), content, 0o600))
	_, err = Open(bare, Options{})
	require.ErrorContains(t, err, "its index is missing")
}
