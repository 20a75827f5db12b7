package monitoring_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/cluster"
)

func TestEveryMetricNamedExists(t *testing.T) {
	registry := prometheus.NewRegistry()
	indexertest.Start(t, indexer.Config{}, func(options *relay.Options) { options.Metrics = registry })
	cluster.New(cluster.Options{Config: cluster.DefaultConfig(), Metrics: registry})
	relayMetrics := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(relayMetrics, httptest.NewRequest(http.MethodGet, "/", nil))
	podMetrics, err := bench.Get(t.Context(), podtest.NewMarket(t, 1).Pod("pod").URL+"/metrics")
	require.NoError(t, err)
	exported := relayMetrics.Body.String() + string(podMetrics)

	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		names := regexp.MustCompile(`\b(souk|process|go)_\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			require.True(t, regexp.MustCompile(`(?m)^`+name+`[{ ]`).MatchString(exported), "%s names %s", file, name)
		}
	}
}
