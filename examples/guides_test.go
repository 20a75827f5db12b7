package examples

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/setup"
)

// block returns a page's first code block in a language.
func block(t *testing.T, page, language string) string {
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	require.NoError(t, err)
	found := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)
	require.NotNil(t, found, "%s has no %s block", page, language)
	return string(found[1])
}

// reader is someone with a home folder, an lnd in it, and souk-pod on the PATH.
type reader struct {
	t      *testing.T
	market *livemarket.Market
	pod    *livemarket.Pod // only for its node and its free ports
	env    []string
}

func newReader(t *testing.T, market *livemarket.Market, name string) *reader {
	r := &reader{t: t, market: market, pod: livetest.NewPod(t, market, name)}
	t.Setenv("HOME", t.TempDir())
	r.env = append(os.Environ(), "SOUK_POD_DIR=", "PATH="+filepath.Dir(r.pod.Run[0])+string(filepath.ListSeparator)+os.Getenv("PATH"))
	_, cert, macaroon := setup.UsualNode()
	require.NoError(t, os.MkdirAll(filepath.Dir(macaroon), 0o700))
	require.NoError(t, os.Symlink(r.pod.Node.CertPath, cert))
	require.NoError(t, os.Symlink(r.pod.Node.MacaroonPath, macaroon))
	return r
}

// follow runs a guide's commands as written, but on ports that are free, and returns the last one's output.
func (r *reader) follow(page string) (output string) {
	commands := strings.Split(strings.TrimSpace(block(r.t, page, "sh")), "\n")
	require.LessOrEqual(r.t, len(commands), 5)
	ports := strings.NewReplacer(
		"souk-pod register", "souk-pod register --allow-private-addresses --relay "+r.market.Relays[0].URL+
			" --api-listen "+r.pod.Config.APIListen+" --listen "+r.pod.Config.Selling.Listen,
		"souk-pod deploy", "souk-pod deploy --lnd "+r.pod.Node.GRPCAddress)
	for _, line := range commands {
		command := exec.Command("sh", "-c", "exec "+ports.Replace(line))
		command.Env, command.Stdin = r.env, strings.NewReader(livemarket.Passphrase+"\n")
		if !strings.HasPrefix(line, "souk-pod run") {
			printed, err := command.CombinedOutput()
			require.NoError(r.t, err, "%s\n%s", line, printed)
			output = string(printed)
			continue
		}
		running, err := r.market.Group.Start(r.pod.Name, command)
		require.NoError(r.t, err)
		require.NoError(r.t, running.Await(r.t.Context(), func() error {
			_, err := bench.Get(r.t.Context(), "http://"+r.pod.Config.APIListen+"/readyz")
			return err
		}))
	}
	return output
}

func TestGuides(t *testing.T) {
	market := livetest.Start(t, livemarket.Options{})
	require.NoError(t, market.StartRelays(t.Context()))
	seller, buyer := newReader(t, market, "seller"), newReader(t, market, "buyer")
	require.Contains(t, seller.follow("selling.md"), "upper can take jobs")
	address := regexp.MustCompile(`31990:\w+:upper`).FindString(buyer.follow("buying.md"))
	require.NotEmpty(t, address)

	var settings struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(block(t, "buying.md", "json")), &settings))
	server := exec.Command("env", append([]string{settings.MCPServers["souk"].Command}, settings.MCPServers["souk"].Args...)...)
	server.Env = buyer.env
	agent, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	require.NoError(t, err)
	defer agent.Close()
	bought, err := agent.CallTool(t.Context(), &mcp.CallToolParams{
		Name: "buy", Arguments: map[string]any{"address": address, "input": "hello", "max_price_sats": 50, "wait_seconds": 120},
	})
	require.NoError(t, err)
	require.Contains(t, bought.Content[0].(*mcp.TextContent).Text, `"result":"HELLO"`)
}

func TestGuidesSettingsLoad(t *testing.T) {
	text, err := os.ReadFile("../docs/selling.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(text, -1)
	require.NotEmpty(t, blocks)
	for _, found := range blocks {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, config.FileName), append([]byte("name = 'x'\n"), found[1]...), 0o600))
		_, err := config.Load(dir)
		require.NoError(t, err)
	}
}
