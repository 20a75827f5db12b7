//go:build interop

package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/browsertest"
	"github.com/souk-market/souk/protocol"
)

func TestInteropBrowsingTheDirectory(t *testing.T) {
	s, b := fullSample(t, true), browsertest.Start(t)
	require.Equal(t, http.StatusOK, b.Open(s.HTTPURL))
	require.Equal(t, "Polyglot", b.Text("#offers h2"))
	require.Contains(t, b.Text("#offers > li:last-child"), "Stale")
	b.Inspect("offers")

	b.Type("[name=q]", "TRANSLAT")
	b.Follow(".search button")
	require.Equal(t, []string{"Polyglot", "Best Translator", "Quick Lingo"}, b.Texts("#offers h2"))
	b.Type("[name=max_price]", "100")
	b.Follow(".search button")
	require.Equal(t, []string{"Polyglot", "Quick Lingo"}, b.Texts("#offers h2"))
	b.Follow(`.hashtags a[href*="tag=text"]`)
	require.Equal(t, []string{"Polyglot"}, b.Texts("#offers h2"))
	b.Inspect("search")

	b.Follow("#offers h2 a")
	require.Equal(t, "Polyglot", b.Text("h1"))
	require.Equal(t, `souk-pod buy 31990:`+s.providers["Polyglot"].Public+`:translate "input"`, b.Text(".offer pre"))
	require.Len(t, b.Texts("#ratings circle"), 44)
	require.Contains(t, b.Text(".not-offer"), "no hashtag")
	b.Click("#passed-over details:last-child summary")
	require.Contains(t, b.Text("#passed-over table"), `"quote" tag is missing`)
	b.Inspect("provider")

	for name, path := range map[string]string{
		"ranking": "/ranking", "connect": "/connect", "no-match": "/?q=zzz", "mistake": "/?max_price=cheap",
		"missing": "/nowhere", "cheat": s.pathOf("Best Translator"), "stale": s.pathOf("Weathervane"),
	} {
		b.Open(s.HTTPURL + path)
		b.Inspect(name)
	}
}

func TestInteropPagingInABrowser(t *testing.T) {
	s, b := emptySample(t, true), browsertest.Start(t)
	for i := range 25 {
		s.offer(protocol.Listing{Service: "job", Name: fmt.Sprint("Offer ", i), Tags: []string{"bulk"}, Price: protocol.Msat(i+1) * protocol.Sat}, 0)
	}
	s.commit()
	b.Open(s.HTTPURL + "/?tag=bulk")
	require.Len(t, b.Texts("#offers h2"), 20)
	b.Follow("[rel=next]")
	require.Equal(t, []string{"Offer 20", "Offer 21", "Offer 22", "Offer 23", "Offer 24"}, b.Texts("#offers h2"))
	require.Empty(t, b.Texts("[rel=next]"))
}

func TestInteropEmptyAndUnanchoredInABrowser(t *testing.T) {
	b := browsertest.Start(t)
	b.Open(emptySample(t, false).HTTPURL)
	require.Contains(t, b.Text("main"), "souk-pod register")
	b.Inspect("empty")

	b.Open(fullSample(t, false).HTTPURL)
	b.Inspect("unanchored")
	b.Follow(".notice a")
	require.Contains(t, b.Text("#anchors"), "souk serve --anchor")
	b.Inspect("unanchored-ranking")
}

func TestInteropHostileTextStaysTextInABrowser(t *testing.T) {
	s, b := emptySample(t, true), browsertest.Start(t)
	provider := s.addHostile()
	for name, path := range map[string]string{
		"hostile-offers": "/", "hostile-provider": provider, "hostile-search": "/?" + url.Values{"q": {hostile}, "tag": {hostile}, "max_price": {hostile}}.Encode(),
	} {
		b.Open(s.HTTPURL + path)
		browsertest.Eval[int](b, `Array.from(document.querySelectorAll("details"), d => d.open = true).length`)
		require.Empty(t, b.Texts("script, main img, [onerror]"), name)
		require.Contains(t, b.Text("main"), "<script>alert(1)</script>", name)
		b.Inspect(name)
	}

	b.Open(s.HTTPURL)
	b.Follow("#offers .chip")
	require.Equal(t, []string{hostile}, b.Texts("#offers h2"), "a hostile hashtag's link finds its offer")
	require.True(t, browsertest.Eval[bool](b, `performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`))
}
