package main_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

const livePrice = 50 * protocol.Sat

// liveMarket is three pods on real lnd. The buyer and the seller are set up as a person would set them up.
type liveMarket struct {
	*livemarket.Market
	buyer, seller *livemarket.Pod
	// home has only an unannounced channel, and lets buyers hold the preimage.
	home *livemarket.Pod
	// stalled hears of each job that reaches home's agent "stall", which never answers.
	stalled chan struct{}
}

func TestOnRealLightning(t *testing.T) {
	m := startLiveMarket(t)
	t.Run("a job is found, bought and reviewed", m.findBuyReview)
	t.Run("a seller with only an unannounced channel is paid", m.buyOverUnannouncedChannel)
	t.Run("the buyer can hold the preimage", m.buyHoldingThePreimage)
	t.Run("a failed job costs nothing", m.buyFailingJob)
	t.Run("a hold is cancelled at its deadline", m.buyLateJob)
	t.Run("a pod that is stopped gives held money back", m.stopWhileHolding)
	t.Run("every ledger matches its node", m.verifyLedgers)
	t.Run("no secret is logged or stored in the clear", m.searchForSecrets)
}

// FR-6.1.1 to 6.1.4, FR-6.2.1, FR-6.2.3.
func startLiveMarket(t *testing.T) *liveMarket {
	m := &liveMarket{stalled: make(chan struct{}, 1)}
	m.Market = livetest.Start(t, livemarket.Options{Lightning: regtest.Options{Unannounced: []string{"home"}}})
	hang := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	m.home = livetest.NewPod(t, m.Market, "home",
		liveService(t, "upper", 0, podtest.Upper),
		liveService(t, "broken", 0, podtest.Broken),
		liveService(t, "late", time.Second, hang),
		liveService(t, "stall", time.Hour, func(w http.ResponseWriter, r *http.Request) { m.stalled <- struct{}{}; hang(w, r) }))
	m.home.Config.Selling.BuyerPreimage = true
	require.NoError(t, m.home.Register(t.Context()))

	// The buyer registers while its relay is down, so that it can be the relay's anchor.
	m.buyer, m.seller = livetest.NewPod(t, m.Market, "buyer"), livetest.NewPod(t, m.Market, "seller")
	registerByHand(t, m.buyer)
	require.NoError(t, m.StartRelays(t.Context(), m.buyer.Vault.PubKey()))
	registerByHand(t, m.seller, "--listen", m.seller.Config.Selling.Listen, "--service", "shout", "--tag", "loud", "--price", "50", "--", "tr", "a-z", "A-Z")

	require.NoError(t, m.home.Start(t.Context()))
	for _, p := range []*livemarket.Pod{m.buyer, m.seller} {
		p.Run = append(p.Run, "--verbose")
		require.NoError(t, p.Restart(t.Context()))
	}
	// On the first tier, a provider's failure could delay the next purchase.
	require.NoError(t, m.buyer.Owner.Do(t.Context(), http.MethodPut, "/v1/tier", map[string]int{"level": 4}, nil))
	return m
}

func liveService(t *testing.T, id string, timeout time.Duration, work http.HandlerFunc) config.Service {
	agent := httptest.NewServer(work)
	t.Cleanup(func() { agent.CloseClientConnections(); agent.Close() })
	service := config.Service{ID: id, Tags: []string{"text"}, Price: protocol.Amount{Msat: livePrice}, URL: agent.URL}
	service.Timeout.Duration = timeout
	return service
}

func registerByHand(t *testing.T, p *livemarket.Pod, args ...string) {
	registered := typed[struct{ PubKey, Nsec string }](t, p, 0, append([]string{
		"register", "--name", p.Name, "--relay", p.Config.Relays[0], "--api-listen", p.Config.APIListen, "--allow-private-addresses",
	}, args...)...)
	deployed := typed[struct{ Node string }](t, p, 0,
		"deploy", "--lnd", p.Node.GRPCAddress, "--lnd-cert", p.Node.CertPath, "--lnd-macaroon", p.Node.MacaroonPath, "--instructions", "Be brief.")
	require.NoError(t, p.Open())
	require.Equal(t, p.Vault.PubKey(), registered.PubKey)
	require.Equal(t, p.Vault.Nsec(), registered.Nsec)
	require.Equal(t, p.Node.PubKey, deployed.Node)
}

