package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/souk-market/souk/pod/client"
)

const defaultResults = 10

type findArguments struct {
	Tag          string `json:"tag,omitempty" doc:"A hashtag, such as translation."`
	Words        string `json:"q,omitempty" doc:"Words that must all appear."`
	MaxPriceSats int64  `json:"max_price_sats,omitempty" minimum:"0"`
	Limit        int    `json:"limit,omitempty" minimum:"1" maximum:"100" doc:"10 by default."`
}

// JobArgument names a purchase. huma reads an embedded type only if it is exported.
type JobArgument struct {
	JobID string `json:"job_id" pattern:"^[0-9a-f]{1,64}$" patternDescription:"a job_id that buy returned"`
}

type getJobArguments struct {
	JobArgument
	WaitSeconds int `json:"wait_seconds,omitempty" minimum:"0" maximum:"600" doc:"How long to wait for the job to end."`
	Offset      int `json:"offset,omitempty" minimum:"0" doc:"Where to go on reading a long result."`
}

type reviewArguments struct {
	JobArgument
	client.Rating
}

func addTools(server *mcp.Server, connect connector) {
	looks := &mcp.ToolAnnotations{ReadOnlyHint: true}
	repeatable := &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true}
	add(server, connect, mcp.Tool{
		Name: "find_services", Annotations: looks,
		Description: "Find services for sale, best first. rank runs from 0 to 100 and rests on reviews that carry proof of payment.",
	}, findServices)
	add(server, connect, mcp.Tool{
		Name: "buy",
		Description: "Buy one job with real money, paid only if it succeeds. Returns the result, or says that the purchase waits for your owner. " +
			"Give max_price_sats, and an idempotency_key so that a retry pays once.",
	}, buy)
	add(server, connect, mcp.Tool{Name: "get_job", Annotations: looks, Description: "Get a purchase, and its result once there is one."}, getJob)
	add(server, connect, mcp.Tool{
		Name: "review", Annotations: repeatable,
		Description: "Rate a job that you paid for. The review is public, and replaces your earlier one of that job.",
	}, review)
	add(server, connect, mcp.Tool{
		Name: "get_budget", Annotations: looks, Description: "Get what you may still spend, and your owner's instructions.",
	}, getBudget)
	add(server, connect, mcp.Tool{Name: "cancel_job", Annotations: repeatable, Description: "Withdraw a purchase that is waiting."}, cancelJob)
	add(server, connect, mcp.Tool{
		Name: "heartbeat", Annotations: repeatable, Description: "Keep the pod from freezing. Needed only if get_budget gives heartbeat_due.",
	}, heartbeat)
}

func findServices(ctx context.Context, pod *client.Client, in findArguments) (*mcp.CallToolResult, error) {
	search := client.Search{Text: in.Words, MaxPriceSats: in.MaxPriceSats, Limit: cmp.Or(in.Limit, defaultResults)}
	if in.Tag != "" {
		search.Tags = []string{in.Tag}
	}
	found, err := pod.Find(ctx, search)
	return servicesReply(found), err
}

func buy(ctx context.Context, pod *client.Client, order client.Order) (*mcp.CallToolResult, error) {
	order.IdempotencyKey = cmp.Or(order.IdempotencyKey, rand.Text())
	bought, err := pod.Buy(ctx, order)
	if errors.Is(err, client.ErrUnanswered) {
		return failure(err, fmt.Sprintf("The purchase may be under way: repeat it only with idempotency_key %q.", order.IdempotencyKey)), nil
	}
	return jobReply(bought, 0), err
}

func getJob(ctx context.Context, pod *client.Client, in getJobArguments) (*mcp.CallToolResult, error) {
	bought, err := pod.Job(ctx, in.JobID, time.Duration(in.WaitSeconds)*time.Second)
	return jobReply(bought, in.Offset), err
}

func cancelJob(ctx context.Context, pod *client.Client, in JobArgument) (*mcp.CallToolResult, error) {
	var cancelled client.Job
	err := pod.Do(ctx, http.MethodPost, "/v1/jobs/"+url.PathEscape(in.JobID)+"/cancel", nil, &cancelled)
	return reply(purchase{JobID: cancelled.ID, State: cancelled.State, Status: cancelled.Status, Reason: cancelled.Reason}), err
}

func review(ctx context.Context, pod *client.Client, in reviewArguments) (*mcp.CallToolResult, error) {
	rated, err := pod.Review(ctx, in.JobID, in.Rating)
	return reply(rated), err
}

func getBudget(ctx context.Context, pod *client.Client, _ struct{}) (*mcp.CallToolResult, error) {
	return budgetAfter(ctx, pod, http.MethodGet, "/v1/budget")
}

func heartbeat(ctx context.Context, pod *client.Client, _ struct{}) (*mcp.CallToolResult, error) {
	return budgetAfter(ctx, pod, http.MethodPost, "/v1/heartbeat")
}
