package web_test

import (
	"net/http"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

const markup = "<script>alert(1)</script>"

func TestBuying(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	service := market.Service("upper", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(markup)) })
	service.Tags = append(service.Tags, markup)
	upper := market.Pod("seller", podtest.Selling(service)).Address("upper")
	p := market.Pod("buyer", func(o *pod.Options) { o.Config.Buying.Reviews = buyer.ReviewsAsk })
	o := signIn(t, p.URL)
	for _, name := range []string{"./", "jobs", "approvals", "policy", "schedules", "listings", "listing", "agent", "health", "recipe"} {
		require.Equal(t, http.StatusOK, o.get(name).status, name)
	}

	policy := []string{"revision", "0", "per_job", "900", "per_day", "5k", "ask_above", "10", "deny_hashtags", "a, b", "template", "open"}
	o.sees(o.post("policy", "per_job", "lots", "per_day", "5k"), `"lots" is not an amount`)
	o.sees(o.post("policy", policy...), "+ask_above = '10 sats'")
	require.Equal(t, job.Delivered, p.Buy(upper, "").State, "a preview changes nothing")
	o.sees(o.post("apply-policy", policy...), "in force", `value="5,000 sats"`, `value="a, b"`)
	o.sees(o.post("apply-policy", policy...), "changed in the meantime")

	approved, rejected := p.Buy(upper, markup), p.Buy(upper, "no")
	o.sees(o.get("./"), "2 purchases waiting")
	o.sees(o.get("approvals"), markup, "Approve 50 sats")
	o.post("approve", "id", approved.ID)
	o.post("reject", "id", rejected.ID, "reason", "not now")
	p.Await(approved.ID, job.Delivered)
	require.Contains(t, p.Await(rejected.ID, job.Refused).Reason, "not now")
	o.sees(o.post("approve", "id", rejected.ID), "not waiting")
	o.sees(o.get("job?id="+approved.ID), "Referred to you", "Approved", "Payment settled", markup)
	require.Equal(t, http.StatusNotFound, o.get("job?id=none").status)

	_, err := p.Agent.Review(t.Context(), approved.ID, client.Rating{Rating: 0.8, Comment: markup})
	require.NoError(t, err)
	o.sees(o.get("approvals"), "held back", markup)
	o.sees(o.post("review", "id", approved.ID, "rating", "0.8"), "The review is published")

	today := time.Now().Format(time.DateOnly)
	o.sees(o.get("jobs?status=cancelled&to="+today), rejected.ID)
	require.NotContains(t, o.get("jobs?status=cancelled").text, approved.ID)
	o.sees(o.get("jobs?to=2020-01-01"), "No job matches")
	o.sees(o.get("jobs?from=yesterday"), "like 2030-01-31")

	schedule := []string{"name", "daily", "address", upper, "max_price", "60", "input", "hi"}
	o.sees(o.post("schedules", append(schedule, "cron", "never")...), "Invalid schedule", `value="daily"`)
	o.sees(o.post("schedules", append(schedule, "cron", "0 9 1 1 *")...), "Next at")
	o.sees(o.post("alter-schedule", "name", "daily", "be", "paused"), "Resume")
	o.sees(o.post("alter-schedule", "name", "daily", "be", "removed"), "No schedules yet")

	o.sees(o.post("freeze"), "The pod is frozen")
	require.Equal(t, job.Refused, p.Buy(upper, "").State)
	o.sees(o.post("unfreeze"), "Freeze purchases")
	o.sees(o.post("tier", "level", "2"), "on tier 2")
	o.post("agent", "instructions", "Be brief.\r\nBe right.")
	instructions, err := p.Agent.Instructions(t.Context())
	require.NoError(t, err)
	require.Equal(t, "Be brief.\nBe right.", instructions)
	o.post("revoke")
	_, err = p.Agent.Instructions(t.Context())
	require.ErrorContains(t, err, "wrong token")
}

func TestThePolicyFormKeepsWhatWasLeftAlone(t *testing.T) {
	p := podtest.NewMarket(t, 1).Pod("buyer")
	denied := []string{"adult", "sports betting"}
	require.NoError(t, p.Gate.Change(t.Context(), func(r *rules.Rules) { r.DenyHashtags = denied }))
	o := signIn(t, p.URL)
	shown := regexp.MustCompile(`name="deny_hashtags" value="([^"]*)"`).FindStringSubmatch(o.get("policy").text)[1]
	o.sees(o.post("apply-policy", "revision", "1", "per_job", "900", "per_day", "5k", "deny_hashtags", shown, "template", "open"), "in force")
	settings, err := p.Gate.Settings(t.Context())
	require.NoError(t, err)
	require.Equal(t, denied, settings.Rules.DenyHashtags)
	require.Equal(t, 900*protocol.Sat, settings.Rules.PerJob.Msat)
}

func TestSelling(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	release := make(chan struct{})
	defer close(release)
	slow := market.Service("slow", func(http.ResponseWriter, *http.Request) { <-release })
	slow.MaxJobs, slow.Timeout.Duration = 3, time.Hour
	p, customer := market.Pod("seller", podtest.Selling(slow)), market.Pod("buyer")
	o := signIn(t, p.URL)
	offered := func(count int, price protocol.Msat) {
		podtest.Eventually(t, "the change to reach the relay", func() bool {
			found, err := customer.Agent.Find(t.Context(), client.Search{Tags: []string{"new"}})
			return err == nil && len(found) == count && (count == 0 || found[0].Price == price)
		})
	}

	bought, err := customer.Agent.Buy(t.Context(), client.Order{Address: p.Address("slow"), WaitSeconds: new(0)})
	require.NoError(t, err)
	p.Await(bought.ID, job.Running)
	o.sees(o.get("./"), "Running")
	o.post("cancel-sale", "id", bought.ID)
	customer.Await(bought.ID, job.Cancelled)

	edit := []string{"was", "slow", "id", "slow", "tags", "#New, text", "agent", slow.URL}
	o.sees(o.post("listing", append(edit, "price", "1.000")...), "two ways", `value="#New, text"`)
	o.sees(o.post("listing", append(edit, "price", "70")...), "70 sats")
	offered(1, 70*protocol.Sat)
	saved, err := config.Load(p.Dir)
	require.NoError(t, err)
	require.EqualValues(t, 3, saved.Services[0].MaxJobs, "what the form does not show is kept")
	o.sees(o.post("listing", append(edit[2:], "price", "70")...), "Two services have the id")

	o.sees(o.post("withdraw", "id", "slow"), "sells nothing")
	offered(0, 0)
	o.sees(o.post("listings", "name", markup), "profile is saved")
	o.sees(o.get("./"), markup)
	podtest.Eventually(t, "the doctor's findings", func() bool {
		return regexp.MustCompile(`(?s)Daemon.*node.*Agent.*Ledger`).MatchString(o.get("health").text)
	})
}

func TestTheRecipeIsTheManuals(t *testing.T) {
	page, err := os.ReadFile("pages/recipe.html")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/node.md")
	require.NoError(t, err)
	commands := regexp.MustCompile(`<pre class="copy">([^<]*)</pre>`).FindAllSubmatch(page, -1)
	require.NotEmpty(t, commands)
	for _, command := range commands {
		require.Contains(t, string(manual), "\n"+string(command[1])+"\n")
	}
}
