package look

import (
	"encoding/xml"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
)

func render(main string, data any) *httptest.ResponseRecorder {
	site := NewSite(fstest.MapFS{
		"pages/shared.html": {Data: []byte(`{{define "nav"}}shared nav{{end}}`)},
		"pages/one.html":    {Data: []byte(`{{define "main"}}` + main + `{{end}}`)},
	}, "pages/*.html", nil)
	answer := httptest.NewRecorder()
	site.Render(answer, http.StatusTeapot, "one", data)
	return answer
}

func TestAPageHasTheLayoutAndItsPolicy(t *testing.T) {
	answer := render(`{{count . "sat"}}, {{count 1 "job"}}`, int64(1200))
	require.Equal(t, http.StatusTeapot, answer.Code)
	require.Contains(t, answer.Body.String(), "1,200 sats, 1 job")
	require.Contains(t, answer.Body.String(), "shared nav")
	require.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'")
	require.NotContains(t, answer.Header().Get("Content-Security-Policy"), "unsafe")
}

func TestAPageThatFailsIsNotHalfSent(t *testing.T) {
	answer := render(`first half {{.Missing}}`, 1)
	require.Equal(t, http.StatusInternalServerError, answer.Code)
	require.NotContains(t, answer.Body.String(), "first half")
}

func TestOnlyTheCurrentAddressOfAnAssetIsCached(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc(AssetPattern, ServeAsset)
	get := func(path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		return answer
	}
	current := get(assetURLs["base.css"])
	require.Contains(t, current.Header().Get("Content-Type"), "text/css")
	require.Contains(t, current.Header().Get("Cache-Control"), "immutable")
	require.Empty(t, get("/assets/base.css?v=older").Header().Get("Cache-Control"))
	require.Equal(t, http.StatusNotFound, get("/assets/none.css").Code)
}

func TestChartsAreWellFormedWhateverTheirData(t *testing.T) {
	const hostile = `"><script>`
	axis, at := Axis{Format: func(v float64) string { return fmt.Sprint(v) }}, time.Unix(1_800_000_000, 0)
	one := []Point{{At: at, Value: 7, Title: hostile}}
	for _, chart := range []interface{ SVG() (template.HTML, error) }{
		TimeChart{Axis: axis},
		TimeChart{Label: hostile, Axis: axis, Dots: one, Line: one},
		TimeChart{Axis: axis, Dots: []Point{{At: at, Value: -1, Size: math.NaN()}, {At: at.AddDate(400, 0, 0)}}},
		BarChart{Axis: axis},
		BarChart{Axis: axis, Bars: []Bar{{Label: hostile, Title: hostile}}},
	} {
		svg, err := chart.SVG()
		require.NoError(t, err)
		require.NoError(t, xml.Unmarshal([]byte(svg), new(struct{})))
		require.NotRegexp(t, `<script|NaN|Inf`, string(svg))
	}

	svg, err := BarChart{Axis: axis, Bars: []Bar{{Value: 30}, {Value: 10}}}.SVG()
	require.NoError(t, err)
	require.Regexp(t, `>40</text>.*height="75.00%".*height="25.00%"`, string(svg))
}
