package setup

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/lightning"
)

func TestTheNodeIsNotChangedUnderARunningPod(t *testing.T) {
	keys.ScryptLogN = 2
	dir := t.TempDir()
	vault, err := keys.Create(dir, "correct horse battery")
	require.NoError(t, err)
	stored, _ := json.Marshal(storedNode{Version: 1, PubKey: "old"})
	require.NoError(t, vault.Put(nodeSecret, stored))

	stop, err := pod.Lock(dir)
	require.NoError(t, err)
	require.NoError(t, checkSameNode(t.Context(), dir, vault, lightning.Info{PubKey: "old"}))
	require.ErrorContains(t, checkSameNode(t.Context(), dir, vault, lightning.Info{PubKey: "new"}), "stop the pod first")
	stop()
	require.NoError(t, checkSameNode(t.Context(), dir, vault, lightning.Info{PubKey: "new"}))
}
