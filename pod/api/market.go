package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

const defaultWait = 45 * time.Second

// JobPath names a job in a route. huma reads an embedded type only if it is exported.
type JobPath struct {
	JobID string `path:"job_id" maxLength:"64"`
}

type buyInput struct {
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" doc:"The same as idempotency_key."`
	Body           client.Order
}

type jobInput struct {
	JobPath
	WaitSeconds int `query:"wait_seconds" minimum:"0" maximum:"600" doc:"How long to wait for the job to end."`
}

type reviewInput struct {
	JobPath
	Body client.Rating
}

func (s *server) registerMarket() {
	route(s, forAgent, operation(http.MethodGet, "/v1/services", "find_services", "Find services, best first"), s.find)
	route(s, forAgent, huma.Operation{
		OperationID: "buy", Method: http.MethodPost, Path: "/v1/jobs", Summary: "Buy one job, paying only if it succeeds",
		Description: "Returns when the job ends or the wait is over, and at once if the owner's gate holds it back.", MaxBodyBytes: client.MaxOrderSize,
	}, s.buy)
	route(s, forAgent, operation(http.MethodGet, "/v1/jobs/{job_id}", "get_job", "Get a purchase and its result"),
		func(ctx context.Context, in *jobInput) (client.Job, error) {
			return s.awaitJob(ctx, in.JobID, time.Duration(in.WaitSeconds)*time.Second)
		})
	route(s, forAgent, operation(http.MethodPost, "/v1/jobs/{job_id}/review", "review", "Rate a job that was paid for"), s.review)
	route(s, forAgent, operation(http.MethodGet, "/v1/instructions", "get_instructions", "Get the owner's instructions"),
		func(context.Context, *none) (client.Brief, error) {
			return client.Brief{Instructions: s.pod.Config().Instructions}, nil
		})
}

func (s *server) find(ctx context.Context, search *client.Search) (client.Services, error) {
	found, err := s.pod.Buyer.Find(ctx, sdk.Query{
		Tags: search.Tags, Text: search.Text, MaxPrice: protocol.Msat(search.MaxPriceSats) * protocol.Sat, Limit: search.Limit,
	})
	services := client.Services{Results: []client.Service{}}
	for _, c := range found {
		services.Results = append(services.Results, client.Service{
			Address: c.Address().String(), Name: cmp.Or(c.Name, c.Service), About: c.About, Tags: c.Tags,
			PriceSats: c.Price.Sats(), Price: c.Price, InputSchema: c.InputSchema,
			Rank: c.Rank, Anchored: c.Anchored, Stale: c.Stale, Demoted: c.Demoted,
		})
	}
	return services, err
}

func (s *server) buy(ctx context.Context, in *buyInput) (client.Job, error) {
	if limit := in.Body.MaxPriceSats; limit != nil && *limit == 0 {
		return client.Job{}, huma.Error400BadRequest("max_price_sats is 0, and every job has a price; leave it out to accept the listed one")
	}
	order, err := orderOf(caller(ctx), in.Body)
	if err != nil {
		return client.Job{}, err
	}
	order.Key = cmp.Or(order.Key, in.IdempotencyKey)
	j, err := s.pod.Buyer.Buy(ctx, order)
	if err != nil {
		return client.Job{}, err
	}
	wait := defaultWait
	if j.State.IsWaiting() {
		wait = 0
	} else if in.Body.WaitSeconds != nil {
		wait = time.Duration(*in.Body.WaitSeconds) * time.Second
	}
	return s.awaitJob(ctx, j.ID, wait)
}

func orderOf(origin string, asked client.Order) (order buyer.Order, err error) {
	order = buyer.Order{Origin: origin, Key: asked.IdempotencyKey, Target: asked.Address}
	if limit := asked.MaxPriceSats; limit != nil {
		order.MaxPrice = protocol.Msat(*limit) * protocol.Sat
	}
	order.Input, err = payloadOf(asked)
	return order, err
}

func payloadOf(order client.Order) (job.Payload, error) {
	payload := job.Payload{ContentType: "application/json", Body: order.Input}
	var text string
	switch {
	case len(order.Input) > 0 && len(order.InputBase64) > 0:
		return payload, huma.Error400BadRequest("give input or input_base64, not both")
	case len(order.InputBase64) > 0:
		payload = job.Payload{ContentType: "application/octet-stream", Body: order.InputBase64}
	case len(order.Input) == 0 || json.Unmarshal(order.Input, &text) == nil:
		payload = job.Payload{ContentType: "text/plain; charset=utf-8", Body: []byte(text)}
	}
	payload.ContentType = cmp.Or(order.ContentType, payload.ContentType)
	return payload, nil
}

func (s *server) awaitJob(ctx context.Context, id string, wait time.Duration) (client.Job, error) {
	j, err := s.pod.Buyer.Wait(ctx, id, wait)
	if err != nil {
		return client.Job{}, err
	}
	reply := client.Job{View: j.View(s.pod.Ledger.Now()), Next: nextStep(&j)}
	if j.State != job.Delivered {
		return reply, nil
	}
	switch result, err := s.pod.Ledger.Payload(ctx, &j, ledger.Result); {
	case errors.Is(err, ledger.ErrNotFound):
		reply.Next = "The result is no longer kept."
	case err != nil:
		return client.Job{}, err
	case utf8.Valid(result.Body):
		reply.Result, reply.ResultType = new(string(result.Body)), result.ContentType
	default:
		reply.ResultBase64, reply.ResultType = base64.StdEncoding.EncodeToString(result.Body), result.ContentType
	}
	return reply, nil
}

func nextStep(j *job.Job) string {
	switch {
	case j.State == job.Delivered && j.Quote == "":
		return ""
	case j.State == job.Delivered:
		return "Check the result, then review the job."
	case j.State == job.Undelivered && j.Cause == job.CauseNoPayment:
		return "It was paid for, but the owner's node is at fault and not the provider. Tell the owner."
	case j.State == job.Undelivered:
		return "The provider took the payment and gave nothing. Review the job with a rating of 0."
	case j.State == job.Delayed:
		return "The purchase runs at its deadline unless the owner rejects it. Get the job again then; do not buy again."
	case j.State == job.Asking:
		return "The owner has been asked. Get the job again later; do not buy again."
	case !j.State.IsFinal():
		return "The job is under way. Get it again to wait for the result; do not buy again."
	case j.Cause == job.CauseGate:
		return "Nothing was paid. Check the budget and choose something within it, or ask the owner."
	case j.Cause == job.CauseInvalidInput:
		return "Nothing was paid. Correct the input and buy again."
	default:
		return "Nothing was paid. Choose another provider, or try again later with a new idempotency key."
	}
}

func (s *server) review(ctx context.Context, in *reviewInput) (client.Rated, error) {
	saved, err := s.pod.Buyer.Review(ctx, buyer.Verdict{
		JobID: in.JobID, Rating: in.Body.Rating, Comment: in.Body.Comment, ByOwner: caller(ctx) == forOwner,
	})
	return client.Rated{JobID: in.JobID, Rating: in.Body, Published: saved.Published}, err
}
