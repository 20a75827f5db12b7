package policy

import "time"

// clock is one reading of the gate's steady clock, which counts time that has
// really passed. Were spans measured by the date, setting it a day ahead would
// open a new budget, and setting it right again would close the pod for a day.
type clock struct {
	Steady time.Duration `json:"steady"`
	Boot   string        `json:"boot"`
	Uptime time.Duration `json:"uptime"`
	Wall   time.Time     `json:"wall"`
}

// maxDowntime outlasts every window, and keeps an absurd date from overflowing the clock.
const maxDowntime = 400 * 24 * time.Hour

func (c clock) advance(boot string, uptime time.Duration, wall time.Time) clock {
	var passed time.Duration
	switch {
	case c.Wall.IsZero():
	case boot == c.Boot:
		passed = uptime - c.Uptime
	default: // only the date says how long the machine was off
		passed = min(wall.Sub(c.Wall), maxDowntime)
	}
	return clock{Steady: c.Steady + max(0, passed), Boot: boot, Uptime: uptime, Wall: wall.UTC()}
}
