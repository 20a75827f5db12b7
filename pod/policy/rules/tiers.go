package rules

import (
	"fmt"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Tier is a degree of autonomy.
type Tier struct {
	Level     int           `json:"level"`
	Name      string        `json:"name"`
	MinTrust  int           `json:"min_trust" doc:"Trust from which the pod proposes this tier"`
	DelayFrom int           `json:"delay_from" doc:"Risk from which a purchase waits a minute"`
	AskFrom   int           `json:"ask_from" doc:"Risk from which a purchase needs approval"`
	PerJob    protocol.Msat `json:"per_job_msat"`
	PerDay    protocol.Msat `json:"per_day_msat"`
}

// Tiers are indexed by level. A new pod is on the first.
var Tiers = [...]Tier{
	{0, "supervised", 0, 20, 30, 1_000 * protocol.Sat, 10_000 * protocol.Sat},
	{1, "beginner", 10, 30, 50, 2_500 * protocol.Sat, 25_000 * protocol.Sat},
	{2, "intermediate", 25, 40, 60, 10_000 * protocol.Sat, 50_000 * protocol.Sat},
	{3, "advanced", 50, 50, 70, 25_000 * protocol.Sat, 100_000 * protocol.Sat},
	{4, "autonomous", 100, 60, 80, 100_000 * protocol.Sat, 500_000 * protocol.Sat},
}

func (t Tier) route(risk int) (job.Verdict, string) {
	switch {
	case risk >= t.AskFrom:
		return job.Ask, fmt.Sprintf("risk %d needs the owner's approval (from %d)", risk, t.AskFrom)
	case risk >= t.DelayFrom:
		return job.Delay, fmt.Sprintf("risk %d waits a minute, in which it can be cancelled (from %d)", risk, t.DelayFrom)
	default:
		return job.Run, fmt.Sprintf("risk %d is low (under %d)", risk, t.DelayFrom)
	}
}

// MoveTier returns the rules after a change of tier. The limits follow the
// tier only if the owner has chosen neither.
func (r Rules) MoveTier(from, to Tier) Rules {
	if r.PerJob.Msat == from.PerJob && r.PerDay.Msat == from.PerDay {
		r.PerJob, r.PerDay = amount(to.PerJob), amount(to.PerDay)
	}
	return r
}
