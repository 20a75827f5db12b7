package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

const (
	jobsPerPage = 50
	shownResult = 4000 // characters
)

type jobsPage struct {
	Form     url.Values
	Statuses []job.Status
	Filtered bool
	Jobs     []job.View
	Older    string
}

func (d *dashboard) showJobs(v *visit) error {
	page := jobsPage{Form: v.Form, Statuses: job.Statuses}
	filter, err := filterOf(v)
	if err != nil {
		return v.showAgain("jobs", page, err)
	}
	jobs, err := ledger.Read(v.Context(), d.pod.Ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.List(filter, jobsPerPage+1) })
	if err != nil {
		return err
	}
	if len(jobs) > jobsPerPage {
		jobs = jobs[:jobsPerPage]
		older := v.URL.Query()
		older.Set("before", strconv.FormatInt(jobs[jobsPerPage-1].Seq, 10))
		page.Older = "jobs?" + older.Encode()
	}
	for _, j := range jobs {
		page.Jobs = append(page.Jobs, j.View(d.pod.Ledger.Now()))
	}
	page.Filtered = filter != ledger.Filter{}
	return v.show("jobs", page)
}

func filterOf(v *visit) (filter ledger.Filter, err error) {
	filter.Direction, filter.Status = job.Direction(v.text("direction")), job.Status(v.text("status"))
	filter.Before, _ = strconv.ParseInt(v.text("before"), 10, 64) // only our own links set it
	if key := v.text("with"); key != "" {
		if filter.Counterparty, err = protocol.ParsePubKey(key); err != nil {
			return filter, err
		}
	}
	day := func(field string, daysLater int) time.Time {
		date, mistake := time.ParseInLocation(time.DateOnly, v.text(field), time.Local)
		if mistake == nil {
			return date.AddDate(0, 0, daysLater)
		} else if v.text(field) != "" {
			err = errors.New("write dates like 2030-01-31")
		}
		return time.Time{}
	}
	filter.Since, filter.Until = day("from", 0), day("to", 1)
	return filter, err
}

type jobPage struct {
	job.View
	Timeline    []happening
	Result      string
	ResultSize  int
	ResultCut   bool
	Reviewable  bool
	Review      *ledger.Review
	Cancellable bool
}

// happening is a record of the ledger, in words.
type happening struct {
	At        time.Time
	What, Why string
}

func (d *dashboard) showJob(v *visit) error {
	var page jobPage
	j, err := ledger.Read(v.Context(), d.pod.Ledger, func(tx *ledger.Tx) (job.Job, error) {
		j, err := tx.Job(v.text("id"))
		if err != nil {
			return j, err
		}
		if review, err := tx.Review(&j); err == nil {
			page.Review = &review
		}
		records, err := tx.Timeline(&j)
		page.View, page.Timeline = j.View(tx.Now()), tell(records)
		return j, err
	})
	if err != nil {
		return err
	}
	page.Reviewable = j.Direction == job.Outgoing && page.Status == job.StatusSettled && j.Quote != ""
	page.Cancellable = j.State == job.Invoiced || j.State == job.Held || j.State == job.Running
	if result, err := d.pod.Ledger.Payload(v.Context(), &j, ledger.Result); err == nil {
		if page.ResultSize = len(result.Body); utf8.Valid(result.Body) {
			page.Result = fmt.Sprintf("%.*s", shownResult, result.Body)
		}
		page.ResultCut = len(page.Result) < page.ResultSize
	}
	return v.show("job", page)
}

var happenings = map[string]string{
	string(job.Allowed): "Allowed by the gate", "gate_checked_again": "The gate checked the quote",
	string(job.Referred): "Referred to you", string(job.Reserved): "Price and fee limit reserved",
}

func tell(records []ledger.Record) (told []happening) {
	said := map[string]bool{} // a reason stays with a job through its later moves
	for _, record := range records {
		var detail struct {
			Reason  string
			Reasons []string
		}
		_ = json.Unmarshal(record.Detail, &detail) // a record of another shape has no reason to give
		what, why := happenings[record.Kind], strings.Join(detail.Reasons, "; ")+detail.Reason
		if what == "" {
			what = strings.ReplaceAll(record.Kind, "_", " ")
		}
		if record.Kind == "gate_decided" && len(told) > 0 { // the grounds of the move before it
			told[len(told)-1].Why, said[why] = why, true
			continue
		}
		if said[why] {
			why = ""
		}
		said[why] = true
		told = append(told, happening{record.At, capital(what), why})
	}
	return told
}

func jobLink(v *visit) string { return "job?id=" + url.QueryEscape(v.text("id")) }

func (d *dashboard) cancelSale(v *visit) error {
	return v.report(jobLink(v), "The sale is stopped, and any payment goes back.", d.pod.Seller.Cancel(v.Context(), v.text("id")))
}

func (d *dashboard) review(v *visit) error {
	rating, err := protocol.ParseRating(v.text("rating"))
	if err != nil {
		return v.report(jobLink(v), "", err)
	}
	saved, err := d.pod.Buyer.Review(v.Context(), buyer.Verdict{JobID: v.text("id"), Rating: rating, Comment: v.text("comment"), ByOwner: true})
	if !saved.Published {
		return v.report(jobLink(v), "The review is saved. It is not published, since reviews are off.", err)
	}
	return v.report(jobLink(v), "The review is published.", err)
}
