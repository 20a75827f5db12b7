// Package livemarket runs real souk and souk-pod processes on a private
// Lightning network, for the demo, tests and benchmarks.
//
// Every address is reserved at the start, so pods can be registered first and
// their keys made the relays' anchors. No process or file outlives the program.
package livemarket

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/child"
)

// Options describe a market.
type Options struct {
	// Lightning names the nodes. A pod uses the node of its own name unless it is told another.
	Lightning regtest.Options
	Relays    int // one by default
	// Programs is the folder that holds souk and souk-pod; by default, that of the running program.
	Programs string
}

// Market is a Lightning network, and the relays and pods on it.
type Market struct {
	Lightning *regtest.Network
	Relays    []*Relay
	// Group runs further programs, and reserves addresses, for as long as the market lasts.
	Group *child.Group

	souk, soukPod string
}

// Start starts the Lightning network, and no relay or pod yet. ctx bounds the start only.
func Start(ctx context.Context, options Options) (_ *Market, err error) {
	m := &Market{}
	if m.souk, err = findProgram(options.Programs, "souk"); err != nil {
		return nil, err
	}
	if m.soukPod, err = findProgram(options.Programs, "souk-pod"); err != nil {
		return nil, err
	}
	if m.Group, err = child.NewGroup("", "souk-market"); err != nil {
		return nil, err
	}
	for i := range max(options.Relays, 1) {
		relay := &Relay{process: process{market: m, Name: fmt.Sprintf("relay-%d", i+1)}}
		if err := m.reserve(&relay.Address, &relay.AdminAddress); err != nil {
			return nil, errors.Join(err, m.Group.Close())
		}
		relay.URL, relay.HTTPURL = "ws://"+relay.Address, "http://"+relay.Address
		m.Relays = append(m.Relays, relay)
	}
	if m.Lightning, err = regtest.Start(ctx, options.Lightning); err != nil {
		return nil, errors.Join(err, m.Group.Close())
	}
	return m, nil
}

func findProgram(dir, name string) (string, error) {
	if dir == "" {
		return bench.Program(name)
	}
	return exec.LookPath(filepath.Join(dir, name))
}

func (m *Market) reserve(addresses ...*string) (err error) {
	for _, address := range addresses {
		if *address, err = m.Group.Address(); err != nil {
			return err
		}
	}
	return nil
}

// Close kills every process and removes their files. It may be repeated.
func (m *Market) Close() error { return errors.Join(m.Group.Close(), m.Lightning.Close()) }

// StartRelays returns once every relay is ready. Their indexers trust the anchors.
func (m *Market) StartRelays(ctx context.Context, anchors ...string) error {
	for _, relay := range m.Relays {
		relay.anchors = anchors
		if err := relay.Restart(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Relay is one `souk serve`, without rate limits.
type Relay struct {
	process
	Address, AdminAddress string
	URL                   string // for websockets
	HTTPURL               string // for the API and the directory

	anchors []string
}

// Restart kills the relay if it runs, and returns once it is ready again on the same data.
func (r *Relay) Restart(ctx context.Context) error {
	command := exec.Command(r.market.souk, "serve", "--data", r.Dir(), "--network", "regtest",
		"--listen", r.Address, "--admin-listen", r.AdminAddress, "--no-rate-limit")
	for _, anchor := range r.anchors {
		command.Args = append(command.Args, "--anchor", anchor)
	}
	return r.restart(ctx, command, r.HTTPURL+"/readyz")
}

// startTimeout is far above the usual second, to allow for a very busy machine.
const startTimeout = 3 * time.Minute

// process is a program that keeps its folder and its log across restarts.
type process struct {
	Name string
	// Process is nil before the first start, and replaced at each.
	Process *child.Process

	market *Market
}

// Dir is the program's own folder.
func (p *process) Dir() string { return filepath.Join(p.market.Group.Dir, p.Name) }

// Log is all that the program has written, over all its starts.
func (p *process) Log() string {
	log, _ := os.ReadFile(p.Dir() + ".log") // there is none before the first start
	return string(log)
}

// Kill ends the program with SIGKILL, if it runs, and returns once it is gone.
func (p *process) Kill() {
	if p.Process != nil {
		p.Process.Kill()
	}
}

// Stop asks the program to end, and returns how it did.
func (p *process) Stop() error {
	p.Process.Signal(os.Interrupt)
	return p.Process.Wait()
}

func (p *process) restart(ctx context.Context, command *exec.Cmd, readyURL string) error {
	p.Kill()
	started, err := p.market.Group.Start(p.Name, command)
	if err != nil {
		return err
	}
	p.Process = started
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return started.Await(ctx, func() error {
		_, err := bench.Get(ctx, readyURL)
		return err
	})
}
