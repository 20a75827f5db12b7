package rankingbench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
)

const history = 365 * 24 * time.Hour

// prepare returns a data directory that holds the market and its assertions.
// Signing and importing take minutes, so the directory is cached.
func prepare(ctx context.Context, m *market, size Size, log io.Writer) (string, error) {
	cache, err := bench.CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("ranking-%d-%d", size.Offers, size.Reviews))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	group, err := child.NewGroup(cache, "ranking-draft")
	if err != nil {
		return "", err
	}
	defer group.Close()
	draft := filepath.Join(group.Dir, "data")
	fmt.Fprintf(log, "Making the market, once; it is kept in %s\n", dir)
	if err := importMarket(ctx, group, draft, m, size, log); err != nil {
		return "", err
	}
	souk, err := bench.StartSouk(ctx, group, draft, m.flags()...)
	if err != nil {
		return "", err
	}
	if err := awaitAssertions(ctx, souk); err != nil {
		return "", err
	}
	souk.Signal(syscall.SIGTERM)
	if err := souk.Wait(); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

func importMarket(ctx context.Context, group *child.Group, data string, m *market, size Size, log io.Writer) error {
	program, err := bench.Program("souk")
	if err != nil {
		return err
	}
	command := exec.Command(program, "import", "--data", data)
	pipe, err := command.StdinPipe()
	if err != nil {
		return err
	}
	importer, err := group.Start("import", command)
	if err != nil {
		return err
	}
	lines, now, total := bufio.NewWriterSize(pipe, 1<<20), time.Now(), size.Offers+size.Reviews
	for n := 0; n < total && err == nil && ctx.Err() == nil; n++ {
		var event *nostr.Event
		if n < size.Offers {
			event = m.listing(n, now)
		} else {
			event = m.review(n-size.Offers, now, history)
		}
		if _, err = fmt.Fprintln(lines, event); (n+1)%100_000 == 0 {
			fmt.Fprintf(log, "  %s of %s events\n", bench.Number(float64(n+1)), bench.Number(float64(total)))
		}
	}
	return errors.Join(err, ctx.Err(), lines.Flush(), pipe.Close(), importer.Wait())
}

var assertionCount = regexp.MustCompile(`(?m)^souk_indexer_assertions_total .*$`)

// awaitAssertions returns once the indexer has stopped signing.
func awaitAssertions(ctx context.Context, souk *bench.Souk) error {
	for last := []byte(nil); ; time.Sleep(3 * time.Second) {
		metrics, err := bench.Get(ctx, souk.AdminURL+"/metrics")
		count := assertionCount.Find(metrics)
		if err != nil || bytes.Equal(count, last) {
			return err
		}
		last = count
	}
}
