package seller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
)

// longestWait ends a request before clients and proxies give up on it.
const longestWait = 28 * time.Second

var errResultGone = l402.Refusal{Cause: job.CauseResultGone, Message: "the result is no longer kept"}

var statusOf = map[job.Cause]int{
	job.CauseInvalidInput:   http.StatusBadRequest,
	job.CauseUnauthorized:   http.StatusUnauthorized,
	job.CauseForbidden:      http.StatusForbidden,
	job.CauseUnknownService: http.StatusNotFound,
	job.CauseConflict:       http.StatusConflict,
	job.CauseUnpaid:         http.StatusGone,
	job.CauseResultGone:     http.StatusGone,
	job.CauseWorkFailed:     http.StatusBadGateway,
	job.CauseInterrupted:    http.StatusBadGateway,
	job.CauseDeadline:       http.StatusGatewayTimeout,
	job.CauseBusy:           http.StatusServiceUnavailable,
	job.CauseUnavailable:    http.StatusServiceUnavailable,
}

// hasOutcome does not wait for the node to confirm a cancellation.
func hasOutcome(j job.Job) bool { return j.State.IsFinal() || j.Cause != "" }

// replyWhen answers with the job's challenge, result or failure, once it is ready.
func (s *Seller) replyWhen(w http.ResponseWriter, r *http.Request, id string, ready func(job.Job) bool) error {
	ctx, cancel := context.WithTimeout(r.Context(), longestWait)
	defer cancel()
	j, err := s.ledger.AwaitStaged(ctx, id, ready)
	w.Header().Set(l402.HeaderJob, id)
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case errors.Is(err, context.DeadlineExceeded) && j.State == job.Drafted:
		return unavailable("the provider's Lightning node is not answering") // a 202 would pass for a free result
	case errors.Is(err, context.DeadlineExceeded):
		w.Header().Set("Retry-After", "1")
		writeJSON(w, http.StatusAccepted, map[string]any{"job_id": id, "status": job.StatusPending})
	case err != nil:
		return err
	case j.State == job.Invoiced:
		w.Header().Set("WWW-Authenticate", l402.Challenge{Macaroon: j.Macaroon, Invoice: j.Invoice}.Header())
		writeJSON(w, http.StatusPaymentRequired,
			l402.Bill{JobID: id, Amount: j.Amount, Invoice: j.Invoice, Macaroon: j.Macaroon, Quote: json.RawMessage(j.Quote)})
	case j.State == job.Earned || j.State == job.Settling:
		return s.writeResult(w, r, &j)
	default:
		return l402.Refusal{Cause: j.Cause, Message: j.Reason}
	}
	return nil
}

func (s *Seller) writeResult(w http.ResponseWriter, r *http.Request, j *job.Job) error {
	result, err := s.ledger.Payload(r.Context(), j, ledger.Result)
	if errors.Is(err, ledger.ErrNotFound) {
		return errResultGone
	} else if err != nil {
		return err
	}
	if !j.Proof.IsZero() {
		w.Header().Set(l402.HeaderProof, j.Proof.Hex())
	}
	w.Header().Set("Content-Type", cmp.Or(result.ContentType, "application/octet-stream"))
	w.Header().Set("Content-Length", fmt.Sprint(len(result.Body)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "sandbox")
	_, _ = w.Write(result.Body) // a buyer who hung up can come back
	return nil
}

func (s *Seller) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		message := fmt.Sprintf("the input is larger than %d bytes", job.MaxInput)
		writeJSON(w, http.StatusRequestEntityTooLarge, l402.Refusal{Cause: job.CauseInvalidInput, Message: message})
		return
	}
	refusal, meantForBuyer := errors.AsType[l402.Refusal](err)
	if !meantForBuyer {
		if hungUp := r.Context().Err() != nil || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded); !hungUp {
			s.options.Logger.Error("a job request failed", "error", err)
		}
		refusal = l402.Refusal{Cause: job.CauseUnavailable, Message: "the provider cannot answer now"}
	}
	status := cmp.Or(statusOf[refusal.Cause], http.StatusBadGateway)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	writeJSON(w, status, refusal)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
