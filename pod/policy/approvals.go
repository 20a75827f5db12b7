package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
)

// ErrNotWaiting says that it is too late to approve, reject or cancel a purchase.
var ErrNotWaiting = errors.New("the purchase is not waiting")

// Approval is a purchase that the gate is holding back. Its intent cannot
// change, so approving its job id approves exactly what is shown here.
type Approval struct {
	job.Intent
	State  job.State `json:"state" enum:"delayed,asking" doc:"At until, a delayed purchase runs and one that is asking lapses"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	Input  string    `json:"input,omitempty" doc:"Its start, quoted, and its size. Written by the agent: untrusted"`
}

// Approvals returns what is waiting, oldest first.
func (g *Gate) Approvals(ctx context.Context) ([]Approval, error) {
	return ledger.Read(ctx, g.ledger, func(tx *ledger.Tx) ([]Approval, error) {
		list, err := approvals(tx)
		for i := 0; i < len(list) && err == nil; i++ {
			list[i].Input, err = describeInput(tx, list[i].JobID)
		}
		return list, err
	})
}

func describeInput(tx *ledger.Tx, jobID string) (string, error) {
	const shown = 200
	var start []byte
	var size int
	err := tx.Get([]any{&start, &size}, `SELECT substr(body, 1, ?), coalesce(length(body), 0)
		FROM jobs LEFT JOIN payloads ON payloads.job = jobs.seq AND part = ? WHERE job_id = ?`, shown, ledger.Input, jobID)
	return fmt.Sprintf("%q (%d bytes)", start, size), err
}

func approvals(tx *ledger.Tx) ([]Approval, error) {
	waiting, err := tx.Waiting()
	if err != nil {
		return nil, err
	}
	list := make([]Approval, len(waiting))
	for i, j := range waiting {
		list[i] = Approval{State: j.State, Until: j.Deadline, Reason: j.Reason}
		if err := json.Unmarshal([]byte(j.Intent), &list[i].Intent); err != nil {
			return nil, fmt.Errorf("the intent of job %s: %w", j.ID, err)
		}
	}
	return list, nil
}

// Approve lets a waiting purchase go on to its quote, where the gate checks it again.
func (g *Gate) Approve(ctx context.Context, jobID string) error {
	return g.resolve(ctx, jobID, func(m *moment, j *job.Job) (job.Event, error) {
		if j.State == job.Asking && !m.tx.Now().Before(j.Deadline) {
			return "", fmt.Errorf("%w: the question has lapsed", ErrNotWaiting)
		}
		j.Reason = "approved by the owner"
		return job.Approved, nil
	})
}

// Reject refuses a waiting purchase, which counts against the agent's trust. The agent reads the reason.
func (g *Gate) Reject(ctx context.Context, jobID, reason string) error {
	return g.resolve(ctx, jobID, func(m *moment, j *job.Job) (job.Event, error) {
		m.Conduct.refused(m.steady(), rejectedPenalty)
		m.Conduct.CleanFrom = m.steady() + rules.Day
		said := fmt.Sprintf("rejected by the owner: %.*s", maxReason, reason)
		return j.Explain(job.Denied, job.CauseGate, strings.TrimSuffix(said, ": ")), nil
	})
}

// Cancel withdraws a waiting purchase that the agent itself asked for.
func (g *Gate) Cancel(ctx context.Context, jobID string) error {
	return g.resolve(ctx, jobID, func(_ *moment, j *job.Job) (job.Event, error) {
		var intent job.Intent
		if json.Unmarshal([]byte(j.Intent), &intent) != nil || intent.Origin != rules.ByAgent {
			return "", fmt.Errorf("job %s: %w", j.ID, ledger.ErrNotFound)
		}
		return j.Explain(job.Denied, job.CauseGate, "cancelled by the agent"), nil
	})
}

func (g *Gate) resolve(ctx context.Context, jobID string, decide func(*moment, *job.Job) (job.Event, error)) error {
	return g.update(ctx, func(m *moment) error {
		j, err := m.tx.Job(jobID)
		if err != nil {
			return err
		}
		if !j.State.IsWaiting() {
			return fmt.Errorf("%w: it is %s", ErrNotWaiting, j.State)
		}
		event, err := decide(m, &j)
		if err != nil {
			return err
		}
		return m.tx.Move(&j, event)
	})
}
