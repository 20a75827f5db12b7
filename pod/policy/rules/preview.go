package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Preview shows an owner what new rules would change.
type Preview struct {
	Diff     string    `json:"diff" doc:"Unified; empty if nothing changes"`
	Examples []Example `json:"examples"`
}

// Example is an imagined purchase, judged by the old rules and the new.
type Example struct {
	Purchase string      `json:"purchase"`
	Before   job.Verdict `json:"before"`
	After    job.Verdict `json:"after"`
	Reason   string      `json:"reason" doc:"For the new verdict"`
}

// Compare judges examples on the next Monday and the Sunday after it, with
// nothing spent yet. Old rules that do not compile deny everything.
func Compare(old Rules, next *Judge, tier int, now time.Time) Preview {
	preview := Preview{Diff: udiff.Unified("present", "new", old.TOML(), next.rules.TOML())}
	before, err := Compile(old)
	for _, example := range next.examples(old, now) {
		example.situation.Tier = tier
		was := job.Deny
		if err == nil {
			was = before.Decide(example.purchase, example.situation).Verdict
		}
		verdict := next.Decide(example.purchase, example.situation)
		preview.Examples = append(preview.Examples, Example{example.words, was, verdict.Verdict, verdict.Reasons[len(verdict.Reasons)-1]})
	}
	return preview
}

type example struct {
	words     string
	purchase  job.Intent
	situation Situation
}

// examples start from a small purchase that the rules are likely to allow, and vary one thing at a time.
func (j *Judge) examples(old Rules, now time.Time) []example {
	local := now.In(j.zone)
	monday := time.Date(local.Year(), local.Month(), local.Day()+7-daysSinceMonday(local), 11, 0, 0, 0, j.zone)
	stranger := strings.Repeat("0", 64)
	named := j.namedHashtags()
	base := example{
		purchase: job.Intent{
			Provider: cmp.Or(slices.Concat(j.rules.AllowProviders, []string{stranger})...),
			Tags:     []string{cmp.Or(append(slices.Clone(j.rules.AllowHashtags), "text")...)},
			Price:    min(10*protocol.Sat, j.rules.PerJob.Msat), Rank: 90, Anchored: true,
		},
		situation: Situation{Now: monday, PastPurchases: regularCustomer},
	}
	for _, hashtag := range named { // a policy may permit only the hashtags that it names
		if j.Decide(base.purchase, base.situation).Verdict == job.Deny && len(j.rules.AllowHashtags) == 0 {
			tagged := base.purchase
			if tagged.Tags = []string{hashtag}; j.Decide(tagged, base.situation).Verdict != job.Deny {
				base.purchase = tagged
			}
		}
	}
	base.words = fmt.Sprintf("%s for #%s from a proven provider, Monday 11:00", base.purchase.Price, base.purchase.Tags[0])
	examples := []example{base}
	vary := func(words string, change func(*job.Intent, *Situation)) {
		varied := example{"the same " + words, base.purchase, base.situation}
		change(&varied.purchase, &varied.situation)
		if !slices.ContainsFunc(examples, func(seen example) bool { return seen.words == varied.words }) {
			examples = append(examples, varied)
		}
	}
	for _, price := range []protocol.Msat{j.rules.PerJob.Msat / 2, j.rules.PerJob.Msat, j.rules.PerJob.Msat + protocol.Sat, old.PerJob.Msat} {
		vary("at "+price.String(), func(p *job.Intent, _ *Situation) { p.Price = price })
	}
	vary("from an unknown provider", func(p *job.Intent, s *Situation) {
		p.Provider, p.Rank, p.Anchored, s.PastPurchases = stranger, protocol.UnreviewedRank, false, 0
	})
	for _, hashtag := range append(named, "anything-else") {
		if hashtag != base.purchase.Tags[0] {
			vary("for #"+hashtag, func(p *job.Intent, _ *Situation) { p.Tags = []string{hashtag} })
		}
	}
	vary("on Monday 03:00", func(_ *job.Intent, s *Situation) { s.Now = monday.Add(-8 * time.Hour) })
	vary("on Sunday 11:00", func(_ *job.Intent, s *Situation) { s.Now = monday.AddDate(0, 0, 6) })
	vary("after "+old.PerDay.String()+" that day", func(_ *job.Intent, s *Situation) {
		s.Spent = Spending{Day: old.PerDay.Msat, Lifetime: old.PerDay.Msat}
	})
	return examples
}

// namedHashtags returns a few that the rules single out.
func (j *Judge) namedHashtags() []string {
	const few = 4
	named := slices.Clone(j.rules.DenyHashtags)
	for _, test := range hashtagTest.FindAllStringSubmatch(j.rules.Cedar, few) {
		for _, literal := range stringLiteral.FindAllString(test[1], few) {
			named = append(named, strings.Trim(literal, `"`))
		}
	}
	named = protocol.FoldHashtags(named)
	return named[:min(few, len(named))]
}
