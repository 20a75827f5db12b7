// Package api is a pod's HTTP interface. The agent's token reaches the routes
// that find, buy and review; everything else takes the owner's passphrase.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/schedule"
	"github.com/souk-market/souk/pod/sdk"
)

// Who may call a route. The owner may call all.
const (
	forAgent = rules.ByAgent
	forOwner = rules.ByOwner
)

type server struct {
	pod *pod.Pod
	api huma.API
	log *slog.Logger
}

// Register adds the API of a started pod to routes: /v1, /openapi.json, /healthz and /readyz.
func Register(routes *http.ServeMux, p *pod.Pod, log *slog.Logger) {
	settings := huma.DefaultConfig("Souk pod", cli.Version)
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil // the docs page would load outside scripts
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		forAgent: {Type: "http", Scheme: "bearer", Description: "The agent's token."},
		forOwner: {Type: "http", Scheme: "bearer", Description: "The owner's passphrase."},
	}
	s := &server{pod: p, api: humago.New(routes, settings), log: log}
	s.registerMarket()
	s.registerBooks()
	s.registerControls()
	s.registerSchedules()

	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := p.Network(); err != nil {
			http.Error(w, "the Lightning node is not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
}

// LocalOnly refuses requests that a web page elsewhere could make a browser send: to a name
// that was made to point at this machine, or changing anything from another origin.
func LocalOnly(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !config.IsLoopbackHost((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "the pod answers only to a loopback address or localhost", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// body wraps a request's or a reply's JSON for huma.
type body[T any] struct{ Body T }

// none is the input of a call that takes nothing.
type none = struct{}

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary}
}

// route adds an operation whose reply is JSON. It is the only way to add one, so none goes unguarded.
func route[In, Out any](s *server, role string, operation huma.Operation, handle func(context.Context, *In) (Out, error)) {
	operation.Tags = []string{role}
	operation.Security = []map[string][]string{{forOwner: {}}}
	if role == forAgent {
		operation.Security = append(operation.Security, map[string][]string{forAgent: {}})
	}
	operation.Middlewares = huma.Middlewares{s.guard(role)}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.explain(ctx, operation.OperationID, err)
		}
		return &body[Out]{out}, nil
	})
}

type callerKey struct{}

// caller is rules.ByAgent or rules.ByOwner.
func caller(ctx context.Context) string { return ctx.Value(callerKey{}).(string) }

func (s *server) guard(role string) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		_, token, _ := strings.Cut(ctx.Header("Authorization"), " ")
		ctx.SetHeader("Cache-Control", "no-store")
		switch isAgent := s.pod.Vault.CheckAgentToken(token); {
		case isAgent && role == forAgent:
			next(huma.WithValue(ctx, callerKey{}, forAgent))
		case isAgent:
			_ = huma.WriteErr(s.api, ctx, http.StatusForbidden, "only the pod's owner can do this")
		case s.pod.Vault.CheckPassphrase(token):
			next(huma.WithValue(ctx, callerKey{}, forOwner))
		default:
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(s.api, ctx, http.StatusUnauthorized, "wrong token or passphrase")
		}
	}
}

// statuses lists the errors whose words are fit for the caller.
var statuses = map[int][]error{
	http.StatusBadRequest:         {buyer.ErrInvalid, policy.ErrInvalid, schedule.ErrInvalid},
	http.StatusForbidden:          {policy.ErrOwnersHeartbeat},
	http.StatusNotFound:           {ledger.ErrNotFound, sdk.ErrNotFound},
	http.StatusConflict:           {buyer.ErrConflict, buyer.ErrTooDear, ledger.ErrStale, policy.ErrChanged, policy.ErrNotWaiting},
	http.StatusServiceUnavailable: {buyer.ErrNotReady, sdk.ErrNoRelay, sdk.ErrRefused},
}

func (s *server) explain(ctx context.Context, operation string, err error) error {
	if _, explained := errors.AsType[huma.StatusError](err); explained {
		return err
	}
	for status, known := range statuses {
		for _, kind := range known {
			if errors.Is(err, kind) {
				return huma.NewError(status, err.Error())
			}
		}
	}
	if caller(ctx) == forOwner {
		return huma.Error500InternalServerError(err.Error())
	}
	if ctx.Err() == nil {
		s.log.Error("a call of the API failed", "operation", operation, "error", err)
	}
	return huma.Error500InternalServerError("the pod failed; its log tells the owner why")
}
