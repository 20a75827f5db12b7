package tomlfile_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/protocol"
)

type settings struct {
	Price   protocol.Amount   `toml:"price"`
	Timeout tomlfile.Duration `toml:"timeout"`
	Script  string            `toml:"script"`
	Tags    []string          `toml:"tags"`
}

func load(t *testing.T, text string) (loaded settings, err error) {
	path := filepath.Join(t.TempDir(), "a.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	err = tomlfile.Load(path, &loaded)
	return loaded, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"price = 50\ntimeout = '1m'",
		"\ufeffprice = '50 sats'\r\n\r\ntimeout = '60S'\r\n",
		"PRICE = '50000 msat'\nTimeout = '1m'\n",
	} {
		loaded, err := load(t, text)
		require.NoError(t, err)
		require.Equal(t, 50*protocol.Sat, loaded.Price.Msat)
		require.Equal(t, time.Minute, loaded.Timeout.Duration)
	}
}

func TestLineEndsInsideAString(t *testing.T) {
	loaded, err := load(t, "script = '''\r\na\r\nb\r'''\r")
	require.NoError(t, err)
	require.Equal(t, "a\nb\n", loaded.Script)
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nprise = 50":        `line 2: there is no setting "prise"`,
		"timeout = 25":        "not a length of time",
		"price = '5 euro'":    `line 1: "euro" is not a bitcoin unit`,
		"price = ":            "line 1",
		"script = 2030-01-31": "script takes text in quotes",
		"tags = 'a'":          "tags takes a list",
		"\nscript =\u00a0'a'": "line 2: U+00A0 cannot stand there",
		"script = “a”":        "U+201C '“' cannot",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want)
	}
}
