package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

type ledgerInput struct {
	Direction    job.Direction `query:"direction" enum:"outgoing,incoming"`
	Status       job.Status    `query:"status" enum:"pending,settled,cancelled,expired"`
	Counterparty string        `query:"counterparty" pattern:"^[0-9a-f]{64}$"`
	Since        time.Time     `query:"since"`
	Until        time.Time     `query:"until"`
	Cursor       int64         `query:"cursor" minimum:"0"`
	Limit        int           `query:"limit" minimum:"1" maximum:"500" default:"50"`
}

// LedgerPage is some of a pod's jobs.
type LedgerPage struct {
	Jobs       []job.View `json:"jobs" doc:"Newest first."`
	NextCursor int64      `json:"next_cursor,omitempty"`
}

func (s *server) registerBooks() {
	route(s, forOwner, operation(http.MethodGet, "/v1/ledger", "list_ledger", "List purchases and sales"), s.listLedger)
	route(s, forOwner, operation(http.MethodGet, "/v1/ledger/{job_id}", "get_ledger_entry", "Get a job's timeline"),
		func(ctx context.Context, in *JobPath) (ledger.Entry, error) { return s.pod.Ledger.Entry(ctx, in.JobID) })
	route(s, forOwner, operation(http.MethodPost, "/v1/sales/{job_id}/cancel", "cancel_sale", "Stop a sale and give its payment back"),
		func(ctx context.Context, in *JobPath) (ledger.Entry, error) {
			if err := s.pod.Seller.Cancel(ctx, in.JobID); err != nil {
				return ledger.Entry{}, err
			}
			return s.pod.Ledger.Entry(ctx, in.JobID)
		})
	route(s, forOwner, huma.Operation{
		OperationID: "list_unpublished_reviews", Method: http.MethodGet, Path: "/v1/reviews/unpublished", Summary: "List the latest reviews that were held back",
		Description: "The owner publishes one by reviewing its job.",
	}, func(ctx context.Context, _ *none) ([]ledger.Review, error) {
		return ledger.Read(ctx, s.pod.Ledger, func(tx *ledger.Tx) ([]ledger.Review, error) { return tx.UnpublishedReviews(100) })
	})
	route(s, forOwner, operation(http.MethodGet, "/v1/doctor", "doctor", "Examine every part of the pod"),
		func(ctx context.Context, _ *none) ([]pod.Finding, error) { return s.pod.Doctor(ctx), nil })
}

func (s *server) listLedger(ctx context.Context, in *ledgerInput) (LedgerPage, error) {
	filter := ledger.Filter{Direction: in.Direction, Status: in.Status, Counterparty: in.Counterparty, Since: in.Since, Until: in.Until, Before: in.Cursor}
	jobs, err := ledger.Read(ctx, s.pod.Ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.List(filter, in.Limit) })
	page := LedgerPage{Jobs: make([]job.View, len(jobs))}
	for i, j := range jobs {
		page.Jobs[i] = j.View(s.pod.Ledger.Now())
	}
	if len(jobs) == in.Limit {
		page.NextCursor = jobs[len(jobs)-1].Seq
	}
	return page, err
}
