package seller

import (
	"context"
	"errors"

	"github.com/souk-market/souk/pod/agent"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
)

const missedDeadline = "the job was not done by its deadline"

// startWork is the step for job.Held.
func (s *Seller) startWork(ctx context.Context, j *job.Job) error {
	return s.work(ctx, j, func() error { return s.driver.Move(j, job.WorkStarted) })
}

// resumeWork is the step for job.Running, which is reached only when the
// agent's outcome was lost. The agent may have acted on the job already.
func (s *Seller) resumeWork(ctx context.Context, j *job.Job) error {
	if service := s.service(j.Target); service != nil && service.terms.Repeatable {
		return s.work(ctx, j, func() error { return nil })
	}
	return s.giveBack(ctx, j, job.Failed, job.CauseInterrupted, "the provider was interrupted during the job")
}

// work waits for all that the agent needs, calls begin, and runs the agent.
func (s *Seller) work(ctx context.Context, j *job.Job, begin func() error) error {
	service := s.service(j.Target)
	if service == nil {
		return s.giveBack(ctx, j, job.Failed, job.CauseInterrupted, "the service was withdrawn")
	}
	working, cancel := context.WithTimeout(ctx, j.Deadline.Sub(s.ledger.Now()))
	defer cancel()
	result, err := s.runAgent(working, service, j, begin)
	failure, agentFailed := errors.AsType[agentError](err)
	switch {
	case err == nil:
		return s.driver.Commit(j, func(tx *ledger.Tx, j *job.Job) error {
			if err := tx.Move(j, job.ResultSaved); err != nil {
				return err
			}
			return tx.PutPayload(j, ledger.Result, result)
		})
	case ctx.Err() != nil:
		return ctx.Err()
	case working.Err() != nil:
		return s.giveBack(ctx, j, job.TimedOut, job.CauseDeadline, missedDeadline)
	case agentFailed:
		s.options.Logger.Warn("the agent failed, so the buyer pays nothing", "job", j.ID, "service", service.listing.Service, "error", failure.error)
		return s.giveBack(ctx, j, job.Failed, job.CauseWorkFailed, "the provider's agent failed")
	default:
		return err
	}
}

type agentError struct{ error }

func (s *Seller) runAgent(ctx context.Context, service *Service, j *job.Job, begin func() error) (job.Payload, error) {
	if j.Preimage.IsZero() {
		select {
		case j.Preimage = <-s.roster.revelation(j.ID):
		case <-ctx.Done():
			return job.Payload{}, ctx.Err()
		}
	}
	select {
	case service.slots <- struct{}{}:
		defer func() { <-service.slots }()
	case <-ctx.Done():
		return job.Payload{}, ctx.Err()
	}
	input, err := s.ledger.Payload(ctx, j, ledger.Input)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return job.Payload{}, err
	}
	if err := begin(); err != nil {
		return job.Payload{}, err
	}
	result, err := service.agent.Run(ctx, agent.Job{
		ID: j.ID, Service: service.listing.Service, Buyer: j.Counterparty, Instructions: service.terms.Instructions,
		ContentType: input.ContentType, Input: input.Body,
	})
	if err != nil {
		return job.Payload{}, agentError{err}
	}
	return job.Payload{ContentType: result.ContentType, Body: result.Output}, ctx.Err()
}
