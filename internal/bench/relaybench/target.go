package relaybench

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/wire"
	"github.com/souk-market/souk/internal/child"
)

// The relays that the benchmark starts by itself.
const (
	Souk   = "souk"
	Khatru = "khatru"
)

// Target is a relay to measure.
type Target struct {
	Name string
	URL  string // empty for Souk and Khatru
	Pid  int    // zero if unknown, and then its memory is not reported

	adminURL string
}

var targetForm = regexp.MustCompile(`^(?:([\w.-]+)=)?((?i:ws)://[^,]+)(?:,pid=(\d{1,9}))?$`)

// ParseTarget reads "souk", "khatru" or "[NAME=]ws://HOST:PORT[,pid=N]" with a loopback host.
func ParseTarget(text string) (Target, error) {
	if text == Souk || text == Khatru {
		return Target{Name: text}, nil
	}
	parts := targetForm.FindStringSubmatch(text)
	if parts == nil {
		return Target{}, fmt.Errorf("%q is not a relay; write souk, khatru, or [NAME=]ws://127.0.0.1:PORT[,pid=N]", text)
	}
	address, err := url.Parse(parts[2])
	if err != nil {
		return Target{}, err
	}
	if _, err := bench.Loopback(address.Hostname()); err != nil {
		return Target{}, err
	}
	target := Target{Name: parts[1], URL: address.String()}
	if target.Name == "" {
		target.Name = address.Host
	}
	target.Pid, _ = strconv.Atoi(parts[3]) // zero if absent
	return target, nil
}

// start runs the relay on a data directory, unless it runs already.
func (t Target) start(ctx context.Context, group *child.Group, data string) (running Target, stop func(), err error) {
	var process *child.Process
	switch {
	case t.URL != "":
		return t, func() {}, nil
	case t.Name == Souk:
		souk, err := bench.StartSouk(ctx, group, data)
		if err != nil {
			return t, nil, err
		}
		process, t.URL, t.adminURL = souk.Process, "ws://"+souk.Address, souk.AdminURL
	default:
		if process, t.URL, err = startKhatru(ctx, group, data); err != nil {
			return t, nil, err
		}
	}
	t.Pid = process.Pid()
	return t, func() {
		process.Signal(syscall.SIGTERM)
		select {
		case <-process.Done():
		case <-time.After(time.Minute):
			process.Kill()
		}
	}, nil
}

func startKhatru(ctx context.Context, group *child.Group, data string) (*child.Process, string, error) {
	program, err := bench.Program("stock-khatru")
	if err != nil {
		return nil, "", err
	}
	address, err := group.Address()
	if err != nil {
		return nil, "", err
	}
	process, err := group.Start(Khatru, exec.Command(program, "-data", data, "-listen", address))
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, bench.StartTimeout)
	defer cancel()
	return process, "ws://" + address, process.Await(ctx, func() error {
		conn, err := wire.Dial(ctx, "ws://"+address, wire.Idle)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// settle waits, for a while, until the relay has finished compacting what it was last given.
func (t Target) settle(ctx context.Context) {
	const (
		interval = 200 * time.Millisecond
		idleCPU  = interval / 10
		rounds   = 100
	)
	before, err := bench.UsageOf(t.Pid)
	for round := 0; err == nil && ctx.Err() == nil && round < rounds; round++ {
		time.Sleep(interval)
		var now bench.Usage
		if now, err = bench.UsageOf(t.Pid); now.CPU-before.CPU <= idleCPU {
			return
		}
		before = now
	}
}
