package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/web"
)

func TestOnlyTheOwnerGetsIn(t *testing.T) {
	p := podtest.NewMarket(t, 1).Pod("mine")
	frozen := func() bool {
		budget, err := p.Gate.Budget(t.Context())
		require.NoError(t, err)
		return budget.Frozen != nil
	}

	t.Run("not with a wrong passphrase or the agent's token", func(t *testing.T) {
		for _, guess := range []string{"", "wrong", p.Vault.AgentToken()} {
			require.Equal(t, http.StatusForbidden, newOwner(t, p.URL).post("/", "passphrase", guess).status)
		}
	})

	t.Run("a server on another port is sent nothing", func(t *testing.T) {
		neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) }))
		defer neighbour.Close()
		o := signIn(t, p.URL)
		for _, path := range []string{"/", "/owner/", "/owner/x/"} {
			require.NotContains(t, o.get(neighbour.URL+path).text, "Cookie")
		}
	})

	t.Run("not with the path alone, or another session's cookie", func(t *testing.T) {
		o, other := signIn(t, p.URL), signIn(t, p.URL)
		thief := newOwner(t, p.URL)
		thief.sees(thief.post(o.link("freeze")), "Sign in")
		thief.client.Jar.SetCookies(o.at, other.client.Jar.Cookies(other.at))
		thief.sees(thief.post(o.link("freeze")), "Sign in")
		require.False(t, frozen())
	})

	t.Run("not from another origin or under another name", func(t *testing.T) {
		o := signIn(t, p.URL)
		for status, spoil := range map[int]func(*http.Request){
			http.StatusForbidden:          func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") },
			http.StatusMisdirectedRequest: func(r *http.Request) { r.Host = "rebound.example" },
		} {
			request, err := http.NewRequest(http.MethodPost, o.link("freeze"), nil)
			require.NoError(t, err)
			spoil(request)
			require.Equal(t, status, o.land(o.client.Do(request)).status)
		}
		require.Equal(t, http.StatusNotFound, o.get("freeze").status)
		require.False(t, frozen())
	})

	t.Run("an oversized form is refused", func(t *testing.T) {
		require.Equal(t, http.StatusRequestEntityTooLarge, signIn(t, p.URL).post("agent", "instructions", strings.Repeat("x", 4<<20)).status)
	})

	t.Run("a session ends", func(t *testing.T) {
		var ahead atomic.Int64
		server := httptest.NewServer(web.Dashboard(p.Pod, web.NewDoor(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) })))
		defer server.Close()
		for _, end := range []func(*owner){
			func(o *owner) {
				kept, home := o.client.Jar.Cookies(o.at), o.at
				o.post("sign-out")
				o.client.Jar.SetCookies(home, kept)
			},
			func(*owner) { ahead.Add(int64(13 * time.Hour)) },
			func(*owner) { require.NoError(t, p.Vault.SetPassphrase("another passphrase")) },
		} {
			o := signIn(t, server.URL)
			jobs := o.link("jobs")
			o.sees(o.get(jobs), "No jobs yet")
			end(o)
			o.sees(o.get(jobs), "Sign in")
		}
	})
}
