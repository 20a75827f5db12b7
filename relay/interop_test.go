//go:build interop

package relay_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/relay/relaytest"
)

func TestInteropNostrTools(t *testing.T) {
	server := relaytest.Start(t, carolIsAdmin)
	node := exec.CommandContext(t.Context(), "node", "--test", "--test-force-exit", "--test-reporter=tap", "testdata/nostr-tools.mjs")
	node.Env = append(os.Environ(), "RELAY_URL="+server.URL, "ADMIN_SECRET="+carol.Secret)
	output, err := node.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "# pass 5\n")
}
