package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/souk-market/souk/internal/child"
)

// StartTimeout allows for opening a large store on a busy machine.
const StartTimeout = 5 * time.Minute

// Program finds one of the project's programs beside the running one, where make puts them.
func Program(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; build it with `make bin/%s`", err, name)
	}
	return path, nil
}

// CacheDir returns the directory for inputs that are slow to make. It is safe to delete.
func CacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "souk", "bench")
	return dir, os.MkdirAll(dir, 0o755)
}

// Souk is a running `souk serve`.
type Souk struct {
	*child.Process
	Address  string // of the relay, the API and the directory
	AdminURL string // of metrics and profiles
}

// StartSouk serves the data directory without rate limits, and returns once it is ready.
func StartSouk(ctx context.Context, group *child.Group, data string, flags ...string) (*Souk, error) {
	program, err := Program("souk")
	if err != nil {
		return nil, err
	}
	address, err := group.Address()
	if err != nil {
		return nil, err
	}
	admin, err := group.Address()
	if err != nil {
		return nil, err
	}
	args := append([]string{"serve", "--data", data, "--listen", address, "--admin-listen", admin, "--no-rate-limit"}, flags...)
	process, err := group.Start("souk", exec.Command(program, args...))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	return &Souk{Process: process, Address: address, AdminURL: "http://" + admin}, process.Await(ctx, func() error {
		_, err := Get(ctx, "http://"+address+"/readyz")
		return err
	})
}
