package corpus

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/protocol"
)

func parsed(t *testing.T, set *Set) []*nostr.Event {
	events := make([]*nostr.Event, set.Count)
	for i := range events {
		events[i] = new(nostr.Event)
		require.NoError(t, events[i].UnmarshalJSON(set.Event(i)))
	}
	return events
}

func TestMarketAgreesWithANaiveRelay(t *testing.T) {
	set, err := Market("test", 2003).Fresh(t.Context(), time.Now())
	require.NoError(t, err)
	events := parsed(t, set)
	kinds := map[int]int{}
	for i, event := range events {
		kinds[event.Kind]++
		if event.Kind == protocol.KindReview {
			require.InDelta(t, 1000, len(set.Event(i)), 50)
		}
	}
	require.Equal(t, map[int]int{protocol.KindProfile: 201, protocol.KindListing: 602, protocol.KindReview: 1200}, kinds)

	for size, queries := range map[int][]Query{50: set.Listings(), 100: slices.Concat(set.Feedback(), []Query{set.Sample(2003)}), 20: set.Profiles()} {
		require.NotEmpty(t, queries)
		for _, query := range queries {
			var filter nostr.Filter
			require.NoError(t, filter.UnmarshalJSON(query.Filter))
			var want Tally
			for _, event := range slices.Backward(events) {
				if filter.Matches(event) && (filter.Limit == 0 || want.Count < filter.Limit) {
					want.Add([]byte(event.ID))
				}
			}
			require.Equal(t, want, query.Want, string(query.Filter))
			require.Equal(t, size, want.Count)
		}
	}
}

func TestEvidenceVerifies(t *testing.T) {
	set, err := Evidence(30).Fresh(t.Context(), time.Now())
	require.NoError(t, err)
	for _, event := range parsed(t, set) {
		_, err := protocol.VerifyReview(event, "mainnet")
		require.NoError(t, err)
	}
}

func TestCacheSignsOnceAMonth(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	signings := 0
	load := func(month time.Month, day int) error {
		set, err := Market("test", 20).Cached(t.Context(), time.Date(2030, month, day, 0, 0, 0, 0, time.UTC), func() { signings++ })
		if err != nil {
			return err
		}
		require.Len(t, parsed(t, set), 20)
		return set.Close()
	}
	require.NoError(t, load(time.May, 1))
	require.NoError(t, load(time.May, 31))
	require.Equal(t, 1, signings)
	require.NoError(t, load(time.June, 1))
	require.Equal(t, 2, signings)

	dir, err := bench.CacheDir()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Truncate(files[0], 5000))
	require.ErrorContains(t, load(time.June, 2), "delete it and run again")
}
