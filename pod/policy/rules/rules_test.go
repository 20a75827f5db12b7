package rules_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

const (
	sat   = protocol.Sat
	alice = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	bob   = "c6047f9441ed7d6d3045406e95c07cd85c778e4b8cef3ca7abac09b95c709ee5"
)

var mondayNoon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func load(t *testing.T, text string) (*rules.Judge, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	set := rules.Default()
	set.TimeZone = "UTC"
	if err := tomlfile.Load(path, &set); err != nil {
		return nil, err
	}
	return rules.Compile(set)
}

func cedar(policy string) string { return "cedar = '''\n" + policy + "'''" }

func template(name string) string {
	policy, _ := rules.Template(name)
	return cedar(policy)
}

func TestVerdicts(t *testing.T) {
	type change = func(*job.Intent, *rules.Situation)
	price := func(price protocol.Msat) change {
		return func(p *job.Intent, _ *rules.Situation) { p.Price = price }
	}
	after := func(d time.Duration) change {
		return func(_ *job.Intent, s *rules.Situation) { s.Now = s.Now.Add(d) }
	}
	spent := func(total rules.Spending) change {
		return func(_ *job.Intent, s *rules.Situation) { s.Spent = total }
	}
	cafe := func(p *job.Intent, _ *rules.Situation) { p.Tags = []string{"caf\u00e9"} }
	const permit = "permit (principal, action, resource);"
	for name, c := range map[string]struct {
		file   string
		change change
		action job.Verdict
		reason string
	}{
		"a first small purchase":       {"", nil, job.Run, "is low"},
		"even at night":                {"", after(15 * time.Hour), job.Run, "is low"},
		"and after a mistake":          {"", func(_ *job.Intent, s *rules.Situation) { s.Attempts, s.Refusals = 1, 1 }, job.Run, "is low"},
		"not after many":               {"", func(_ *job.Intent, s *rules.Situation) { s.Attempts, s.Refusals = 9, 9 }, job.Delay, "waits"},
		"a retry after a cancellation": {"", func(p *job.Intent, _ *rules.Situation) { p.Demoted = true }, job.Run, "is low"},
		"a provider that let us down":  {"", func(_ *job.Intent, s *rules.Situation) { s.LetDown = true }, job.Delay, "waits"},
		"a middling one":               {"", price(300 * sat), job.Delay, "waits a minute"},
		"a large one":                  {"", price(990 * sat), job.Ask, "approval"},
		"a large one on the top tier":  {"", func(p *job.Intent, s *rules.Situation) { p.Price, s.Tier = 990*sat, 4 }, job.Run, "is low"},
		"one of a burst":               {"", func(_ *job.Intent, s *rules.Situation) { s.Queued = 9000 * sat }, job.Ask, "approval"},
		"outside the owner's hours":    {`hours = "Sat–Sun 9:00 - 17:00"`, nil, job.Delay, "waits"},
		"over ask_above":               {"ask_above = 59", nil, job.Ask, "over 59 sats"},

		"the fee counts":        {"", price(990*sat + 1), job.Deny, "1,000 sats a job"},
		"a negative price":      {"", price(-sat), job.Deny, "not an amount"},
		"a price that wraps":    {"", price(1<<63 - 1), job.Deny, "not an amount"},
		"the day's last sat":    {"", spent(rules.Spending{Day: 9940 * sat}), job.Ask, "approval"},
		"a millisatoshi more":   {"", spent(rules.Spending{Day: 9940*sat + 1}), job.Deny, "in 24 hours"},
		"the window":            {"per_window = 100\nwindow = '1h'", spent(rules.Spending{Window: 41 * sat}), job.Deny, "59 sats left of 100 sats in 1h"},
		"a lifetime of nothing": {"lifetime = 0", nil, job.Deny, "for life"},
		"before expiry":         {"expires = '2030-01-08'", after(12*time.Hour - 1), job.Run, "is low"},
		"at expiry":             {"expires = '2030-01-07 13:00'\ntime_zone = 'Europe/Paris'", nil, job.Deny, "expired"},
		"a clock set back":      {"expires = '2030-01-08'", func(_ *job.Intent, s *rules.Situation) { s.ClockBehind = rules.Day }, job.Deny, "expired"},
		"a denied provider":     {"deny_providers = ['" + protocol.Npub(alice) + "']\nallow_providers = ['" + alice + "']", nil, job.Deny, "deny list"},
		"an unlisted provider":  {"allow_providers = ['" + bob + "']", nil, job.Deny, "allow list"},
		"a denied hashtag":      {"deny_hashtags = ['#TEXT']", nil, job.Deny, `"text" is on the deny list`},
		"an accent typed apart": {"deny_hashtags = ['cafe\u0301']", cafe, job.Deny, "deny list"},
		"an allowed hashtag":    {"allow_hashtags = ['images', 'text']", nil, job.Run, "is low"},
		"no allowed hashtag":    {"allow_hashtags = ['images']", nil, job.Deny, "hashtags"},

		"an empty policy":         {cedar(""), nil, job.Deny, "no rule"},
		"a forbid by npub":        {cedar(permit + `@id("not her") forbid (principal, action, resource == Provider::"` + protocol.Npub(alice) + `");`), nil, job.Deny, "rule 2 (not her) forbids"},
		"a forbid by hashtag":     {cedar(permit + `forbid (principal, action, resource) when { context["hashtags"] . containsAny(["x", "#Text"]) };`), nil, job.Deny, "forbids"},
		"a forbid with an accent": {cedar(permit + "forbid (principal, action, resource) when { context.hashtags.contains(\"CAFE\u0301\") };"), cafe, job.Deny, "forbids"},
		"a forbid that overflows": {cedar(permit + "forbid (principal, action, resource) when { context.amount_msat * 9223372036854775807 < 0 };"), nil, job.Deny, "could not be evaluated"},
		"totals include this one": {cedar(`permit (principal, action, resource) when { context.day_total_sats == 61 && context.now > datetime("2030-01-01") };`), spent(rules.Spending{Day: 1}), job.Run, "permits"},
		"a night shift":           {"hours = 'sunday 22:00-13:00'\n" + cedar("permit (principal, action, resource) when { context.in_hours };"), nil, job.Run, "permits"},
		"working hours":           {template("working-hours"), nil, job.Run, "working hours"},
		"after work":              {template("working-hours"), after(6 * time.Hour), job.Deny, "no rule"},
		"the weekend":             {template("working-hours"), after(-rules.Day), job.Deny, "no rule"},
		"work in another zone":    {"time_zone = 'Asia/Tokyo'\n" + template("working-hours"), nil, job.Deny, "no rule"},
		"an unanchored rank":      {template("reputable"), func(p *job.Intent, _ *rules.Situation) { p.Rank = 99 }, job.Deny, "no rule"},
		"an anchored rank":        {template("reputable"), func(p *job.Intent, _ *rules.Situation) { p.Rank, p.Anchored = 99, true }, job.Run, "permits"},
		"a large trial":           {template("try-small"), price(101 * sat), job.Deny, "no rule"},
		"the agent":               {template("schedules-only"), nil, job.Deny, "no rule"},
		"a schedule":              {template("schedules-only"), func(p *job.Intent, _ *rules.Situation) { p.Origin = rules.BySchedule }, job.Run, "permits"},
	} {
		t.Run(name, func(t *testing.T) {
			judge, err := load(t, c.file)
			require.NoError(t, err)
			purchase := job.Intent{Provider: alice, Tags: []string{"Text"}, Price: 50 * sat, FeeLimit: 10 * sat}
			situation := rules.Situation{Now: mondayNoon}
			if c.change != nil {
				c.change(&purchase, &situation)
			}
			verdict := judge.Decide(purchase, situation)
			require.Equal(t, c.action, verdict.Verdict, verdict.Reasons)
			require.Contains(t, strings.Join(verdict.Reasons, "; "), c.reason)
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"per_jobs = 5":                  "no setting",
		"per_job = -5":                  "not an amount",
		"per_window = 5":                "go together",
		"heartbeat = '0s'":              "heartbeat",
		"heartbeat_from = 'cron'":       "neither agent nor owner",
		"time_zone = 'Paris'":           "not a time zone",
		"hours = '9-5'":                 "hours:",
		"hours = 'mo 09:00-17:00'":      "hours:",
		"expires = '01/02/2030'":        "not a date",
		"webhook = 'example.com'":       "webhook",
		"deny_providers = ['alice']":    "deny_providers, entry 1",
		"deny_hashtags = ['a, b']":      "not one hashtag",
		cedar("permit (principal"):      "cedar:",
		cedar(strings.Repeat("/", 1e5)): "at most 64 KiB",
		cedar("\nforbid (principal, action, resource) when { context.amount > 5 };"): "line 2",
		cedar(`forbid (principal, action, resource) when { context.hour == "9" };`):  "cedar:",
		cedar(`forbid (principal, action, resource == Provider::"alice");`):          "cedar:",
		cedar(`forbid (principal == Buyer::"Agent", action, resource);`):             "Agent",
		cedar(`forbid (principal, action == Action::"pay", resource);`):              "pay",
		cedar("forbid (principal, action, resource) unless { context.in_hours };"):   "set hours too",
	} {
		_, err := load(t, file)
		require.ErrorContains(t, err, want, "%.80s", file)
	}
}

func TestShownRulesReadBackTheSame(t *testing.T) {
	judge, err := load(t, `per_job = "1500 msat"
		per_window = "2k"
		window = "90m"
		lifetime = 0
		expires = "2030-01-31T10:00:00Z"
		heartbeat = "30m"
		deny_providers = ["`+protocol.Npub(bob)+`"]
		`+template("try-small"))
	require.NoError(t, err)
	again, err := load(t, judge.Rules().TOML())
	require.NoError(t, err)
	require.Equal(t, judge.Rules(), again.Rules())
}

func TestPreviewShowsWhatChanges(t *testing.T) {
	next, err := load(t, "per_job = 200\n"+cedar(`permit (principal, action, resource) when { context.hashtags.contains("translation") && context.weekday < 6 };`))
	require.NoError(t, err)
	preview := rules.Compare(rules.Default(), next, 0, mondayNoon)
	require.Contains(t, preview.Diff, "+per_job = '200 sats'")
	changes := map[string]string{}
	for _, example := range preview.Examples {
		changes[example.Purchase] = string(example.Before + " " + example.After)
	}
	require.Subset(t, changes, map[string]string{
		"10 sats for #translation from a proven provider, Monday 11:00": "run run",
		"the same for #anything-else":                                   "run deny",
		"the same on Sunday 11:00":                                      "run deny",
		"the same at 201 sats":                                          "run deny",
	})
}

func TestTiersMoveOnlyLimitsThatTheOwnerLeftAlone(t *testing.T) {
	set := rules.Default()
	require.Equal(t, []protocol.Msat{1000 * sat, 10_000 * sat}, []protocol.Msat{set.PerJob.Msat, set.PerDay.Msat})
	require.Equal(t, 2500*sat, set.MoveTier(rules.Tiers[0], rules.Tiers[1]).PerJob.Msat)
	set.PerDay.Msat = 1200 * sat
	require.Equal(t, set, set.MoveTier(rules.Tiers[0], rules.Tiers[1]))
}

func FuzzCompile(f *testing.F) {
	for _, template := range rules.Templates() {
		f.Add(template.Cedar, "mon-fri,sun 09:00-18:00", "2030-01-01")
	}
	f.Fuzz(func(t *testing.T, policy, hours, expires string) {
		set := rules.Default()
		set.Cedar, set.Hours, set.Expires = policy, hours, expires
		if judge, err := rules.Compile(set); err == nil {
			require.Equal(t, job.Deny, judge.Decide(job.Intent{Price: 1001 * sat}, rules.Situation{Now: mondayNoon}).Verdict)
			require.NotEmpty(t, rules.Compare(rules.Default(), judge, 0, mondayNoon).Examples)
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	read := func(present rules.Rules, name, text string) (rules.Rules, error) {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return present.Load(path)
	}
	set, err := read(rules.Default(), "RULES.CEDAR", "\ufeffpermit (principal, action, resource); // all\rforbid (principal, action, resource);")
	require.NoError(t, err)
	set, err = read(set, "limits.toml", "per_job = 5\r\n")
	require.NoError(t, err)
	judge, err := rules.Compile(set)
	require.NoError(t, err)
	require.Equal(t, []string{"the policy's rule 2 forbids it"}, judge.Decide(job.Intent{}, rules.Situation{}).Reasons)
	_, err = read(set, "policy.toml", "\n")
	require.ErrorContains(t, err, "is empty")
}

func TestAssignments(t *testing.T) {
	set, err := rules.Default().Assign([]string{"Per-Job=2k", "lifetime=1,000,000 sats", "deny_hashtags=a, b"})
	require.NoError(t, err)
	require.Equal(t, 2000*sat, set.PerJob.Msat)
	require.Equal(t, []string{"a", "b"}, set.DenyHashtags)
	set, err = set.Assign([]string{"per_job=1000", "lifetime=", "deny_hashtags="})
	require.NoError(t, err)
	require.Equal(t, rules.Default().TOML(), set.TOML())
	for wrong, want := range map[string]string{"per_day=": "not an amount", "per_week=": "no setting", "window=5": "length of time", "500": "like per_job=500"} {
		_, err := set.Assign([]string{wrong})
		require.ErrorContains(t, err, want)
	}
}
