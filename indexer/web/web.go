// Package web serves the directory: the catalogue as pages for people.
//
// Pages are rendered on the server, run no script and load nothing from
// another host. They show nothing that the API does not.
package web

import (
	"cmp"
	"embed"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/api"
	"github.com/souk-market/souk/internal/look"
)

//go:embed pages
var pages embed.FS

var site = look.NewSite(pages, "pages/*.html", funcs)

// Options say how the directory presents its relay.
type Options struct {
	Name     string
	RelayURL string // as clients reach it
	Logger   *slog.Logger
}

type directory struct {
	Options
	indexer *indexer.Indexer
}

// New returns the directory's handler.
func New(x *indexer.Indexer, options Options) http.Handler {
	d := &directory{options, x}
	mux := http.NewServeMux()
	mux.HandleFunc(look.AssetPattern, look.ServeAsset)
	mux.HandleFunc("GET /{$}", d.serveOffers)
	mux.HandleFunc("GET /providers/{key}", d.serveProvider)
	mux.HandleFunc("GET /ranking", d.serveGuide("ranking"))
	mux.HandleFunc("GET /connect", d.serveGuide("connect"))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		d.apologize(w, r, http.StatusNotFound, "there is no page at this address")
	})
	return mux
}

// frame is what every page knows.
type frame struct {
	Name, RelayURL, HTTPURL string
	Path                    string
	Market                  indexer.Market
	AsOf                    time.Time
}

// frame is complete but for the market if it returns an error.
func (d *directory) frame(r *http.Request) (frame, error) {
	market, err := d.indexer.Market()
	relayURL := strings.TrimSuffix(cmp.Or(d.RelayURL, "ws://"+r.Host), "/")
	return frame{
		Name: cmp.Or(d.Name, "Souk"), RelayURL: relayURL, HTTPURL: "http" + strings.TrimPrefix(relayURL, "ws"),
		Path: r.URL.Path, Market: market, AsOf: time.Unix(market.AsOf, 0),
	}, err
}

func (d *directory) serveGuide(page string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		frame, err := d.frame(r)
		if err != nil {
			d.fail(w, r, err)
			return
		}
		site.Render(w, http.StatusOK, page, frame)
	}
}

func (d *directory) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, message := api.Failure(err, d.Logger)
	d.apologize(w, r, status, message)
}

func (d *directory) apologize(w http.ResponseWriter, r *http.Request, status int, message string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Refresh", "3")
	}
	around, _ := d.frame(r) // This page does without the market.
	site.Render(w, status, "problem", struct {
		frame
		Title, Message string
	}{around, sentence(strings.ToLower(http.StatusText(status))), message})
}
