package reputation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAnchorsReviewCountsUntilRemoved(t *testing.T) {
	var m Market
	now, anchors := time.Unix(1_800_000_000, 0), []Key{{1}}
	review := Review{Buyer: Key{1}, Provider: Key{2}, Rating: 1, Amount: 1000, Time: now.Unix()}
	m.Add(review)
	before := m.Rank(anchors, now)
	m.Remove(review)
	require.Equal(t, 21, m.Rank(anchors, now).Score(Key{2}).Rank())
	require.Greater(t, before.Score(Key{2}).Rank(), 60)
	require.Equal(t, 1, before.Explain(Key{2}, 5).Counted.Reviews)
}
