package ledger

import (
	"cmp"
	"context"
	"iter"
	"math"
	"time"

	"github.com/souk-market/souk/pod/job"
)

const pageSize = 500

// Filter selects jobs. Zero fields select everything.
type Filter struct {
	Direction    job.Direction
	Status       job.Status
	Counterparty string
	Since, Until time.Time // of creation; Until is excluded
	Before       int64     // the Seq of the last job of the previous page
}

// List returns up to limit jobs, newest first.
func (tx *Tx) List(filter Filter, limit int) ([]job.Job, error) {
	within, err := tx.spanOf(filter)
	if err != nil {
		return nil, err
	}
	return tx.list(filter, within, limit)
}

// span bounds a search, by Seq and by date.
type span struct{ first, last, since, until int64 }

func (tx *Tx) spanOf(filter Filter) (s span, err error) {
	s = span{last: cmp.Or(filter.Before, math.MaxInt64) - 1, since: filter.Since.UnixMilli(), until: math.MaxInt64}
	if !filter.Until.IsZero() {
		s.until = filter.Until.UnixMilli()
	} else if filter.Since.IsZero() {
		return s, nil
	}
	err = tx.Get([]any{&s.first, &s.last}, `SELECT coalesce(min(block) * 256, 1), coalesce(min(max(block) * 256 + 255, ?), 0)
		FROM job_dates WHERE latest >= ? / 60000 AND earliest <= ? / 60000`, s.last, s.since, s.until)
	return s, err
}

func (tx *Tx) list(filter Filter, within span, limit int) ([]job.Job, error) {
	where, args := "seq BETWEEN ? AND ?", []any{within.first, within.last}
	and := func(condition string, values ...any) {
		where, args = where+" AND "+condition, append(args, values...)
	}
	index := "NOT INDEXED"
	if filter.Direction != "" || filter.Status != "" || filter.Counterparty != "" {
		// Naming every value of an open column lets one index serve any of the filters.
		index = "INDEXED BY jobs_by_status"
		and("direction IN (?, ?)", oneOrAll(filter.Direction, job.Outgoing, job.Incoming)...)
		and("status IN (?, ?, ?, ?)", oneOrAll(filter.Status, job.Statuses...)...)
	}
	if filter.Counterparty != "" {
		index = "INDEXED BY jobs_by_counterparty"
		and("counterparty_pubkey = ?", filter.Counterparty)
	}
	and("created_at >= ? AND created_at < ?", within.since, within.until)
	return tx.jobs(selectJobs+"WHERE seq IN (SELECT seq FROM jobs "+index+" WHERE "+where+
		" ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC", append(args, limit)...)
}

// oneOrAll always gives as many values as there are, so that the query stays the same.
func oneOrAll[T comparable](chosen T, all ...T) (values []any) {
	var none T
	for _, value := range all {
		if chosen != none {
			value = chosen
		}
		values = append(values, value)
	}
	return values
}

// All yields every matching job, newest first, holding only a page at a time.
func (l *Ledger) All(ctx context.Context, filter Filter) iter.Seq2[job.Job, error] {
	return func(yield func(job.Job, error) bool) {
		// Finding the span takes longer as the ledger grows, so it is not done for each page.
		within, err := Read(ctx, l, func(tx *Tx) (span, error) { return tx.spanOf(filter) })
		for err == nil {
			var page []job.Job
			page, err = Read(ctx, l, func(tx *Tx) ([]job.Job, error) { return tx.list(filter, within, pageSize) })
			for _, j := range page {
				if !yield(j, nil) {
					return
				}
				within.last = j.Seq - 1
			}
			if err == nil && len(page) < pageSize {
				return
			}
		}
		yield(job.Job{}, err)
	}
}
