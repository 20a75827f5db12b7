package pod_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

func trade(t *testing.T, relays int) (market *podtest.Market, buyer, seller *podtest.Pod) {
	t.Parallel()
	market = podtest.NewMarket(t, relays)
	seller = market.Pod("shop", podtest.Selling(market.Service("upper", podtest.Upper), market.Service("broken", podtest.Broken)))
	return market, market.Pod("shopper"), seller
}

func publicEvents(t *testing.T, market *podtest.Market, relay int, filter nostr.Filter) (events []*nostr.Event) {
	for event, err := range market.Relays[relay].Relay.Events(t.Context(), filter) {
		require.NoError(t, err)
		events = append(events, event)
	}
	return events
}

// FR-6.1.2, FR-6.1.3, NFR-6
func TestRegistrationReachesEveryRelay(t *testing.T) {
	market, _, seller := trade(t, 2)
	for relay := range market.Relays {
		for kind, count := range map[int]int{protocol.KindProfile: 1, protocol.KindInboxList: 1, protocol.KindListing: 2} {
			filter := nostr.Filter{Authors: []string{seller.Vault.PubKey()}, Kinds: []int{kind}}
			podtest.Eventually(t, "the announcement", func() bool { return len(publicEvents(t, market, relay, filter)) == count })
		}
	}
}

// FR-6.3.1, FR-6.3.2, FR-6.5.6, FR-6.6.2, FR-6.7.1, FR-6.7.2, NFR-5
func TestFindBuyReview(t *testing.T) {
	market, buyer, seller := trade(t, 1)
	found, err := buyer.Agent.Find(t.Context(), client.Search{Tags: []string{"#Text"}, Text: "upper"})
	require.NoError(t, err)
	require.Len(t, found, 1)

	bought := buyer.Buy(found[0].Address, "hello")
	require.Equal(t, "HELLO", string(bought.Output()))
	sale := seller.Await(bought.ID, job.Earned)
	fee := lightningtest.Fee(podtest.Price)
	require.Equal(t, podtest.Balance-podtest.Price-fee, buyer.Lightning.Balance())
	require.Equal(t, podtest.Balance+podtest.Price, seller.Lightning.Balance())

	require.Equal(t, []any{seller.Vault.PubKey(), job.StatusSettled, podtest.Price, fee, sale.PaymentHash.String(), sale.MacaroonID},
		[]any{bought.Counterparty, bought.Status, bought.Amount, bought.Fee, bought.PaymentHash, bought.MacaroonID})
	require.Equal(t, buyer.Vault.PubKey(), sale.Counterparty)
	for p, want := range map[*podtest.Pod]string{
		buyer:  "allowed gate_decided gate_checked_again reserved payment_settled result_received",
		seller: "requested invoice_issued payment_held work_started result_saved invoice_settled",
	} {
		var entry ledger.Entry
		require.NoError(t, p.Owner.Do(t.Context(), http.MethodGet, "/v1/ledger/"+bought.ID, nil, &entry))
		var kinds []string
		for _, record := range entry.Timeline {
			kinds = append(kinds, record.Kind)
		}
		require.Equal(t, want, strings.Join(kinds, " "))
	}

	_, err = buyer.Agent.Review(t.Context(), bought.ID, client.Rating{Rating: 0.9, Comment: "loud"})
	require.NoError(t, err)
	market.Relays[0].AwaitMarket(2, 1)
	review, err := protocol.VerifyReview(publicEvents(t, market, 0, nostr.Filter{Kinds: []int{protocol.KindReview}})[0], "simnet")
	require.NoError(t, err)
	require.Equal(t, []any{bought.ID, seller.Vault.PubKey(), 0.9}, []any{review.Quote.Job, review.Quote.Listing.Provider, review.Rating})
}

