package web

import (
	"context"
	"net/url"
	"strconv"

	"github.com/souk-market/souk/pod/schedule"
)

const shownRuns = 20

type schedulesPage struct {
	Schedules []schedule.Status
	Runs      []schedule.Run // the dead first
	Form      url.Values
}

func (d *dashboard) schedulesPage(v *visit) (page schedulesPage, err error) {
	page.Form = v.PostForm
	if page.Schedules, err = d.pod.Schedules.List(v.Context()); err != nil {
		return page, err
	}
	if page.Runs, err = d.pod.Schedules.Runs(v.Context(), schedule.Dead); err != nil {
		return page, err
	}
	latest, err := d.pod.Schedules.Runs(v.Context(), "")
	for _, run := range latest[:min(len(latest), shownRuns)] {
		if run.State != schedule.Dead {
			page.Runs = append(page.Runs, run)
		}
	}
	return page, err
}

func (d *dashboard) showSchedules(v *visit) error {
	page, err := d.schedulesPage(v)
	if err != nil {
		return err
	}
	return v.show("schedules", page)
}

func (d *dashboard) addSchedule(v *visit) error {
	wanted := schedule.Schedule{
		Name: v.text("name"), Cron: v.text("cron"), TimeZone: v.text("time_zone"), Address: v.text("address"), ContentType: "text/plain; charset=utf-8",
	}
	if v.text("json") != "" {
		wanted.ContentType = "application/json"
	}
	mistake := wanted.MaxPrice.Set(v.text("max_price"))
	if mistake == nil {
		_, mistake = d.pod.Schedules.Add(v.Context(), wanted, []byte(v.text("input")))
	}
	if mistake == nil {
		return v.report("schedules", "The schedule is added.", nil)
	}
	page, err := d.schedulesPage(v)
	if err != nil {
		return err
	}
	return v.showAgain("schedules", page, mistake)
}

func (d *dashboard) alterSchedule(v *visit) error {
	s := d.pod.Schedules
	alter, known := map[string]func(context.Context, string) error{"paused": s.Pause, "resumed": s.Resume, "removed": s.Remove}[v.text("be")]
	if !known {
		return errNoPage
	}
	return v.report("schedules", "The schedule is "+v.text("be")+".", alter(v.Context(), v.text("name")))
}

func (d *dashboard) retryRun(v *visit) error {
	id, err := strconv.ParseInt(v.text("id"), 10, 64)
	if err == nil {
		err = d.pod.Schedules.Retry(v.Context(), id)
	}
	return v.report("schedules", "The run is queued again.", err)
}
