package pod_test

import (
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

func TestAReviewOutlivesACrashJustAfterItIsSaved(t *testing.T) {
	market, buyer, seller := trade(t, 1)
	var dead atomic.Bool
	buyer.Options.Ledger.Committing = func(records []ledger.Record) error {
		if dead.Load() {
			return errors.New("the power failed")
		}
		dead.Store(slices.ContainsFunc(records, func(r ledger.Record) bool { return r.Kind == "reviewed" }))
		return nil
	}
	buyer.Restart()
	_, err := buyer.Agent.Review(t.Context(), buyer.Buy(seller.Address("upper"), "x").ID, client.Rating{Rating: 1})
	require.Error(t, err)
	reviews := nostr.Filter{Kinds: []int{protocol.KindReview}}
	require.Empty(t, publicEvents(t, market, 0, reviews))

	buyer.Options.Ledger.Committing = nil
	buyer.Restart()
	podtest.Eventually(t, "the review", func() bool { return len(publicEvents(t, market, 0, reviews)) == 1 })
	market.Relays[0].AwaitMarket(2, 1)
}

func TestAReviewThatEveryRelayRefusesIsNotCalledPublished(t *testing.T) {
	_, buyer, seller := trade(t, 1)
	bought := buyer.Buy(seller.Address("upper"), "x")
	buyer.Options.Ledger.Now = func() time.Time { return time.Now().AddDate(0, 0, 1) }
	buyer.Restart()
	_, err := buyer.Agent.Review(t.Context(), bought.ID, client.Rating{Rating: 1})
	require.ErrorContains(t, err, "every relay refused")
	require.Len(t, callAPI[[]ledger.Review](t, buyer.Owner, http.MethodGet, "/v1/reviews/unpublished", nil), 1)
}
