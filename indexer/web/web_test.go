package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/souk-market/souk/protocol"
)

// page fetches a page, and returns its text and its elements.
func (s *sample) page(t *testing.T, path string, wantStatus int) (text string, elements []*html.Node) {
	t.Helper()
	status, body := s.Get(path)
	require.Equal(t, wantStatus, status, path)
	document, err := html.Parse(strings.NewReader(body))
	require.NoError(t, err)
	for node := range document.Descendants() {
		switch node.Type {
		case html.TextNode:
			text += node.Data
		case html.ElementNode:
			elements = append(elements, node)
		default:
		}
	}
	return text, elements
}

func TestEveryLinkLeadsSomewhereOnThisHost(t *testing.T) {
	t.Parallel()
	s := fullSample(t, true)
	seen := map[string]bool{"/": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		_, elements := s.page(t, queue[0], http.StatusOK)
		for _, element := range elements {
			for _, attribute := range element.Attr {
				link, _, _ := strings.Cut(attribute.Val, "#")
				if (attribute.Key == "href" || attribute.Key == "src") && link != "" && !seen[link] {
					require.Regexp(t, `^/($|[^/])`, link)
					seen[link], queue = true, append(queue, link)
				}
			}
		}
	}
	require.True(t, seen[s.pathOf("Polyglot")] && seen["/v1/openapi.json"] && seen["/?tag=audio"], "%v", seen)

	text, _ := s.page(t, "/?q="+protocol.Npub(s.providers["Gist"].Public), http.StatusOK)
	require.Contains(t, text, `souk-pod buy 31990:`+s.providers["Gist"].Public+`:summarize "input"`, "a pasted key leads to its provider")
	text, _ = s.page(t, "/ranking", http.StatusOK)
	require.Contains(t, text, "Earshot", "no anchor has tried it")
	require.NotContains(t, text, "Polyglot")
	require.NotContains(t, text, "unanchored")
}

func TestAnUnanchoredRankingSaysSoOnEveryPage(t *testing.T) {
	t.Parallel()
	s := emptySample(t, false)
	text, _ := s.page(t, "/", http.StatusOK)
	require.Contains(t, text, "souk-pod register --relay "+s.URL)
	require.Contains(t, text, "souk serve --anchor")

	for _, path := range []string{s.addHostile(), "/", "/?q=script", "/?max_price=1", "/ranking", "/connect"} {
		text, _ := s.page(t, path, http.StatusOK)
		require.Contains(t, text, "unanchored", path)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	s := emptySample(t, true)
	provider := s.addHostile()
	for path, status := range map[string]int{
		"/": http.StatusOK, provider: http.StatusOK,
		"/?" + url.Values{"q": {hostile}, "tag": {hostile}, "max_price": {hostile}}.Encode(): http.StatusBadRequest,
	} {
		text, elements := s.page(t, path, status)
		require.Contains(t, text, "<script>alert(1)</script>")
		for _, element := range elements {
			require.NotEqual(t, "script", element.Data)
			for _, attribute := range element.Attr {
				require.NotRegexp(t, "^(on|style)", attribute.Key)
			}
		}
	}

	text, _ := s.page(t, provider, http.StatusOK)
	command := regexp.MustCompile(`souk-pod buy (naddr1\w+) "input"`).FindStringSubmatch(text)
	require.NotNil(t, command, "the command has nothing that a shell would read")
	address, err := protocol.ParseAddress(command[1])
	require.NoError(t, err)
	require.Equal(t, hostile, address.Service)
}

func TestAProblemHasAPage(t *testing.T) {
	t.Parallel()
	s := emptySample(t, true)
	for path, c := range map[string]struct {
		status int
		text   string
	}{
		"/nowhere":                      {http.StatusNotFound, "no page at this address"},
		"/providers/" + s.anchor.Public: {http.StatusNotFound, "no listing"},
		"/providers/bob":                {http.StatusBadRequest, "not a public key"},
		"/?max_price=cheap":             {http.StatusBadRequest, "is not an amount"},
		"/?q=x&cursor=x":                {http.StatusBadRequest, "cursor is not valid"},
	} {
		text, _ := s.page(t, path, c.status)
		require.Contains(t, text, c.text)
	}
}
