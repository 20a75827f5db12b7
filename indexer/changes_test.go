package indexer_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
)

func TestTheNewestReviewOfAPaymentCounts(t *testing.T) {
	m := open(t)
	provider := m.seller("Seller")
	paid := sale(provider, m.anchor)
	oldest, middle, newest := rewritten(paid, 1, 0), rewritten(paid, 1, 1), rewritten(paid, 0, 2)

	m.Add(middle)
	m.requireRank(provider, require.Greater, 1)
	m.Add(newest, oldest)
	m.requireRank(provider, require.Less, 1)
	rejected := m.explain(provider).Rejected
	require.Len(t, rejected, 2)
	require.Contains(t, rejected[0].Why, "newer review")

	m.Add(deletion(m.anchor, "e", newest.ID))
	m.requireRank(provider, require.Greater, 1)
	require.Equal(t, middle.ID, m.explain(provider).Counted.Listed[0].Latest[0].ID)

	m.Add(deletion(m.anchor, "e", middle.ID), deletion(m.anchor, "e", oldest.ID))
	m.requireRank(provider, require.Equal, 0)
	require.Equal(t, protocol.UnreviewedRank, m.Assertions()[provider.Public], "the assertion is corrected")
}

func TestAListingIsReplacedAndDeleted(t *testing.T) {
	m := open(t)
	provider := m.seller("Shop")
	m.Add(provider.Sign(listing("Shop-two", 1, "other").Event(ago(time.Minute))))

	m.Add(provider.Sign(listing("Shop", 70, "code").Event(ago(30 * time.Second))))
	m.settle()
	require.Empty(t, m.names("tag=text"))
	require.EqualValues(t, 70, m.find("tag=code").Results[0].PriceSats)

	m.Add(provider.Sign(listing("Shop", 70).Event(ago(20 * time.Second))))
	m.settle()
	require.Equal(t, []string{"Shop-two"}, m.names(""), "a version that is no offer ends the offer")

	m.Add(provider.Sign(listing("Shop", 80, "code").Event(ago(10 * time.Second))))
	m.settle()
	require.Equal(t, []string{"Shop-two", "Shop"}, m.names(""))

	m.Add(deletion(provider, "a", "31990:"+provider.Public+":shop"))
	m.settle()
	require.Equal(t, []string{"Shop-two"}, m.names(""))
}

func TestExpiryReachesTheRanking(t *testing.T) {
	m := open(t)
	provider := m.seller("Lasting")
	expiring := func(author key, event *nostr.Event) *nostr.Event {
		event.Tags = append(event.Tags, nostr.Tag{"expiration", strconv.FormatInt(time.Now().Add(10*time.Minute).Unix(), 10)})
		return author.Sign(event)
	}
	m.Add(expiring(provider, listing("Brief", 1, "text").Event(time.Now())), expiring(m.anchor, sale(provider, m.anchor).Review(1, "")))
	m.requireRank(provider, require.Greater, 1)
	require.Equal(t, []string{"Brief", "Lasting"}, m.names(""))

	m.ahead.Store(int64(11 * time.Minute))
	m.AwaitMarket(1, 0)
	m.requireRank(provider, require.Equal, 0)
	require.Equal(t, []string{"Lasting"}, m.names(""))
}

// manage makes a NIP-86 call.
func (m *market) manage(admin key, method, subject string) {
	m.t.Helper()
	body, err := json.Marshal(map[string]any{"method": method, "params": []string{subject}})
	require.NoError(m.t, err)
	signature, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: m.HTTPURL, Body: body}, admin.Secret, m.now())
	require.NoError(m.t, err)
	request, err := http.NewRequest(http.MethodPost, m.HTTPURL, bytes.NewReader(body))
	require.NoError(m.t, err)
	request.Header = http.Header{"Authorization": {signature}, "Content-Type": {"application/nostr+json+rpc"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(m.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(m.t, err)
	require.Contains(m.t, string(answer), `"result":true`)
}

func TestBansReachTheRanking(t *testing.T) {
	admin := newKey()
	m := open(t, func(o *relay.Options) { o.Config.Admins = []string{admin.Public} })
	liked, disliked := m.seller("Liked"), m.seller("Disliked")
	complaint := sale(disliked, m.anchor).Review(0, "")
	m.Add(sale(liked, m.anchor).Review(1, ""), complaint)
	m.requireRank(disliked, require.Less, 1)

	m.manage(admin, "banevent", complaint.ID)
	m.requireRank(disliked, require.Equal, 0)

	m.manage(admin, "banpubkey", disliked.Public)
	m.requireRank(liked, require.Greater, 1)
	require.Equal(t, []string{"Liked"}, m.names(""))

	m.manage(admin, "banpubkey", m.anchor.Public)
	m.requireRank(liked, require.Equal, 0)
}

func TestARestartIsReadyWithTheSameRanking(t *testing.T) {
	m := open(t)
	good, bad := m.seller("Good"), m.seller("Bad")
	paid := sale(bad, m.anchor)
	m.Add(sale(good, m.anchor).Review(1, ""), rewritten(paid, 0, 1), rewritten(paid, 1, 0))
	m.requireRank(good, require.Greater, 1)
	m.requireRank(bad, require.Less, 1)

	m.Restart()
	require.Equal(t, []string{"Good", "Bad"}, m.names(""))
	require.Less(t, m.explain(bad).Rank, protocol.UnreviewedRank)

	m.Config.Network = "mainnet"
	m.Restart()
	require.Zero(t, m.explain(good).VerifiedReviews, "payments on another network are no evidence")
}
