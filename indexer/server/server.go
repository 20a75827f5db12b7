// Package server joins a relay, its indexer, the HTTP API and the directory
// into the one handler that `souk serve` puts on its public address.
package server

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/api"
	"github.com/souk-market/souk/indexer/web"
	"github.com/souk-market/souk/relay"
)

// Attach makes an indexer, and sets the options by which a relay feeds it and
// serves it. Open the relay with them, call its Follow, then the indexer's Run.
func Attach(options *relay.Options, config indexer.Config, secretKey string) (*indexer.Indexer, error) {
	log := cmp.Or(options.Logger, slog.Default())
	scratch := scratch{options.Dir, uint64(options.Config.Storage.MinFreeDisk), log}
	x, err := indexer.New(indexer.Options{
		Config: config, SecretKey: secretKey, Now: options.Now, Logger: log, Metrics: options.Metrics, Spill: scratch.spill,
	})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle(api.Prefix, api.New(x, log))
	mux.Handle("/", web.New(x, web.Options{Name: options.Config.Name, RelayURL: options.Config.URL, Logger: log}))

	options.Follower, options.Search, options.Handler = x, x.Search, mux
	options.Self, options.NIPs = x.PublicKey(), []int{50, 85}
	options.Info = map[string]any{"souk": map[string]any{"anchored": x.Anchored(), "network": x.Network()}}
	return x, nil
}
