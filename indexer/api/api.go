// Package api serves an indexer's catalogue as JSON under /v1/, with an OpenAPI
// document that is generated from the handlers. It only reads, and needs no key.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/souk-market/souk/indexer"
)

// Prefix is where a ServeMux must route to the API.
const Prefix = "/v1/"

type findInput struct {
	Tags     []string `query:"tag,explode" doc:"A hashtag, in any letter case. Repeat it for offers that have several."`
	Text     string   `query:"q" doc:"Words that an offer's name, description or hashtags must all contain."`
	MaxPrice string   `query:"max_price" doc:"The highest price, in sats unless it names a unit." example:"100"`
	Viewer   string   `query:"viewer" doc:"A buyer's key, in hex or as an npub. Its own reviews then anchor the ranking, beside the operator's anchors."`
	Limit    int      `query:"limit" minimum:"1" maximum:"100" default:"20"`
	Cursor   string   `query:"cursor" doc:"The next_cursor of the page before."`
}

type providerInput struct {
	PubKey string `path:"pubkey" doc:"In hex or as an npub."`
	Viewer string `query:"viewer" doc:"Explain the score that this buyer sees."`
	Limit  int    `query:"limit" minimum:"1" maximum:"100" default:"20" doc:"How many buyers to list in each group."`
}

type scoresInput struct {
	Cursor string `query:"cursor" doc:"The cursor of /v1/market, or the next_cursor of the page before."`
}

// New returns the API's handler.
func New(x *indexer.Indexer, log *slog.Logger) http.Handler {
	config := huma.DefaultConfig("Souk discovery", "1")
	config.Info.Description = "Offers of services for agents, ranked by reviews that carry evidence of payment."
	config.OpenAPIPath = Prefix + "openapi"
	// Huma's own documentation page loads scripts from another host, and its hook adds a field to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Formats = map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}
	mux := http.NewServeMux()
	r := routes{humago.New(mux, config), log}

	get(r, "find-offers", "providers", "Find offers, best first",
		func(ctx context.Context, in *findInput) (indexer.Page, error) {
			return x.Find(ctx, indexer.Request(*in))
		})
	get(r, "explain-provider", "providers/{pubkey}", "See what a provider's score rests on",
		func(ctx context.Context, in *providerInput) (*indexer.Provider, error) {
			return x.Provider(ctx, indexer.ProviderRequest(*in))
		}, http.StatusNotFound)
	get(r, "describe-market", "market", "Get the market's totals, anchors and ranking parameters",
		func(context.Context, *struct{}) (indexer.Market, error) { return x.Market() })
	get(r, "list-scores", "scores", "List the score of every reviewed provider",
		func(_ context.Context, in *scoresInput) (indexer.ScorePage, error) { return x.Scores(in.Cursor) }, http.StatusGone)

	return newAnswers(mux, x.Edition)
}

type routes struct {
	api huma.API
	log *slog.Logger
}

type output[Body any] struct{ Body Body }

func get[In, Body any](r routes, id, path, summary string, answer func(context.Context, *In) (Body, error), failures ...int) {
	operation := huma.Operation{
		OperationID: id, Method: http.MethodGet, Path: Prefix + path, Summary: summary,
		Errors: append(failures, http.StatusBadRequest, http.StatusServiceUnavailable),
	}
	huma.Register(r.api, operation, func(ctx context.Context, in *In) (*output[Body], error) {
		body, err := answer(ctx, in)
		if err == nil {
			return &output[Body]{body}, nil
		}
		status, message := Failure(err, r.log)
		if status == http.StatusServiceUnavailable {
			return nil, huma.ErrorWithHeaders(huma.NewError(status, message), http.Header{"Retry-After": {"2"}})
		}
		return nil, huma.NewError(status, message)
	})
}

// Failure gives the HTTP status of an indexer's error, and what a stranger may
// be told of it. It logs the errors that are the server's fault.
func Failure(err error, log *slog.Logger) (status int, message string) {
	switch {
	case errors.As(err, new(indexer.InputError)):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, indexer.ErrUnknownProvider):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, indexer.ErrRankingGone):
		return http.StatusGone, err.Error()
	case errors.Is(err, indexer.ErrNotReady), errors.Is(err, indexer.ErrBusy), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable, err.Error()
	default:
		log.Error("cannot answer a query", "error", err)
		return http.StatusInternalServerError, "the relay could not read its store; its log says why"
	}
}
