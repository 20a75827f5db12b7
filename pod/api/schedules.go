package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/schedule"
)

// NewSchedule is a schedule and the input of each of its purchases.
type NewSchedule struct {
	schedule.Schedule
	Input       json.RawMessage `json:"input,omitempty" doc:"A string is sent as text, and anything else as JSON."`
	InputBase64 []byte          `json:"input_base64,omitempty" doc:"Bytes, in place of input."`
}

type schedulePath struct {
	Name string `path:"name" maxLength:"40"`
}

type runsInput struct {
	State schedule.RunState `query:"state" enum:"queued,buying,done,dead,dropped" doc:"dead gives the dead-letter list."`
}

type runPath struct {
	ID int64 `path:"id"`
}

func (s *server) registerSchedules() {
	schedules := s.pod.Schedules
	route(s, forOwner, operation(http.MethodGet, "/v1/schedules", "list_schedules", "List the schedules"),
		func(ctx context.Context, _ *none) ([]schedule.Status, error) { return schedules.List(ctx) })

	add := operation(http.MethodPost, "/v1/schedules", "add_schedule", "Add a schedule")
	add.MaxBodyBytes = client.MaxOrderSize
	route(s, forOwner, add, func(ctx context.Context, in *body[NewSchedule]) (schedule.Status, error) {
		input, err := payloadOf(client.Order{Input: in.Body.Input, InputBase64: in.Body.InputBase64, ContentType: in.Body.ContentType})
		if err != nil {
			return schedule.Status{}, err
		}
		in.Body.ContentType = input.ContentType
		return schedules.Add(ctx, in.Body.Schedule, input.Body)
	})

	thenList := func(change func(context.Context, string) error) func(context.Context, *schedulePath) ([]schedule.Status, error) {
		return func(ctx context.Context, in *schedulePath) ([]schedule.Status, error) {
			if err := change(ctx, in.Name); err != nil {
				return nil, err
			}
			return schedules.List(ctx)
		}
	}
	route(s, forOwner, operation(http.MethodPost, "/v1/schedules/{name}/pause", "pause_schedule", "Pause a schedule"), thenList(schedules.Pause))
	route(s, forOwner, operation(http.MethodPost, "/v1/schedules/{name}/resume", "resume_schedule", "Resume a schedule"), thenList(schedules.Resume))
	route(s, forOwner, operation(http.MethodDelete, "/v1/schedules/{name}", "remove_schedule", "Remove a schedule"), thenList(schedules.Remove))

	route(s, forOwner, operation(http.MethodGet, "/v1/schedule-runs", "list_runs", "List the latest scheduled purchases"),
		func(ctx context.Context, in *runsInput) ([]schedule.Run, error) { return schedules.Runs(ctx, in.State) })
	route(s, forOwner, operation(http.MethodPost, "/v1/schedule-runs/{id}/retry", "retry_run", "Queue a dead run again"),
		func(ctx context.Context, in *runPath) ([]schedule.Run, error) {
			if err := schedules.Retry(ctx, in.ID); err != nil {
				return nil, err
			}
			return schedules.Runs(ctx, "")
		})
}
