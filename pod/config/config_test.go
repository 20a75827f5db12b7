package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/protocol"
)

const service = "\n[[service]]\nid = 'upper'\ntags = ['Text']\nprice = 50\nurl = 'http://127.0.0.1:1'\n"

func load(t *testing.T, text string) (config.Config, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte("name = 'shop'\n"+text), 0o600))
	return config.Load(dir)
}

func TestWhatIsSavedLoadsAgain(t *testing.T) {
	loaded, err := load(t, service+"timeout = '90s'\ninput_schema = '{\"type\": \"string\"}'")
	require.NoError(t, err)
	require.Equal(t, 50*protocol.Sat, loaded.Listings()[0].Price)
	require.Equal(t, 90*time.Second, loaded.Services[0].Timeout.Duration)

	dir := t.TempDir()
	require.NoError(t, loaded.Save(dir))
	again, err := config.Load(dir)
	require.NoError(t, err)
	require.Equal(t, loaded.Services, again.Services)
	require.Equal(t, loaded.Buying.FeeLimit(protocol.Bitcoin), again.Buying.FeeLimit(protocol.Bitcoin))
}

func TestPlainHTTPIsAllowedOnLoopback(t *testing.T) {
	_, err := load(t, "[buying]\nallowed_urls = ['http://localhost/paid', 'http://[::1]/', 'http://127.0.0.1:8080']")
	require.NoError(t, err)
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"version = 2":                 "knows only version 1",
		"api_listen = '0.0.0.0:7450'": "loopback",
		"relays = []":                 "relays is empty",
		"keep_results = '1s'":         "at least",
		"per_day = 5":                 `no setting "per_day"`,
		"[buying]\nreviews = 'maybe'": `"on", "ask" or "off"`,
		"[buying]\nallowed_urls = ['http://a.example']": "must use https",
		"[selling]\nlisten = ':7451'":                   "public_url must say",
		"[selling]\npublic_url = 'http://a.example'":    "https",
		"[selling]\nallow = ['bob']":                    "not a public key",
		service + service:                               "two services",
		service + "command = ['cat']":                   "either url or command",
		service + "timeout = '7h'":                      "timeout must be",
		service + "input_schema = '[]'":                 "JSON object",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want, text)
	}
}
