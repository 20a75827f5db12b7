//go:build interop

package main_test

import (
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/livemarket/livetest"
	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/protocol"
)

// FR-6.5.1, FR-6.5.2, FR-6.5.5.
func TestInteropLightningTools(t *testing.T) {
	market := livetest.Start(t, livemarket.Options{})
	seller := livetest.NewPod(t, market, "seller", liveService(t, "upper", 0, podtest.Upper), liveService(t, "broken", 0, podtest.Broken))
	require.NoError(t, seller.Register(t.Context()))
	require.NoError(t, seller.Restart(t.Context()))
	wallet := market.Lightning.Node("buyer")

	var certificates []byte
	for _, path := range []string{seller.CertPath(), wallet.CertPath} {
		certificate, err := os.ReadFile(path)
		require.NoError(t, err)
		certificates = append(certificates, certificate...)
	}
	trusted := filepath.Join(t.TempDir(), "trusted.pem")
	require.NoError(t, os.WriteFile(trusted, certificates, 0o600))

	node := exec.CommandContext(t.Context(), "node", "--test", "--test-reporter=tap", "testdata/lightning-tools.mjs")
	node.Env = append(os.Environ(), "NODE_EXTRA_CA_CERTS="+trusted, "JOBS_URL="+seller.Config.Selling.URL()+"/v1/jobs",
		"LND_URL=https://"+wallet.RESTAddress, "LND_MACAROON="+hex.EncodeToString(wallet.Credentials.Macaroon))
	output, err := node.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "# pass 2\n")

	const fee = protocol.Sat
	balance, err := wallet.SettledBalance(t.Context())
	require.NoError(t, err)
	require.Equal(t, regtest.InitialBalance-livePrice-fee, balance, "one job was paid for, once")
}
