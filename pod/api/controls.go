package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/protocol"
)

// Remark is an optional reason.
type Remark struct {
	Reason string `json:"reason,omitempty" maxLength:"200"`
}

// RulesChange replaces the rules that the owner last saw.
type RulesChange struct {
	Rules    rules.Rules `json:"rules"`
	Revision int         `json:"revision" doc:"Of the rules being replaced."`
}

// TierChange names a tier.
type TierChange struct {
	Level int `json:"level" minimum:"0" maximum:"4"`
}

// Question is a purchase to judge without making it.
type Question struct {
	client.Order
	Origin string `json:"origin,omitempty" enum:"agent,owner,schedule" default:"agent"`
	Route  bool   `json:"route,omitempty" doc:"Also send the input to the provider for an invoice, which stays unpaid, and estimate the route."`
}

// Answer is what the gate would do.
type Answer struct {
	rules.Judgement
	Intent       job.Intent `json:"intent"`
	Route        *Route     `json:"route,omitempty"`
	RouteProblem string     `json:"route_problem,omitempty"`
}

// Route is an estimate from the node's view of the network.
type Route struct {
	Hops     int           `json:"hops"`
	Fee      protocol.Msat `json:"fee_msat"`
	TimeLock uint32        `json:"time_lock" doc:"In blocks."`
}

type remarkInput struct{ Body *Remark }

func (r *Remark) reason() string {
	if r == nil {
		return ""
	}
	return r.Reason
}

type rejectInput struct {
	JobPath
	Body *Remark
}

// steer adds a route that changes the gate, and answers with where the gate then stands.
func steer[In any](s *server, role string, operation huma.Operation, change func(context.Context, *In) error) {
	route(s, role, operation, func(ctx context.Context, in *In) (policy.Budget, error) {
		if err := change(ctx, in); err != nil {
			return policy.Budget{}, err
		}
		return s.pod.Gate.Budget(ctx)
	})
}

func (s *server) registerControls() {
	gate := s.pod.Gate
	route(s, forAgent, operation(http.MethodGet, "/v1/budget", "get_budget", "Get the limits and what is left of them"),
		func(ctx context.Context, _ *none) (policy.Budget, error) { return gate.Budget(ctx) })
	route(s, forAgent, operation(http.MethodPost, "/v1/jobs/{job_id}/cancel", "cancel_job", "Withdraw a purchase of the agent's that is waiting"),
		func(ctx context.Context, in *JobPath) (client.Job, error) {
			return s.jobAfter(ctx, in.JobID, gate.Cancel(ctx, in.JobID))
		})
	steer(s, forAgent, operation(http.MethodPost, "/v1/heartbeat", "heartbeat", "Keep the dead man's switch from freezing the pod"),
		func(ctx context.Context, _ *none) error { return gate.Heartbeat(ctx, caller(ctx)) })
	steer(s, forAgent, operation(http.MethodPost, "/v1/freeze", "freeze", "Stop all purchases until the owner unfreezes"),
		func(ctx context.Context, in *remarkInput) error {
			return gate.Freeze(ctx, caller(ctx), in.Body.reason())
		})

	steer(s, forOwner, operation(http.MethodPost, "/v1/unfreeze", "unfreeze", "Let purchases through again"),
		func(ctx context.Context, _ *none) error { return gate.Unfreeze(ctx) })
	steer(s, forOwner, operation(http.MethodPost, "/v1/revoke", "revoke", "Freeze, and revoke the agent's token"),
		func(ctx context.Context, _ *none) error { return gate.Revoke(ctx, s.pod.Vault) })
	steer(s, forOwner, operation(http.MethodPut, "/v1/tier", "set_tier", "Move the agent to a tier"),
		func(ctx context.Context, in *body[TierChange]) error { return gate.SetTier(ctx, in.Body.Level) })

	route(s, forOwner, operation(http.MethodGet, "/v1/approvals", "list_approvals", "List the purchases that are waiting"),
		func(ctx context.Context, _ *none) ([]policy.Approval, error) { return gate.Approvals(ctx) })
	route(s, forOwner, operation(http.MethodPost, "/v1/approvals/{job_id}/approve", "approve", "Approve a waiting purchase"),
		func(ctx context.Context, in *JobPath) (client.Job, error) {
			return s.jobAfter(ctx, in.JobID, gate.Approve(ctx, in.JobID))
		})
	route(s, forOwner, operation(http.MethodPost, "/v1/approvals/{job_id}/reject", "reject", "Reject a waiting purchase"),
		func(ctx context.Context, in *rejectInput) (client.Job, error) {
			return s.jobAfter(ctx, in.JobID, gate.Reject(ctx, in.JobID, in.Body.reason()))
		})
	s.registerPolicy()
}

func (s *server) registerPolicy() {
	gate := s.pod.Gate
	route(s, forOwner, operation(http.MethodGet, "/v1/policy", "get_policy", "Get the limits and the policy"),
		func(ctx context.Context, _ *none) (policy.Settings, error) { return gate.Settings(ctx) })
	route(s, forOwner, operation(http.MethodPut, "/v1/policy", "set_policy", "Replace the limits and the policy"),
		func(ctx context.Context, in *body[RulesChange]) (policy.Settings, error) {
			if err := gate.SetRules(ctx, in.Body.Rules, in.Body.Revision); err != nil {
				return policy.Settings{}, err
			}
			return gate.Settings(ctx)
		})
	route(s, forOwner, operation(http.MethodPost, "/v1/policy/preview", "preview_policy", "Show what new rules would change"),
		func(ctx context.Context, in *body[rules.Rules]) (rules.Preview, error) {
			return gate.Preview(ctx, in.Body)
		})
	route(s, forOwner, operation(http.MethodGet, "/v1/policy/templates", "list_templates", "List the ready-made policies"),
		func(context.Context, *none) ([]rules.TemplateInfo, error) { return rules.Templates(), nil })
	route(s, forOwner, operation(http.MethodPost, "/v1/policy/check", "check_policy", "Explain a decision without paying"), s.check)
}

func (s *server) jobAfter(ctx context.Context, id string, err error) (client.Job, error) {
	if err != nil {
		return client.Job{}, err
	}
	return s.awaitJob(ctx, id, 0)
}

func (s *server) check(ctx context.Context, in *body[Question]) (answer Answer, err error) {
	order, err := orderOf(in.Body.Origin, in.Body.Order)
	if err != nil {
		return answer, err
	}
	if answer.Intent, err = s.pod.Buyer.Intend(ctx, order); err != nil {
		return answer, err
	}
	if answer.Judgement, err = s.pod.Gate.Check(ctx, answer.Intent); err != nil || !in.Body.Route {
		return answer, err
	}
	if found, err := s.pod.Buyer.Estimate(ctx, order, answer.Intent); err != nil {
		answer.RouteProblem = err.Error()
	} else {
		answer.Route = &Route{found.Hops, found.Fee, found.TimeLock}
	}
	return answer, nil
}
