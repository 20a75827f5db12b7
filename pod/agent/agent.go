// Package agent runs a seller's agent on one job: over HTTP, or as a command
// that is confined so that it cannot reach the pod's secrets.
//
// An agent is run once per call, never retried. Its errors are for the owner's
// log; they may quote the agent and must not be shown to the buyer.
package agent

import (
	"context"
	"fmt"

	"github.com/souk-market/souk/pod/job"
)

// ErrOutputTooLarge fails a job whose result would be cut short.
var ErrOutputTooLarge = fmt.Errorf("the agent's output is larger than %d MiB", job.MaxResult>>20)

// Agent does the work of a service.
type Agent interface {
	// Run does one job, and stops when ctx ends. An error means that the job failed.
	Run(ctx context.Context, work Job) (Result, error)
	// Check cheaply reports whether the agent could take a job now.
	Check(ctx context.Context) error
}

// Job is all that an agent is told.
type Job struct {
	ID           string
	Service      string
	Buyer        string // public key in hex; empty for a stock L402 client
	Instructions string // the owner's
	ContentType  string
	Input        []byte
}

// Result is what the buyer pays for.
type Result struct {
	ContentType string
	Output      []byte
}

// maxComplaint is how much of an agent's own error text is kept for the log.
const maxComplaint = 1024
