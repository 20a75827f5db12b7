package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Who asked for a purchase. An Intent's Origin is one of these, perhaps followed by a colon and a name.
const (
	ByAgent    = "agent"
	ByOwner    = "owner"
	BySchedule = "schedule"
)

// costOf is the most that a purchase can take.
func costOf(purchase job.Intent) protocol.Msat { return purchase.Price + purchase.FeeLimit }

// Spending is what was paid in each span, plus all that is reserved now.
type Spending struct {
	Day, Window, Lifetime protocol.Msat
}

// Situation is all that a judgement rests on besides the purchase.
type Situation struct {
	Now   time.Time
	Spent Spending
	// Queued is admitted but not yet reserved. It counts towards risk, so that
	// a burst of purchases is scored as if they came one by one.
	Queued protocol.Msat
	// ClockBehind is how far the clock has been set back since the rules were saved.
	ClockBehind   time.Duration
	Tier          int
	PastPurchases int // delivered by this provider
	// LetDown says that the provider was paid and gave nothing or was rated badly. A job that it cancelled cost nothing.
	LetDown bool
	// Attempts and Refusals are of the last day. A job that a provider cancelled is no refusal.
	Attempts, Refusals int
}

// How long a purchase waits.
const (
	DelayFor = time.Minute
	AskFor   = 10 * time.Minute
)

// Judgement is a verdict and its reasons, in words that an agent may read.
type Judgement struct {
	Verdict job.Verdict `json:"verdict" enum:"run,delay,ask,deny"`
	Reasons []string    `json:"reasons"`
	Risk    *Risk       `json:"risk,omitempty" doc:"Absent when the purchase is denied"`
}

// Denied returns a refusal.
func Denied(reasons ...string) Judgement { return Judgement{Verdict: job.Deny, Reasons: reasons} }

// Decide judges a purchase.
func (j *Judge) Decide(purchase job.Intent, situation Situation) Judgement {
	purchase.Tags = protocol.FoldHashtags(purchase.Tags)
	if breaches := j.breaches(purchase, situation); len(breaches) > 0 {
		return Denied(breaches...)
	}
	permitted, reasons := j.policy.evaluate(j.request(purchase, situation))
	if !permitted {
		return Denied(reasons...)
	}
	risk := j.assess(purchase, situation)
	verdict, reason := Tiers[situation.Tier].route(risk.Score)
	if limit := j.rules.AskAbove; limit != nil && costOf(purchase) > limit.Msat {
		verdict, reason = job.Ask, fmt.Sprintf("a job over %s needs the owner's approval", limit)
	}
	return Judgement{Verdict: verdict, Reasons: append(reasons, reason), Risk: &risk}
}

// Expired reports whether the owner's permission has run out.
func (j *Judge) Expired(situation Situation) bool {
	return !j.expires.IsZero() && !situation.Now.Add(situation.ClockBehind).Before(j.expires)
}

// Cap is one limit on the sum of many purchases.
type Cap struct {
	Name  string        `json:"name" enum:"day,window,lifetime"`
	Span  string        `json:"span" doc:"In words"`
	Limit protocol.Msat `json:"limit_msat"`
	Used  protocol.Msat `json:"used_msat" doc:"Paid or reserved"`
}

// Left is what may still be spent.
func (c Cap) Left() protocol.Msat { return max(0, c.Limit-c.Used) }

// Caps returns the limits that are set, the daily one first.
func (l Limits) Caps(spent Spending) []Cap {
	caps := []Cap{{"day", "in 24 hours", l.PerDay.Msat, spent.Day}}
	if limit := l.PerWindow; limit != nil && l.Window != nil {
		caps = append(caps, Cap{"window", "in " + l.Window.String(), limit.Msat, spent.Window})
	}
	if limit := l.Lifetime; limit != nil {
		caps = append(caps, Cap{"lifetime", "for life", limit.Msat, spent.Lifetime})
	}
	return caps
}

// breaches names every hard limit that the purchase would break.
func (j *Judge) breaches(purchase job.Intent, situation Situation) (reasons []string) {
	if min(purchase.Price, purchase.FeeLimit) < 0 || max(purchase.Price, purchase.FeeLimit) > protocol.MaxAmount {
		return []string{"the price is not an amount of bitcoin"}
	}
	refuse := func(format string, values ...any) { reasons = append(reasons, fmt.Sprintf(format, values...)) }
	limits, cost := j.rules.Limits, costOf(purchase)
	if j.Expired(situation) {
		refuse("the permission to spend expired at %s", j.expires.Format("2006-01-02 15:04 MST"))
	}
	if cost > limits.PerJob.Msat {
		refuse("%s with the fee limit is over the limit of %s a job", cost, limits.PerJob)
	}
	for _, limit := range limits.Caps(situation.Spent) {
		if limit.Used+cost > limit.Limit {
			refuse("%s with the fee limit is more than the %s left of %s %s", cost, limit.Left(), limit.Limit, limit.Span)
		}
	}
	if listed(limits.DenyProviders, purchase.Provider) {
		refuse("the provider is on the deny list")
	}
	if len(limits.AllowProviders) > 0 && !listed(limits.AllowProviders, purchase.Provider) {
		refuse("the provider is not on the allow list")
	}
	if hashtag, found := firstListed(limits.DenyHashtags, purchase.Tags); found {
		refuse("the hashtag %q is on the deny list", hashtag)
	}
	if _, found := firstListed(limits.AllowHashtags, purchase.Tags); len(limits.AllowHashtags) > 0 && !found {
		refuse("none of the offer's hashtags is on the allow list")
	}
	return reasons
}

func listed(sorted []string, entry string) bool {
	_, found := slices.BinarySearch(sorted, entry)
	return found
}

func firstListed(sorted, entries []string) (entry string, found bool) {
	for _, entry := range entries {
		if listed(sorted, entry) {
			return entry, true
		}
	}
	return "", false
}
