package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"github.com/pelletier/go-toml/v2"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/relaytest"
)

// TestMain puts this program on the PATH as souk.
func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"souk": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		key := protocoltest.NewKey()
		var lines strings.Builder
		for i, kind := range []int{protocol.KindProfile, protocol.KindListing, protocol.KindReview, 1} {
			fmt.Fprintln(&lines, key.Sign(&nostr.Event{Kind: kind, CreatedAt: nostr.Timestamp(1_700_000_000 + i)}))
		}
		return os.WriteFile(filepath.Join(env.WorkDir, "events.jsonl"), []byte(lines.String()+"not JSON\n"), 0o600)
	}})
}

// served is `souk serve` in a process of its own.
type served struct {
	*child.Process
	t                    *testing.T
	group                *child.Group
	data, address, admin string
	url                  string
	flags                []string // besides those that every test needs
}

func newServed(t *testing.T) *served {
	t.Helper()
	group, err := child.NewGroup("", "souk-test")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	s := &served{t: t, group: group, data: filepath.Join(group.Dir, "data")}
	s.address, err = group.Address()
	require.NoError(t, err)
	s.admin, err = group.Address()
	require.NoError(t, err)
	s.url = "ws://" + s.address
	return s
}

func (s *served) launch() {
	s.t.Helper()
	var err error
	args := []string{"serve", "--data", s.data, "--listen", s.address, "--admin-listen", s.admin, "--no-rate-limit"}
	s.Process, err = s.group.Start("souk", exec.Command("souk", append(args, s.flags...)...))
	require.NoError(s.t, err)
}

func (s *served) start() {
	s.t.Helper()
	s.launch()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	require.NoError(s.t, s.Await(ctx, func() error {
		_, err := bench.Get(ctx, "http://"+s.address+"/readyz")
		return err
	}))
}

// souk runs another command on the server's data, and returns what it prints.
func (s *served) souk(input string, args ...string) string {
	s.t.Helper()
	command := exec.Command("souk", append(args, "--data", s.data)...)
	var complaints strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	require.NoError(s.t, err, complaints.String())
	return string(output)
}

func fetch(t *testing.T, method, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestServe(t *testing.T) {
	s := newServed(t)
	s.start()
	key := protocoltest.NewKey()
	published := key.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: 2})
	imported := key.Sign(&nostr.Event{Kind: protocol.KindReview, CreatedAt: 1})
	c := relaytest.Dial(t, s.url)
	c.Authenticate(key)
	c.Publish(published)

	status, _ := fetch(t, http.MethodGet, "http://"+s.address+"/healthz")
	require.Equal(t, http.StatusOK, status)
	_, metrics := fetch(t, http.MethodGet, "http://"+s.admin+"/metrics")
	require.Contains(t, metrics, `souk_relay_events_total{result="accepted"} 1`)
	require.Contains(t, metrics, "souk_relay_connections 1")
	for _, private := range []string{"/metrics", "/debug/pprof/heap"} {
		status, _ = fetch(t, http.MethodGet, "http://"+s.admin+private)
		require.Equal(t, http.StatusOK, status)
		status, _ = fetch(t, http.MethodGet, "http://"+s.address+private)
		require.Equal(t, http.StatusNotFound, status)
	}

	// Import, export and backup go through the running relay, for those who can read its directory.
	c.Subscribe("live", nostr.Filter{LimitZero: true})
	require.Contains(t, s.souk(imported.String(), "import"), "1 stored")
	require.Equal(t, imported.ID, c.Event(c.Read()).ID)
	exported := s.souk("", "export")
	require.Equal(t, 2, strings.Count(exported, "\n"))
	require.Equal(t, 1, strings.Count(s.souk("", "export", "--filter", `{"until":1}`), "\n"))
	restored := newServed(t)
	restored.souk(s.souk("", "backup"), "restore")
	require.Equal(t, exported, restored.souk("", "export"))

	var control struct{ URL string }
	saved, err := os.ReadFile(filepath.Join(s.data, ".control"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(saved, &control))
	status, _ = fetch(t, http.MethodPost, control.URL+"/backup")
	require.Equal(t, http.StatusUnauthorized, status)

	s.Signal(syscall.SIGTERM)
	_, err = c.TryRead()
	require.Equal(t, websocket.StatusGoingAway, websocket.CloseStatus(err))
	require.NoError(t, s.Wait())
	require.Equal(t, exported, s.souk("", "export"))
}

func settingsFrom(t *testing.T, file string, args ...string) (settings config) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "souk.toml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	command := configured(&cobra.Command{}, func(_ *cobra.Command, c config, _ []string) error {
		settings = c
		return nil
	})
	command.SetArgs(append(args, "--config", path))
	require.NoError(t, command.Execute())
	return settings
}

func TestTheExampleFileShowsEverySettingAtItsDefault(t *testing.T) {
	var shown config
	require.NoError(t, toml.Unmarshal([]byte(exampleConfig), &shown))
	// Printing makes an empty list equal to none.
	require.Equal(t, fmt.Sprintf("%+v", defaultConfig()), fmt.Sprintf("%+v", shown))
	require.Equal(t, fmt.Sprintf("%+v", defaultConfig()), fmt.Sprintf("%+v", settingsFrom(t, exampleConfig)))
}

func TestFlagsOverruleTheEnvironmentWhichOverrulesTheFile(t *testing.T) {
	t.Setenv("SOUK_LISTEN", "environment:1")
	t.Setenv("SOUK_DATA", "environment")
	t.Setenv("SOUK_NO_RATE_LIMIT", "true")
	settings := settingsFrom(t, "data = 'file'\nlisten = 'file:1'\nurl = 'wss://file'\ntrusted_proxies = ['10.0.0.1']\nkinds = [1]",
		"--data", "flag", "--trusted-proxy", "10.0.0.2", "--trusted-proxy", "10.0.0.3")
	require.Equal(t, []string{"flag", "environment:1", "wss://file"}, []string{settings.Data, settings.Listen, settings.URL})
	require.Equal(t, []string{"10.0.0.2", "10.0.0.3"}, settings.TrustedProxies)
	require.Equal(t, []int{1}, settings.Kinds)
	require.True(t, settings.RateLimits.Disabled)
}
