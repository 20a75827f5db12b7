package web_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/podtest"
)

// owner is a browser without scripts.
type owner struct {
	t      *testing.T
	client *http.Client
	at     *url.URL // the page that it is on
}

type page struct {
	status int
	text   string
}

func newOwner(t *testing.T, address string) *owner {
	jar, _ := cookiejar.New(nil)
	at, err := url.Parse(address)
	require.NoError(t, err)
	return &owner{t, &http.Client{Jar: jar}, at}
}

func signIn(t *testing.T, address string) *owner {
	o := newOwner(t, address)
	o.post("/", "passphrase", podtest.Passphrase)
	require.Contains(t, o.at.Path, "/owner/")
	return o
}

func (o *owner) link(reference string) string {
	target, err := o.at.Parse(reference)
	require.NoError(o.t, err)
	return target.String()
}

func (o *owner) land(response *http.Response, err error) page {
	o.t.Helper()
	require.NoError(o.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(o.t, err)
	require.NotContains(o.t, string(body), "<script>", "someone's text became markup")
	o.at = response.Request.URL
	return page{response.StatusCode, html.UnescapeString(string(body))}
}

func (o *owner) get(reference string) page {
	o.t.Helper()
	return o.land(o.client.Get(o.link(reference)))
}

// post takes the fields' names and values in turn.
func (o *owner) post(reference string, fields ...string) page {
	o.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return o.land(o.client.PostForm(o.link(reference), form))
}

func (o *owner) sees(shown page, texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		_, main, _ := strings.Cut(shown.text, "<main")
		require.Contains(o.t, main, text)
	}
}
