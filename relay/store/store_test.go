package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fiatjaf/eventstore"
	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"
)

// The relay's tests compare the store with a model. These reach what no client can.

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

var author = digest("author")

func unsigned(kind int, at nostr.Timestamp, tags ...nostr.Tag) *nostr.Event {
	return &nostr.Event{ID: digest(rand.Text()), PubKey: author, Kind: kind, CreatedAt: at, Tags: tags, Sig: author + author}
}

func open(t testing.TB, dir string) *Store { return openWith(t, dir, Options{CacheBytes: 1 << 20}) }

func openWith(t testing.TB, dir string, options Options) *Store {
	t.Helper()
	s, err := Open(dir, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func add(t testing.TB, s *Store, events ...*nostr.Event) {
	t.Helper()
	errs := make([]error, len(events))
	var stored sync.WaitGroup
	for i, event := range events {
		p, err := s.Prepare(event)
		require.NoError(t, err)
		stored.Add(1)
		s.Submit(p, func(err error) {
			errs[i] = err
			stored.Done()
		})
	}
	stored.Wait()
	require.NoError(t, errors.Join(errs...))
}

func found(t testing.TB, view *View, filter nostr.Filter) (ids []string) {
	t.Helper()
	require.NoError(t, view.Query(context.Background(), Compile(filter), Operator, func(r Record) bool {
		ids = append(ids, string(r.hexID()))
		return true
	}))
	return ids
}

func foundNow(t testing.TB, s *Store, filter nostr.Filter) []string {
	t.Helper()
	view := s.View()
	defer view.Close()
	return found(t, view, filter)
}

func TestWritesAreSynced(t *testing.T) {
	require.True(t, open(t, t.TempDir()).db.Opts().SyncWrites)
}

func TestASnapshotKeepsItsPastWhateverIsCached(t *testing.T) {
	s := open(t, t.TempDir())
	old, current := unsigned(0, 1), unsigned(0, 2)
	profile := nostr.Filter{Authors: []string{author}, Limit: 5}
	add(t, s, old)
	before := s.View()
	defer before.Close()
	add(t, s, current)
	for range 2 { // first with the cache cold, then filled by the newer reader
		require.Equal(t, []string{old.ID}, found(t, before, profile))
		require.Equal(t, []string{current.ID}, foundNow(t, s, profile))
	}
}

func TestAListContinuesOnDiskPastWhatIsCached(t *testing.T) {
	s := open(t, t.TempDir())
	var events []*nostr.Event
	var want []string
	for i := range 700 {
		event := unsigned(31990, nostr.Timestamp(1000-i), nostr.Tag{"d", fmt.Sprint(i)}, nostr.Tag{"t", "x"})
		events, want = append(events, event), append(want, event.ID)
	}
	add(t, s, events...)
	for _, limit := range []int{3, 650, 3, 1000} {
		require.Equal(t, want[:min(limit, 700)], foundNow(t, s, nostr.Filter{Tags: nostr.TagMap{"t": {"x"}}, Limit: limit}))
	}
}

func TestTheLargestChangesFit(t *testing.T) {
	s := open(t, t.TempDir())
	largest := func(kind int, at nostr.Timestamp) *nostr.Event {
		event := unsigned(kind, at)
		for i := range MaxTags {
			event.Tags = append(event.Tags, nostr.Tag{"t", fmt.Sprint(at, i)})
		}
		event.Content = strings.Repeat("x", MaxEventBytes-20*MaxTags)
		return event
	}
	events := []*nostr.Event{largest(3, 1), largest(3, 2), largest(7000, 3), largest(7000, 4), largest(7000, 5), largest(7000, 6)}
	request := unsigned(5, 7)
	for _, event := range events {
		request.Tags = append(request.Tags, nostr.Tag{"e", event.ID})
	}
	add(t, s, append(events, request)...)
	require.Equal(t, []string{request.ID}, foundNow(t, s, nostr.Filter{}))
}

func TestABanThatACrashInterruptedIsFinished(t *testing.T) {
	dir, ctx := t.TempDir(), context.Background()
	s := open(t, dir)
	add(t, s, unsigned(7000, 1))
	for _, step := range []struct {
		note    *string
		visible int
	}{{new("spam"), 0}, {nil, 1}} {
		require.NoError(t, s.saveRule(ctx, BannedKeys, author, step.note))
		require.NoError(t, s.Close())
		s = open(t, dir)
		require.Eventually(t, func() bool { return len(foundNow(t, s, nostr.Filter{})) == step.visible }, time.Minute, time.Millisecond)
	}
}

func TestAStoreIsOpenedOnceAndOnlyInAKnownFormat(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	_, err := Open(dir, Options{})
	require.ErrorIs(t, err, ErrInUse)

	add(t, s, unsigned(0, 1))
	require.NoError(t, s.run(context.Background(), func(b *batch) error {
		b.set(formatKey, []byte("99"))
		return nil
	}))
	require.NoError(t, s.Close())
	_, err = Open(dir, Options{})
	require.ErrorContains(t, err, `it has format "99"`)
}

func TestAClosedStoreRefusesReadersAndWriters(t *testing.T) {
	s, ctx := open(t, t.TempDir()), context.Background()
	add(t, s, unsigned(0, 1))
	cached := nostr.Filter{Limit: 1}
	require.Len(t, foundNow(t, s, cached), 1)
	require.NoError(t, s.Close())
	view := s.View()
	defer view.Close()
	require.ErrorIs(t, view.Query(ctx, Compile(cached), Operator, nil), ErrClosed)
	require.ErrorIs(t, s.EventStore().SaveEvent(ctx, unsigned(0, 2)), ErrClosed)
}

func TestEventStoreToolsWork(t *testing.T) {
	ctx := context.Background()
	backend := open(t, t.TempDir()).EventStore()
	wrapper := eventstore.RelayWrapper{Store: backend}
	current, note := unsigned(0, 2), unsigned(1, 3)
	for _, event := range []*nostr.Event{unsigned(0, 1), current, unsigned(0, 0), note} {
		require.NoError(t, wrapper.Publish(ctx, *event))
	}
	require.ErrorIs(t, backend.SaveEvent(ctx, note), eventstore.ErrDupEvent)
	require.NoError(t, backend.DeleteEvent(ctx, note))

	events, err := wrapper.QuerySync(ctx, nostr.Filter{})
	require.NoError(t, err)
	require.Len(t, events, 1)
	require.Equal(t, current.ID, events[0].ID)
	count, err := backend.(eventstore.Counter).CountEvents(ctx, nostr.Filter{})
	require.NoError(t, err)
	require.EqualValues(t, 1, count)
}

func TestEmptyLogsLeftByAKillDoNotKeepTheStoreShut(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	add(t, s, unsigned(0, 1))
	require.NoError(t, s.Close())
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	require.Len(t, foundNow(t, open(t, dir), nostr.Filter{}), 1)
}