// typed runs a command line with --json, checks its exit code and returns what it printed.
func typed[T any](t *testing.T, p *livemarket.Pod, exitCode int, args ...string) (printed T) {
	t.Helper()
	command := p.Command(t.Context(), append([]string{"--json"}, args...)...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, _ := command.Output()
	require.Equal(t, exitCode, command.ProcessState.ExitCode(), "%s%s", output, &complaints)
	require.NoError(t, json.Unmarshal(output, &printed), "%s", output)
	return printed
}

// pays checks that trade moves the price of the job it returns if that was delivered, and nothing otherwise.
func (m *liveMarket) pays(t *testing.T, seller *livemarket.Pod, trade func() client.Job) client.Job {
	t.Helper()
	balance := func(p *livemarket.Pod) protocol.Msat {
		balance, err := p.Node.SettledBalance(t.Context())
		require.NoError(t, err)
		return balance
	}
	buyerHad, sellerHad := balance(m.buyer), balance(seller)
	bought := trade()
	var price protocol.Msat
	if bought.State == job.Delivered {
		price = livePrice
		require.Positive(t, bought.Fee)
	}
	require.Equal(t, buyerHad-price-bought.Fee, balance(m.buyer))
	require.Equal(t, sellerHad+price, balance(seller))
	return bought
}

func (m *liveMarket) buy(t *testing.T, seller *livemarket.Pod, service string, exitCode int) client.Job {
	t.Helper()
	return m.pays(t, seller, func() client.Job {
		return typed[client.Job](t, m.buyer, exitCode, "buy", seller.Address(service), "hello")
	})
}

func (m *liveMarket) awaitVerifiedReview(t *testing.T, seller *livemarket.Pod, hashtag string) {
	podtest.Eventually(t, "the review to count", func() bool {
		page, err := bench.Get(t.Context(), m.Relays[0].HTTPURL+"/v1/providers?tag="+hashtag)
		require.NoError(t, err)
		return bytes.Contains(page, []byte(seller.Vault.PubKey())) && bytes.Contains(page, []byte(`"verified_reviews":1`))
	})
}

// FR-6.3.1, FR-6.3.2, FR-6.4, FR-6.5.1 to 6.5.6, FR-6.6, FR-6.7, NFR-4, NFR-5.
func (m *liveMarket) findBuyReview(t *testing.T) {
	found := typed[client.Services](t, m.buyer, 0, "find", "loud").Results
	require.Len(t, found, 1)
	bought := m.pays(t, m.seller, func() client.Job {
		first := typed[client.Job](t, m.buyer, 0, "buy", found[0].Address, "hello", "--key", "once")
		require.Equal(t, first, typed[client.Job](t, m.buyer, 0, "buy", found[0].Address, "hello", "--key", "once"))
		return first
	})
	require.Equal(t, "HELLO", string(bought.Output()))

	require.True(t, typed[client.Rated](t, m.buyer, 0, "review", bought.ID, "1", "Loud enough.").Published)
	m.awaitVerifiedReview(t, m.seller, "loud")

	for p, counterparty := range map[*livemarket.Pod]*livemarket.Pod{m.buyer: m.seller, m.seller: m.buyer} {
		rows := typed[[]job.View](t, p, 0, "ledger", "--status", "settled")
		require.Len(t, rows, 1)
		require.Equal(t, []any{bought.ID, bought.PaymentHash, livePrice, counterparty.Vault.PubKey()},
			[]any{rows[0].ID, rows[0].PaymentHash, rows[0].Amount, rows[0].Counterparty})
	}
	health := map[string]pod.Health{}
	for _, finding := range typed[[]pod.Finding](t, m.seller, 0, "doctor") {
		health[finding.Part] = finding.Health
	}
	require.Equal(t, map[string]pod.Health{
		"ledger": pod.Fine, "lightning": pod.Fine, "outbound": pod.Fine, "inbound": pod.Fine, "macaroon": pod.Fine,
		"relay": pod.Fine, "agent": pod.Fine, "address": pod.Warning, // it is a loopback one
	}, health)
}

func (m *liveMarket) buyOverUnannouncedChannel(t *testing.T) {
	require.Equal(t, "HELLO", string(m.buy(t, m.home, "upper", 0).Output()))
}

// FR-6.5.3 to 6.5.5 in their written order.
func (m *liveMarket) buyHoldingThePreimage(t *testing.T) {
	settings, err := config.Load(m.buyer.Dir())
	require.NoError(t, err)
	settings.Buying.HoldPreimage = true
	require.NoError(t, settings.Save(m.buyer.Dir()))
	require.NoError(t, m.buyer.Stop())
	require.NoError(t, m.buyer.Restart(t.Context()))

	bought := m.buy(t, m.home, "upper", 0)
	require.Equal(t, "HELLO", string(bought.Output()))
	book, err := m.buyer.OpenLedger()
	require.NoError(t, err)
	defer book.Close()
	saved, err := book.Job(t.Context(), bought.ID)
	require.NoError(t, err)
	require.Contains(t, saved.Quote, "proof_hash")

	typed[client.Rated](t, m.buyer, 0, "review", bought.ID, "0.9")
	m.awaitVerifiedReview(t, m.home, "text")
}

// FR-6.5.5, NFR-2.
func (m *liveMarket) buyFailingJob(t *testing.T) {
	require.Equal(t, job.CauseWorkFailed, m.buy(t, m.home, "broken", 4).Cause)
}

// NFR-7.
func (m *liveMarket) buyLateJob(t *testing.T) {
	require.Equal(t, job.CauseDeadline, m.buy(t, m.home, "late", 4).Cause)
}

// NFR-7. The job has an hour to run, and the pod that could cancel it is gone.
func (m *liveMarket) stopWhileHolding(t *testing.T) {
	bought := m.pays(t, m.home, func() client.Job {
		open := typed[client.Job](t, m.buyer, 5, "buy", m.home.Address("stall"), "hello", "--wait", "0")
		<-m.stalled
		require.NoError(t, m.home.Stop())
		return typed[client.Job](t, m.buyer, 4, "job", open.ID)
	})
	require.Equal(t, job.StatusCancelled, bought.Status)
}

// FR-6.5.6, NFR-5.
func (m *liveMarket) verifyLedgers(t *testing.T) {
	for p, jobs := range map[*livemarket.Pod]int64{m.buyer: 6, m.seller: 1, m.home: 5} {
		audit := typed[ledger.Audit](t, p, 0, "ledger", "verify")
		require.Equal(t, jobs, audit.Jobs, p.Name)
		require.Zero(t, audit.Open, p.Name)
	}
}

// NFR-1, NFR-3.
func (m *liveMarket) searchForSecrets(t *testing.T) {
	secrets := map[string][]byte{"the passphrase": []byte(livemarket.Passphrase)}
	for _, p := range []*livemarket.Pod{m.buyer, m.seller, m.home} {
		key, err := hex.DecodeString(p.Vault.SecretKey())
		require.NoError(t, err)
		stored, err := p.Vault.Get("lnd")
		require.NoError(t, err)
		var baked struct{ Macaroon []byte }
		require.NoError(t, json.Unmarshal(stored, &baked))
		require.NotEmpty(t, baked.Macaroon)
		for name, secret := range map[string][]byte{"key": key, "macaroon": baked.Macaroon, "admin macaroon": p.Node.Credentials.Macaroon} {
			name = p.Name + "'s " + name
			secrets[name], secrets[name+" in hex"] = secret, hex.AppendEncode(nil, secret)
			secrets[name+" in base64"] = base64.RawStdEncoding.AppendEncode(nil, secret)
		}
		secrets[p.Name+"'s nsec"] = []byte(p.Vault.Nsec())
		require.NotContains(t, p.Log(), p.Vault.AgentToken())
		require.NotContains(t, m.buyer.Log(), p.Config.Selling.Listen)
	}
	searched := 0
	require.NoError(t, filepath.WalkDir(m.Group.Dir, func(path string, entry fs.DirEntry, err error) error {
		if entry != nil && entry.IsDir() && path == m.Relays[0].Dir() {
			return fs.SkipDir // its files are sparse and huge
		}
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		for name, secret := range secrets {
			require.False(t, bytes.Contains(content, secret), "%s holds %s", path, name)
		}
		searched++
		return err
	}))
	require.Greater(t, searched, 12)
}
