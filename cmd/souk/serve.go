package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/control"
	"github.com/souk-market/souk/relay/mirror"
)

// shutdownGrace is how long HTTP requests get to finish.
const shutdownGrace = 5 * time.Second

func serveCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:     "serve",
		Short:   "Run the relay, the indexer and the directory",
		Example: "  souk serve\n  souk serve --listen 0.0.0.0:7447 --url wss://relay.example.com --anchor npub1…",
		Args:    cobra.NoArgs,
	}, func(command *cobra.Command, settings config, _ []string) error {
		return serve(command.Context(), settings)
	})
}

func serve(ctx context.Context, settings config) (err error) {
	public, admin, err := listen(&settings)
	if err != nil {
		return err
	}
	options := settings.relayOptions()
	options.Metrics = prometheus.DefaultRegisterer
	ranker, err := settings.attachIndexer(&options)
	if err != nil {
		return err
	}
	node := settings.attachCluster(&options, ranker)
	if node != nil {
		defer node.Close()
	}
	rl, err := relay.Open(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rl.Close()) }()
	if err := joinCluster(node, rl); err != nil {
		return err
	}
	stopControl, err := control.Serve(settings.Data, rl)
	if err != nil {
		return err
	}
	defer stopControl()
	copier, err := mirror.New(rl, mirror.Options{Config: settings.Mirror, Taken: settings.Kinds, Metrics: options.Metrics})
	if err != nil {
		return err
	}

	ready := func() (err error) {
		if node != nil {
			err = node.Ready()
		}
		if err == nil && !ranker.IsReady() {
			err = errors.New("the ranking does not yet cover everything stored")
		}
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	if node != nil {
		tasks.Go(func() error { return node.Wait(ctx) })
	}
	tasks.Go(func() error { return serveHTTP(ctx, public, withHealth(rl, rl.Store().Failed, ready)) })
	if admin != nil {
		tasks.Go(func() error {
			return serveHTTP(ctx, admin, withHealth(adminHandler(), rl.Store().Failed, ready))
		})
	}
	tasks.Go(func() error {
		err := rl.Follow(ctx)
		if node != nil {
			node.AwaitFirstCatchUp(ctx)
		}
		if err == nil {
			ranker.Run(ctx, rl)
		}
		return err
	})
	tasks.Go(func() error { copier.Run(ctx); return nil })
	slog.Info("serving", "url", settings.URL, "listen", public.Addr(), "admin", settings.AdminListen, "data", settings.Data)
	if !ranker.Anchored() {
		slog.Warn("the ranking is unanchored, so it is not signed; name a buyer you trust with --anchor")
	}
	if err := tasks.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// listen opens the ports, and writes the addresses they really have into the settings.
func listen(settings *config) (public, admin net.Listener, err error) {
	if public, err = net.Listen("tcp", settings.Listen); err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if settings.URL == "" {
		host, _, _ := net.SplitHostPort(settings.Listen) // Listen has accepted it
		bound := public.Addr().(*net.TCPAddr)
		if bound.IP.IsUnspecified() {
			host = "localhost"
			slog.Warn("clients on other machines cannot authenticate until --url says how they reach this relay")
		}
		settings.URL = "ws://" + net.JoinHostPort(host, fmt.Sprint(bound.Port))
	}
	if settings.AdminListen == "" {
		return public, nil, nil
	}
	admin, err = net.Listen("tcp", settings.AdminListen)
	if err != nil && settings.AdminListen == defaultConfig().AdminListen { // a second relay on this machine
		admin, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --admin-listen", err)
	}
	settings.AdminListen = admin.Addr().String()
	return public, admin, nil
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    30 * time.Second,
		WriteTimeout:   2 * time.Minute,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// withHealth adds /healthz, which fails when only a restart will help, and /readyz.
func withHealth(next http.Handler, failed func() bool, ready func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var unready error
		if request.URL.Path == "/readyz" {
			unready = ready()
		}
		switch path := request.URL.Path; {
		case path != "/readyz" && path != "/healthz":
			next.ServeHTTP(w, request)
		case failed():
			http.Error(w, "storage has failed; see the log", http.StatusServiceUnavailable)
		case unready != nil:
			http.Error(w, unready.Error(), http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	})
}

func adminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
