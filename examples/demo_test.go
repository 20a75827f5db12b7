//go:build interop

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/child"
)

func TestInteropTypeScriptClientInTheDemoMarket(t *testing.T) {
	output, err := exec.Command("make", "-C", "..", "bin/souk", "bin/souk-pod", "bin/souk-demo").CombinedOutput()
	require.NoError(t, err, "%s", output)
	group, err := child.NewGroup("", "demo")
	require.NoError(t, err)
	defer group.Close()
	state := filepath.Join(group.Dir, "market.json")
	demo, err := group.Start("demo", exec.Command("../bin/souk-demo", "--keep", "--state", state))
	require.NoError(t, err)
	require.NoError(t, demo.Await(t.Context(), func() error {
		_, err := os.Stat(state)
		return err
	}))

	node := exec.CommandContext(t.Context(), "node", "--test", "--test-reporter=tap", "testdata/mcp-client.mjs")
	node.Env = append(os.Environ(), "DEMO_STATE="+state, "SOUK_POD=../bin/souk-pod")
	output, err = node.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "# pass 2\n")

	demo.Signal(syscall.SIGTERM)
	require.NoError(t, demo.Wait())
}
