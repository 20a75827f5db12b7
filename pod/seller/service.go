package seller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/souk-market/souk/pod/agent"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/protocol"
)

// Defaults for a service.
const (
	// DefaultTimeout fits within the 30 seconds that the least patient stock client waits.
	DefaultTimeout = 25 * time.Second
	DefaultMaxJobs = 64
)

const (
	agentCheckTimeout = 2 * time.Second
	agentCheckLasts   = time.Second
)

// Terms say how a service's agent is run.
type Terms struct {
	Instructions string
	Timeout      time.Duration
	MaxJobs      int // running at once
	// Repeatable lets a job that a crash interrupted run again.
	Repeatable bool
}

// Service is a listing and the agent behind it.
type Service struct {
	listing   protocol.Listing
	terms     Terms
	agent     agent.Agent
	schema    *jsonschema.Resolved
	slots     chan struct{}
	checkedAt atomic.Int64
}

// NewService fails if the listing's input schema is not one.
func NewService(listing protocol.Listing, worker agent.Agent, terms Terms) (*Service, error) {
	terms.Timeout, terms.MaxJobs = cmp.Or(terms.Timeout, DefaultTimeout), cmp.Or(terms.MaxJobs, DefaultMaxJobs)
	service := &Service{listing: listing, terms: terms, agent: worker, slots: make(chan struct{}, terms.MaxJobs)}
	if len(listing.InputSchema) > 0 {
		var schema jsonschema.Schema
		err := json.Unmarshal(listing.InputSchema, &schema)
		if err == nil {
			service.schema, err = schema.Resolve(nil)
		}
		if err != nil {
			return nil, fmt.Errorf("input_schema is not a JSON Schema: %w", err)
		}
	}
	return service, nil
}

// Listing is what the service publishes.
func (s *Service) Listing() protocol.Listing { return s.listing }

// CheckAgent reports whether the agent could take a job. A good answer is believed for a second.
func (s *Service) CheckAgent(ctx context.Context) error {
	if time.Since(time.Unix(0, s.checkedAt.Load())).Abs() < agentCheckLasts {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, agentCheckTimeout)
	defer cancel()
	err := s.agent.Check(ctx)
	if err == nil {
		s.checkedAt.Store(time.Now().UnixNano())
	}
	return err
}

func (s *Service) checkInput(input []byte) error {
	if s.schema == nil {
		return nil
	}
	var value any
	err := json.Unmarshal(input, &value)
	if err == nil {
		err = s.schema.Validate(value)
	}
	if err != nil {
		return l402.Refusal{Cause: job.CauseInvalidInput, Message: fmt.Sprintf("the input does not fit the listing's input_schema: %.400s", err)}
	}
	return nil
}

// timeLock is the final hop's, in blocks. The node gives a held payment back
// some blocks before it runs out, so it allows for that and for blocks coming
// three times as fast as usual.
func timeLock(timeout time.Duration) uint32 {
	const margin, blockTime = 48, 10 * time.Minute
	return margin + uint32(3*timeout/blockTime)
}
