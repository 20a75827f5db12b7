package web

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/look"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

const (
	chartedDays = 30
	latestJobs  = 7
	// A limit further above the busiest day than this would flatten the bars.
	maxHeadroom = 20
)

type overview struct {
	NodeProblem      error
	Liquidity        heard[lightning.Liquidity]
	Budget           policy.Budget
	Spending, Income flow
	Jobs             []job.View
	Selling          bool
	Standing         heard[sdk.Candidate]
	Directories      []directory
}

// flow is the money that went one way.
type flow struct {
	Day, Month, Ever ledger.Totals
	Chart            look.BarChart
}

// directory is where an indexer explains the pod's rank.
type directory struct{ Host, URL string }

func (d *dashboard) showOverview(v *visit) (err error) {
	page := overview{Selling: len(d.pod.Config().Services) > 0}
	d.standing.refresh() // it has the rest of this page in which to answer
	_, page.NodeProblem = d.pod.Network()
	if page.Budget, err = d.pod.Gate.Budget(v.Context()); err != nil {
		return err
	}
	err = d.pod.Ledger.View(v.Context(), func(tx *ledger.Tx) (err error) {
		if page.Spending, err = flowOf(tx, job.Outgoing, ""); err != nil {
			return err
		}
		if page.Income, err = flowOf(tx, job.Incoming, look.Good); err != nil {
			return err
		}
		page.Jobs, err = liveThenLatest(tx)
		return err
	})
	if err != nil {
		return err
	}
	drawLimit(&page.Spending.Chart, page.Budget.Caps[0].Limit)
	page.Liquidity, page.Standing = d.liquidity.get(), d.standing.peek()
	for _, relay := range d.pod.Nostr.Relays() {
		if _, host, _ := strings.Cut(relay.URL, "://"); relay.Votes {
			page.Directories = append(page.Directories, directory{
				host, "http" + strings.TrimSuffix(strings.TrimPrefix(relay.URL, "ws"), "/") + "/providers/" + protocol.Npub(v.frame.PubKey),
			})
		}
	}
	return v.show("overview", page)
}

func flowOf(tx *ledger.Tx, direction job.Direction, tone look.Tone) (f flow, err error) {
	sum := func(since, until time.Time) (totals ledger.Totals) {
		if err == nil {
			totals, err = tx.Settled(direction, since, until)
		}
		totals.Amount += totals.Fees
		return totals
	}
	year, month, today := tx.Now().Local().Date()
	midnight := func(day int) time.Time {
		return time.Date(year, month, today+1-chartedDays+day, 0, 0, 0, 0, time.Local)
	}
	f.Day, f.Month, f.Ever = sum(tx.Now().Add(-rules.Day), time.Time{}), sum(midnight(0), time.Time{}), sum(time.Time{}, time.Time{})
	f.Chart = look.BarChart{
		Label: fmt.Sprintf("%v in %d days, day by day", f.Month.Amount, chartedDays),
		Axis:  look.Axis{Format: func(sats float64) string { return strings.ReplaceAll(humanize.SIWithDigits(sats, 1, ""), " ", "") }},
	}
	for day := range chartedDays {
		totals, label := sum(midnight(day), midnight(day+1)), midnight(day).Format("2 Jan")
		f.Chart.Bars = append(f.Chart.Bars, look.Bar{
			Label: label, Value: float64(totals.Amount.Sats()), Tone: tone, Title: label + ": " + sats(totals.Amount),
		})
	}
	return f, err
}

func drawLimit(chart *look.BarChart, daily protocol.Msat) {
	limit := float64(daily.Sats())
	if slices.ContainsFunc(chart.Bars, func(bar look.Bar) bool { return bar.Value*maxHeadroom >= limit }) {
		chart.Limit = look.Bar{Value: limit, Label: "Daily limit"}
	}
}

// liveThenLatest keeps a job that is still open in sight, however many have ended since.
func liveThenLatest(tx *ledger.Tx) (views []job.View, err error) {
	for _, filter := range []ledger.Filter{{Status: job.StatusPending}, {}} {
		jobs, err := tx.List(filter, latestJobs)
		if err != nil {
			return nil, err
		}
		for _, j := range jobs {
			if j.State.Status() != job.StatusPending || filter.Status != "" {
				views = append(views, j.View(tx.Now()))
			}
		}
	}
	return views[:min(len(views), latestJobs)], nil
}

func (d *dashboard) freeze(v *visit) error {
	return v.report("", "", d.pod.Gate.Freeze(v.Context(), rules.ByOwner, ""))
}

func (d *dashboard) unfreeze(v *visit) error {
	return v.report("", "The pod can buy again.", d.pod.Gate.Unfreeze(v.Context()))
}

func (d *dashboard) heartbeat(v *visit) error {
	return v.report("", "The heartbeat was counted.", d.pod.Gate.Heartbeat(v.Context(), rules.ByOwner))
}
