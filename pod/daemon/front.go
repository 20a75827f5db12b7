package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/mcpserver"
	"github.com/souk-market/souk/pod/web"
)

// failure is a cause of stopping other than being asked to.
type failure struct{ error }

// front is the loopback server. Its handler is replaced when the first run ends, with no connection dropped.
type front struct {
	http.Server
	handler atomic.Pointer[http.Handler]
	address string
	fail    func(error)
}

func newFront(fail func(error)) *front {
	f := &front{fail: fail}
	f.ReadHeaderTimeout, f.IdleTimeout = 10*time.Second, 2*time.Minute
	f.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.handler.Load()).ServeHTTP(w, r) })
	return f
}

func (f *front) serve(address string, handler http.Handler) error {
	if address == f.address {
		f.handler.Store(&handler)
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serve the API: %w; set another api_listen in %s, or for a new pod --api-listen", err, config.FileName)
	}
	f.address = address
	f.handler.Store(&handler)
	go func() {
		if err := f.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			f.fail(failure{err})
		}
	}()
	return nil
}

// Handler is all that a started pod serves on its API address.
func Handler(p *pod.Pod, log *slog.Logger) http.Handler { return routes(p, web.NewDoor(time.Now), log) }

func routes(p *pod.Pod, door *web.Door, log *slog.Logger) http.Handler {
	routes := http.NewServeMux()
	api.Register(routes, p, log)
	routes.Handle("/mcp", mcpserver.Handler("http://"+p.Config().APIListen, p.Vault.CheckAgentToken))
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	p.RegisterMetrics(registry)
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	addPages(routes, web.Dashboard(p, door))
	return api.LocalOnly(routes)
}

// addPages claims no more than the pages' own paths, so that the API still answers a wrong method with 405.
func addPages(routes *http.ServeMux, pages http.Handler) {
	for _, pattern := range []string{"/{$}", "/owner/", "/assets/", "/claim/"} {
		routes.Handle(pattern, pages)
	}
}

// unready serves the first-run flow, and tells programs why there is nothing else.
func unready(flow http.Handler) http.Handler {
	routes := http.NewServeMux()
	addPages(routes, flow)
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintln(w, `{"status":503,"detail":"the pod's owner has not finished setting it up"}`)
	})
	return api.LocalOnly(routes)
}
