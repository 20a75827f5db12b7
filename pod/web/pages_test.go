//go:build interop

package web_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/internal/browsertest"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// inventMonth makes up a month of trade, with the ledger's clock set back.
func inventMonth(t *testing.T, p *podtest.Pod, behind *atomic.Int64, peer string) {
	random := rand.New(rand.NewPCG(1, 2))
	for day := 29; day >= 0; day-- {
		behind.Store(int64(time.Duration(day) * rules.Day))
		require.NoError(t, p.Ledger.Update(t.Context(), func(tx *ledger.Tx) error {
			for direction, made := range map[job.Direction]struct {
				count  int
				events []job.Event
			}{
				job.Outgoing: {6 + random.IntN(45), []job.Event{job.Allowed, job.Reserved, job.PaymentSettled, job.ResultReceived}},
				job.Incoming: {75 - 2*day + random.IntN(25), []job.Event{job.Requested, job.InvoiceIssued, job.InvoiceSettled}},
			} {
				for n := range made.count {
					j := job.Job{ID: job.ID(string(direction), fmt.Sprint(day, n)), Direction: direction, Counterparty: peer, Target: p.Address("translate"), Amount: 120 * protocol.Sat}
					for _, event := range made.events {
						require.NoError(t, tx.Move(&j, event))
					}
				}
			}
			return nil
		}))
		require.NoError(t, p.Gate.Heartbeat(t.Context(), rules.ByOwner)) // so that the gate sees the day pass
	}
}

func TestInteropEveryPageOnEveryScreen(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	offer := func(id, name string, sats protocol.Msat, work http.HandlerFunc) config.Service {
		service := market.Service(id, work)
		service.Name, service.Price.Msat, service.Timeout.Duration = name, sats*protocol.Sat, time.Hour
		return service
	}
	release := make(chan struct{})
	defer close(release)
	translate := offer("translate", "French to English", 120, podtest.Upper)
	translate.About, translate.Tags = "Up to 5,000 characters of plain text.", []string{"translation", "french"}
	proofread := offer("proofread", "Proofreading", 80, func(http.ResponseWriter, *http.Request) { <-release })
	customer := market.Pod("customer")
	market.Relays = append(market.Relays[:0], indexertest.Start(t, indexer.Config{Anchors: []string{customer.Vault.PubKey()}}))
	customer.Options.Config.Relays = []string{market.Relays[0].URL}
	customer.Restart()
	customer.RaiseLimits()
	reader := market.Pod("reader", podtest.Selling(offer("ocr", "", 40, podtest.Upper), offer("research", "", 900, podtest.Upper)))
	failing := market.Pod("failing", podtest.Selling(offer("summarize", "", 25, podtest.Broken)))
	var behind atomic.Int64
	p := market.Pod("Polyglot", podtest.Selling(translate, proofread), func(o *pod.Options) {
		o.Config.Buying.Reviews, o.Config.About = buyer.ReviewsAsk, "Translates and proofreads."
		o.Gate.Uptime = func() (string, time.Duration) { return "boot", time.Duration(o.Ledger.Now().UnixNano()) }
		o.Ledger.Now = func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }
	})

	b := browsertest.Start(t)
	var home string
	enter := func(url string) {
		b.Open(url)
		b.Inspect("sign-in")
		fill(b, "passphrase", podtest.Passphrase)
		b.Follow("button")
		home = browsertest.Eval[string](b, "location.href")
	}
	tour := func(state string) {
		for _, name := range []string{"", "jobs", "approvals", "schedules", "listings", "health"} {
			require.Equal(t, http.StatusOK, b.Open(home+name))
			if name == "health" {
				await(t, b, ".component", "Ledger")
			}
			b.Inspect(state + "-" + cmp.Or(name, "overview"))
		}
	}
	enter(market.Pod("Newcomer").URL)
	tour("empty")

	inventMonth(t, p, &behind, customer.Vault.PubKey())
	require.NoError(t, p.Gate.SetTier(t.Context(), 3))
	require.NoError(t, p.Gate.Change(t.Context(), func(r *rules.Rules) {
		r.PerJob.Msat, r.PerDay.Msat, r.AskAbove = 2000*protocol.Sat, 8000*protocol.Sat, &protocol.Amount{Msat: 500 * protocol.Sat}
	}))
	for range 8 {
		_, err := customer.Agent.Review(t.Context(), customer.Buy(p.Address("translate"), "bonjour").ID, client.Rating{Rating: 0.95})
		require.NoError(t, err)
	}
	p.Buy(failing.Address("summarize"), "a long text")
	read := p.Buy(reader.Address("ocr"), "Il était une fois, dans un marché très loin d'ici")
	_, err := p.Agent.Review(t.Context(), read.ID, client.Rating{Rating: 0.9, Comment: "Every accent was right."})
	require.NoError(t, err)
	customer.Buy(p.Address("translate"), "merci")
	live, err := customer.Agent.Buy(t.Context(), client.Order{Address: p.Address("proofread"), WaitSeconds: new(0)})
	require.NoError(t, err)
	p.Await(live.ID, job.Running)
	p.Buy(reader.Address("research"), "Which French idioms have no English counterpart?")

	enter(p.URL)
	await(t, b, "#reputation", "After")
	b.Open(home + "schedules")
	fill(b, "name", "morning-post", "address", reader.Address("ocr"), "max_price", "60", "cron", "30 9 1 * *", "time_zone", "Europe/Paris")
	b.Follow("#add")
	require.NoError(t, p.Ledger.Update(t.Context(), func(tx *ledger.Tx) error {
		return tx.Exec(`INSERT INTO schedule_runs VALUES (1, 'morning-post', 'done', ?1, NULL, 1, '', ?2, ''),
			(2, 'morning-post', 'dead', ?1, NULL, 5, '', '', 'the provider could not be reached')`, time.Now().UnixMilli(), read.ID)
	}))
	tour("full")
	for name, page := range map[string]string{
		"purchase": "job?id=" + read.ID, "sale": "job?id=" + live.ID, "listing": "listing?id=translate", "agent": "agent", "missing": "nothing", "policy": "policy",
	} {
		b.Open(home + page)
		b.Inspect("full-" + name)
	}
	b.Open(home + "policy")
	fill(b, "per_job", "300", "deny_hashtags", "gambling")
	b.Follow("#see")
	b.Inspect("full-preview")
	b.Follow("#apply")
	require.Equal(t, "The new rules are in force.", b.Text("#notice"))

	b.Open(home + "schedules")
	b.Follow(".retry")
	require.Equal(t, "The run is queued again.", b.Text("#notice"))

	b.Open(home + "listings")
	b.Click(".withdraw")
	require.Len(t, p.Config().Services, 2, "the first press only asks")
	b.Follow(".withdraw")
	require.Len(t, b.Texts(".listing"), 1)

	b.Open(home)
	press(b, "#freeze")
	b.Inspect("full-frozen")
}
