// Package livetest starts a live market in a test, from programs built on the way.
package livetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
)

func init() { keys.ScryptLogN = 2 }

// Start starts a market that ends with the test.
func Start(t testing.TB, options livemarket.Options) *livemarket.Market {
	t.Helper()
	var err error
	options.Programs, err = programs()
	require.NoError(t, err)
	market, err := livemarket.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		logs, _ := filepath.Glob(filepath.Join(market.Lightning.Dir(), "lnd-*.log"))
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			showIfFailed(t, filepath.Base(path), string(log))
		}
		require.NoError(t, market.Close())
	})
	return market
}

// NewPod returns a pod that is not registered yet. If the test fails, it shows the end of the pod's log.
func NewPod(t testing.TB, market *livemarket.Market, name string, services ...config.Service) *livemarket.Pod {
	t.Helper()
	p, err := market.NewPod(name, services...)
	require.NoError(t, err)
	t.Cleanup(func() { showIfFailed(t, name, p.Log()) })
	return p
}

func showIfFailed(t testing.TB, name, log string) {
	if t.Failed() {
		t.Logf("the end of %s:\n%s", name, log[max(0, len(log)-3000):])
	}
}

// programs builds into the folder that make uses, where Go leaves alone what is up to date.
var programs = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	bin := filepath.Join(root, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(bin, ".lock")) // other packages' tests may be building too
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-tags", programTags(), "-o", bin, "./cmd/souk", "./cmd/souk-pod")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return bin, nil
})

// programTags drops the tags that only select tests, as each new set would link the programs again.
func programTags() string {
	const tag = "libsecp256k1"
	if info, known := debug.ReadBuildInfo(); known && slices.ContainsFunc(info.Settings, func(setting debug.BuildSetting) bool {
		return setting.Key == "-tags" && strings.Contains(setting.Value, tag)
	}) {
		return tag
	}
	return ""
}
