// Package daemon runs a deployed pod on its lnd, and serves its API.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/api"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/mcpserver"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/protocol"
)

// Open unlocks the pod in options.Dir and connects it to its node, without starting it.
func Open(ctx context.Context, options pod.Options) (p *pod.Pod, closeAll func(), err error) {
	if options.Config, err = config.Load(options.Dir); err != nil {
		return nil, nil, err
	}
	if options.Vault == nil {
		if options.Vault, err = keys.Unlock(options.Dir); err != nil {
			return nil, nil, err
		}
	}
	node, macaroon, err := setup.Connect(options.Vault)
	if err != nil {
		return nil, nil, err
	}
	options.Node, options.Findings = node, []pod.Finding{macaroon}
	if p, err = pod.Open(ctx, options); err != nil {
		return nil, nil, errors.Join(err, node.Close())
	}
	return p, func() { p.Close(); node.Close() }, nil
}

// Run serves until ctx ends, and then gives back whatever payments it holds. SIGHUP reloads the services.
func Run(ctx context.Context, options pod.Options) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	p, closeAll, err := Open(ctx, options)
	if err != nil {
		return err
	}
	defer closeAll()
	if err := p.Start(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", p.Config().APIListen)
	if err != nil {
		return fmt.Errorf("serve the API: %w; set another api_listen in %s", err, config.FileName)
	}
	log := options.Logger
	server := &http.Server{Handler: Handler(p, log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Info("the pod is running", "npub", protocol.Npub(p.Vault.PubKey()), "api", "http://"+listener.Addr().String())

	for {
		select {
		case err := <-failed:
			return err
		case <-reload:
			if err := p.Reload(); err != nil {
				log.Error("the services stay as they were", "error", err)
			} else {
				log.Info("the services were reloaded")
			}
		case <-ctx.Done():
			log.Info("stopping once the running sales have ended")
			p.Drain()
			return nil
		}
	}
}

// Handler is all that a started pod serves on its API address.
func Handler(p *pod.Pod, log *slog.Logger) http.Handler {
	routes := http.NewServeMux()
	api.Register(routes, p, log)
	routes.Handle("/mcp", mcpserver.Handler("http://"+p.Config().APIListen, p.Vault.CheckAgentToken))
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	p.RegisterMetrics(registry)
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return api.LocalOnly(routes)
}