// FR-6.4.1, FR-6.4.2, FR-6.1.1, NFR-1, NFR-3
func TestEndpointsAndKeysStayPrivate(t *testing.T) {
	market, buyer, seller := trade(t, 1)
	buyer.RaiseLimits()
	var seenByAgent []any
	found, err := buyer.Agent.Find(t.Context(), client.Search{})
	require.NoError(t, err)
	paid := buyer.Buy(seller.Address("upper"), "hello")
	_, err = buyer.Agent.Review(t.Context(), paid.ID, client.Rating{Rating: 1})
	require.NoError(t, err)
	sale := seller.Await(paid.ID, job.Earned)
	seenByAgent = append(seenByAgent, found, paid, buyer.Buy(seller.Address("broken"), "x"))

	// Failures are where addresses tend to leak.
	seller.Options.Config.Selling.PublicURL = "https://" + market.Address()
	seller.Restart()
	unreachable := buyer.Buy(seller.Address("upper"), "hello")
	require.Equal(t, job.CauseUnreachable, unreachable.Cause)
	market.Relays[0].AwaitMarket(2, 1)

	agentText, err := json.Marshal(append(seenByAgent, unreachable))
	require.NoError(t, err)
	publicText, err := json.Marshal(publicEvents(t, market, 0, nostr.Filter{}))
	require.NoError(t, err)
	endpoints := []string{seller.Config().Selling.Listen, strings.TrimPrefix(seller.Config().Selling.PublicURL, "https://")}
	secrets := []string{buyer.Vault.SecretKey(), buyer.Vault.Nsec(), seller.Vault.SecretKey(), seller.Vault.Nsec(), podtest.Passphrase}
	for place, text := range map[string]string{
		"the agent's replies": string(agentText), "public events": string(publicText), "the buyer's log": buyer.Log(), "the seller's log": seller.Log(),
	} {
		require.NotEmpty(t, text, place)
		for _, private := range append(append(endpoints, secrets...), sale.Macaroon, sale.Invoice, buyer.Vault.AgentToken()) {
			require.NotContains(t, text, private, place)
		}
	}
	require.NotContains(t, buyer.Log()+seller.Log()+string(agentText), sale.Preimage.Hex())
	require.NoError(t, filepath.WalkDir(buyer.Dir, func(path string, entry os.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		for _, secret := range secrets {
			require.NotContains(t, string(content), secret, path)
		}
		return err
	}))
}

// NFR-6
func TestOneRelayIsEnough(t *testing.T) {
	market, buyer, seller := trade(t, 2)
	podtest.Eventually(t, "the second relay to have the listings", func() bool {
		return len(publicEvents(t, market, 1, nostr.Filter{Kinds: []int{protocol.KindListing}})) == 2
	})
	market.Relays[0].Stop()
	require.Equal(t, "STILL HERE", string(buyer.Buy(seller.Address("upper"), "still here").Output()))
}

// FR-6.2.1, FR-6.2.4
func TestInstructionsReachTheAgentAndCredentialsDoNot(t *testing.T) {
	t.Parallel()
	market := podtest.NewMarket(t, 1)
	echo := market.Service("echo", func(w http.ResponseWriter, r *http.Request) { _ = r.Write(w) })
	seller := market.Pod("shop", podtest.Selling(echo), func(o *pod.Options) { o.Config.Instructions = "Be-brief" })
	bought := market.Pod("shopper").Buy(seller.Address("echo"), "x")
	sale := seller.Await(bought.ID, job.Earned)
	told := string(bought.Output())
	require.Contains(t, told, "Souk-Instructions: Be-brief")
	for _, private := range []string{"Authorization", sale.Preimage.Hex(), sale.Macaroon, seller.Vault.SecretKey()} {
		require.NotContains(t, told, private)
	}
}

