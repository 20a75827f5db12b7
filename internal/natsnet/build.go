package natsnet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	module  = "github.com/nats-io/nats-server/v2"
	version = "v2.15.3"
)

// build returns the path of nats-server, first compiling it into the user's cache if need be.
func build(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for nats-server: %w", err)
	}
	cache = filepath.Join(cache, "souk", "nats")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cache, "build.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another build of nats-server: %w", err)
	}
	program := filepath.Join(cache, fmt.Sprintf("nats-server-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH))
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	install := exec.CommandContext(ctx, "go", "install", module+"@"+version)
	// The caller's flags, -race for one, must not reach a program that everyone shares.
	install.Env = append(install.Environ(), "GOBIN="+cache, "GOFLAGS=-buildvcs=false")
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, output)
	}
	return program, os.Rename(filepath.Join(cache, "nats-server"), program)
}
