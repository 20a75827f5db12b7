package rules

import (
	"fmt"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Risk is a weighted mean of five factors.
type Risk struct {
	Score   int      `json:"score" doc:"From 0 to 100"`
	Factors []Factor `json:"factors"`
}

// Factor is one part of a risk.
type Factor struct {
	Name   string `json:"name"`
	Score  int    `json:"score" doc:"From 0 to 100"`
	Weight int    `json:"weight" doc:"In per cent"`
	Why    string `json:"why"`
}

const (
	// fewAttempts keeps one early mistake from reading as a failure rate of 100%.
	fewAttempts     = 20
	regularCustomer = 5
	wellReputed     = 50
)

func (j *Judge) assess(purchase job.Intent, situation Situation) Risk {
	cost := costOf(purchase)
	ofJob := percent(cost, j.rules.PerJob.Msat)
	ofDay := percent(situation.Spent.Day+situation.Queued+cost, j.rules.PerDay.Msat)
	strangeness, acquaintance := j.strangeness(purchase, situation)
	timing, when := 10, "at a usual time"
	if !j.hours.include(situation.Now.In(j.zone)) {
		timing, when = 70, "outside the owner's hours"
	}
	refusals := min(100, 200*situation.Refusals/max(situation.Attempts, fewAttempts))
	risk := Risk{Factors: []Factor{
		{"amount", ofJob, 30, fmt.Sprintf("%d%% of the limit for a job", ofJob)},
		{"budget", ofDay, 25, fmt.Sprintf("%d%% of the daily limit used", ofDay)},
		{"provider", strangeness, 20, acquaintance},
		{"time", timing, 10, when},
		{"refusals", refusals, 15, fmt.Sprintf("%d of %d attempts refused in a day", situation.Refusals, situation.Attempts)},
	}}
	for _, factor := range risk.Factors {
		risk.Score += factor.Score * factor.Weight
	}
	risk.Score = (risk.Score + 50) / 100
	return risk
}

func (j *Judge) strangeness(purchase job.Intent, situation Situation) (score int, why string) {
	switch {
	case situation.LetDown:
		return 100, "has let this pod down"
	case listed(j.rules.AllowProviders, purchase.Provider):
		return 10, "on the owner's allow list"
	case situation.PastPurchases >= regularCustomer:
		return 10, fmt.Sprintf("paid %d times before", situation.PastPurchases)
	case situation.PastPurchases > 0:
		return 25, "paid before"
	case purchase.Anchored && purchase.Rank >= wellReputed:
		return 40, fmt.Sprintf("new to this pod, with a reputation of %d", purchase.Rank)
	default:
		return 60, "new to this pod, without a good reputation"
	}
}

// percent stops at 100. Floats, since a hundred times an amount can overflow.
func percent(part, whole protocol.Msat) int {
	if part >= whole {
		return 100
	}
	return int(100 * float64(part) / float64(whole))
}