// FR-6.2.3
func TestNotReadyUntilTheNodeIsSynced(t *testing.T) {
	_, buyer, seller := trade(t, 1)
	readiness := func() int {
		response, err := http.Get(buyer.URL + "/readyz")
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	buyer.Lightning.SetSynced(false)
	buyer.Restart()
	require.Equal(t, http.StatusServiceUnavailable, readiness())
	_, err := buyer.Agent.Buy(t.Context(), client.Order{Address: seller.Address("upper")})
	require.ErrorContains(t, err, "not ready")

	buyer.Lightning.SetSynced(true)
	podtest.Eventually(t, "readiness", func() bool { return readiness() == http.StatusOK })
	require.Equal(t, job.Delivered, buyer.Buy(seller.Address("upper"), "x").State)
}

func TestAProviderThatFailsUsComesLast(t *testing.T) {
	market, buyer, _ := trade(t, 1)
	market.Pod("other", podtest.Selling(market.Service("upper", podtest.Upper), market.Service("broken", podtest.Broken)))
	search := func() []client.Service {
		found, err := buyer.Agent.Find(t.Context(), client.Search{Text: "upper"})
		require.NoError(t, err)
		require.Len(t, found, 2)
		return found
	}
	market.Relays[0].AwaitMarket(4, 0)
	first := search()[0].Address
	require.Equal(t, job.CauseWorkFailed, buyer.Buy(strings.Replace(first, ":upper", ":broken", 1), "x").Cause)
	last := search()[1]
	require.Equal(t, first, last.Address)
	require.NotEmpty(t, last.Demoted)
}

func TestListingsCanBeEditedAndWithdrawn(t *testing.T) {
	market, buyer, seller := trade(t, 1)
	require.NoError(t, seller.Edit(func(c *config.Config) error {
		c.Services = c.Services[:1]
		c.Services[0].Price.Msat = 60 * protocol.Sat
		return nil
	}))
	market.Relays[0].AwaitMarket(1, 0)
	podtest.Eventually(t, "the new price", func() bool {
		found, err := buyer.Agent.Find(t.Context(), client.Search{})
		return err == nil && len(found) == 1 && found[0].PriceSats == 60
	})
	require.Equal(t, 60*protocol.Sat, buyer.Buy(seller.Address("upper"), "x").Amount)

	require.ErrorContains(t, seller.Edit(func(c *config.Config) error { c.Services[0].Tags = nil; return nil }), "tags")
	saved, err := config.Load(seller.Dir)
	require.NoError(t, err)
	require.Equal(t, seller.Config().Services, saved.Services)
}

func TestABackupRestores(t *testing.T) {
	_, buyer, seller := trade(t, 1)
	bought := buyer.Buy(seller.Address("upper"), "keep me")
	backup := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, pod.Backup(t.Context(), buyer.Ledger, buyer.Dir, backup))
	require.ErrorContains(t, pod.Backup(t.Context(), buyer.Ledger, buyer.Dir, backup), "exists")

	buyer.Crash()
	require.NoError(t, os.RemoveAll(buyer.Dir))
	require.NoError(t, os.Rename(backup, buyer.Dir))
	buyer.Restart()
	restored, err := buyer.Agent.Job(t.Context(), bought.ID, 0)
	require.NoError(t, err)
	require.Equal(t, "KEEP ME", string(restored.Output()))
	audit, err := buyer.Ledger.Verify(t.Context(), buyer.Node, nil)
	require.NoError(t, err)
	require.Empty(t, audit.Problems)
	require.Equal(t, job.Delivered, buyer.Buy(seller.Address("upper"), "again").State)
}

type nodeWithAChannelDown struct{ lightning.Node }

func (n nodeWithAChannelDown) Liquidity(ctx context.Context) (lightning.Liquidity, error) {
	liquidity, err := n.Node.Liquidity(ctx)
	liquidity.Down = 1
	return liquidity, err
}

func TestDoctorTellsOfAChannelThatIsDown(t *testing.T) {
	t.Parallel()
	p := podtest.NewMarket(t, 1).Pod("shopper", func(o *pod.Options) { o.Node = nodeWithAChannelDown{o.Node} })
	require.Contains(t, fmt.Sprint(p.Doctor(t.Context())), "warning 1 channel is not active")
}

func TestOnlyOnePodRunsInAFolder(t *testing.T) {
	t.Parallel()
	running := podtest.NewMarket(t, 1).Pod("first")
	second, err := pod.Open(t.Context(), running.Options)
	require.NoError(t, err)
	defer second.Close()
	require.ErrorContains(t, second.Start(t.Context()), "already running")
}

func TestMetricsCountSales(t *testing.T) {
	_, buyer, seller := trade(t, 1)
	seller.Await(buyer.Buy(seller.Address("upper"), "x").ID, job.Earned)
	response, err := http.Get(seller.URL + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Contains(t, string(metrics), `souk_pod_settled_msat_total{direction="incoming"} 50000`)
	require.Contains(t, string(metrics), "souk_pod_ready 1")
}
