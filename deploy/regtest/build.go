package regtest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/souk-market/souk/internal/child"
)

// btcd and lnd are built in a module of their own, with the dependencies that
// lnd was released with. Its files are not named go.mod and go.sum, because
// Go embeds nothing from another module.
var (
	//go:embed nodes.mod
	nodesMod []byte
	//go:embed nodes.sum
	nodesSum []byte
)

// lowscrypt makes the throwaway wallets quick to create and open; it changes nothing else.
const buildTags = "-tags=invoicesrpc,routerrpc,walletrpc,lowscrypt"

// Progress reports a step of Build or Start.
type Progress struct {
	Step string // for people, such as "compiling btcd and lnd"
	// Done counts up within a step. Total is zero if unknown, and is not
	// reached where Go has compiled some of the packages before.
	Done, Total int
}

type reporter func(Progress)

func (r reporter) report(step string, done, total int) {
	if r != nil {
		r(Progress{Step: step, Done: done, Total: total})
	}
}

// Build returns the directory that holds btcd and lnd, first compiling them
// into the user's cache if need be. That takes minutes and needs the go
// command. Several processes may call it at once; progress may be nil.
func Build(ctx context.Context, progress func(Progress)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for btcd and lnd: %w", err)
	}
	cache = filepath.Join(cache, "souk", "regtest")
	recipe := sha256.Sum256(fmt.Append(nil, string(nodesMod), string(nodesSum), buildTags))
	bin := filepath.Join(cache, fmt.Sprintf("%s-%s-%x", runtime.GOOS, runtime.GOARCH, recipe[:6]))
	if built(bin) {
		return bin, nil
	}

	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cache, "build.lock"))
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked { // an error here comes back below
		reporter(progress).report("waiting for another build of btcd and lnd", 0, 0)
		if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return "", fmt.Errorf("wait for another build of btcd and lnd: %w", err)
		}
	}
	if built(bin) {
		return bin, nil
	}
	if err := compile(ctx, bin, progress); err != nil {
		return "", fmt.Errorf("build btcd and lnd: %w", err)
	}
	return bin, nil
}

func built(bin string) bool {
	_, noBtcd := os.Stat(filepath.Join(bin, "btcd"))
	_, noLnd := os.Stat(filepath.Join(bin, "lnd"))
	return noBtcd == nil && noLnd == nil
}

// compile works beside bin and renames the result into place, so that bin is whole or absent.
func compile(ctx context.Context, bin string, progress reporter) error {
	group, err := child.NewGroup(filepath.Dir(bin), "build")
	if err != nil {
		return err
	}
	defer group.Close()
	defer context.AfterFunc(ctx, func() { group.Close() })()
	err = errors.Join(
		os.WriteFile(filepath.Join(group.Dir, "go.mod"), nodesMod, 0o644),
		os.WriteFile(filepath.Join(group.Dir, "go.sum"), nodesSum, 0o644),
	)
	if err != nil {
		return err
	}

	var downloads, packages, compiled int
	progress.report("downloading btcd and lnd", 0, 0)
	err = runGo(group, []string{"list", "-deps", buildTags, "tool"}, func(line string) {
		if strings.HasPrefix(line, "go: downloading") {
			downloads++
			progress.report("downloading btcd and lnd", downloads, 0)
		} else {
			packages++
		}
	})
	if err == nil {
		progress.report("compiling btcd and lnd", 0, packages)
		err = runGo(group, []string{"build", "-v", buildTags, "-ldflags=-s -w", "-o", "bin/", "tool"}, func(string) {
			compiled++
			progress.report("compiling btcd and lnd", min(compiled, packages), packages)
		})
	}
	if err != nil {
		return errors.Join(ctx.Err(), err)
	}
	return errors.Join(os.RemoveAll(bin), os.Rename(filepath.Join(group.Dir, "bin"), bin))
}

// runGo runs the go command in the group's directory and passes on each line that it prints.
func runGo(group *child.Group, args []string, each func(line string)) error {
	output, input := io.Pipe()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = group.Dir, input, input
	// The caller's flags, -race for one, must not reach binaries that everyone shares.
	cmd.Env = append(cmd.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	process, err := group.Start("go", cmd)
	if err != nil {
		return fmt.Errorf("%w; install Go from https://go.dev/dl", err)
	}
	go func() { input.CloseWithError(process.Wait()) }()

	var complaints bytes.Buffer
	lines := bufio.NewScanner(output)
	defer output.Close()
	for lines.Scan() {
		line := lines.Text()
		each(line)
		if strings.Contains(line, " ") && !strings.HasPrefix(line, "go: downloading") {
			fmt.Fprintln(&complaints, line)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%w%s", err, &complaints)
	}
	return nil
}
