// Package demo runs a whole market on a private Lightning network, tells what
// happens in it, and checks each outcome against the nodes' own balances.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/protocol"
)

// Demo is a running market with one buyer, who is also the relays' anchor.
type Demo struct {
	out     io.Writer
	market  *livemarket.Market
	agents  *http.Server
	buyer   *livemarket.Pod
	sellers map[string]*livemarket.Pod // by service
	scene   int
}

// Start sets the market up. programs is the folder of souk and souk-pod, or empty for that of the running program.
func Start(ctx context.Context, out io.Writer, programs string) (_ *Demo, err error) {
	d := &Demo{out: out, sellers: map[string]*livemarket.Pod{}}
	d.heading("A private Lightning network: real btcd and lnd, with a router between every two nodes")
	nodes := []string{"buyer"}
	for _, s := range stalls {
		nodes = append(nodes, s.service)
	}
	d.market, err = livemarket.Start(ctx, livemarket.Options{
		Relays: 2, Programs: programs, Lightning: regtest.Options{Nodes: nodes, Progress: d.progress()},
	})
	if err != nil {
		return nil, err
	}
	if err := d.register(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close ends every process, and removes their files.
func (d *Demo) Close() error {
	if d.agents != nil {
		d.agents.Close()
	}
	return d.market.Close()
}

func (d *Demo) register(ctx context.Context) (err error) {
	d.heading("Registration: each pod makes a key and publishes itself to two relays")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	d.agents = &http.Server{Handler: agents(), ReadHeaderTimeout: time.Minute}
	go func() { _ = d.agents.Serve(listener) }()

	if d.buyer, err = d.market.NewPod("buyer"); err != nil {
		return err
	}
	if err := d.buyer.Register(ctx); err != nil {
		return err
	}
	if err := d.market.StartRelays(ctx, d.buyer.Vault.PubKey()); err != nil {
		return err
	}
	if err := d.buyer.Start(ctx); err != nil {
		return err
	}
	d.say("%-7s %.20s…  only buys; the relays trust its reviews", "buyer", protocol.Npub(d.buyer.Vault.PubKey()))
	for _, s := range stalls {
		seller, err := d.market.NewPod(s.service, s.config("http://"+listener.Addr().String()))
		if err != nil {
			return err
		}
		if err := seller.Register(ctx); err != nil {
			return err
		}
		if err := seller.Start(ctx); err != nil {
			return err
		}
		d.sellers[s.service] = seller
		d.say("%-7s %.20s…  sells %q for %v", s.service, protocol.Npub(seller.Vault.PubKey()), s.about, s.price)
	}
	return nil
}

func (d *Demo) heading(title string) {
	d.scene++
	fmt.Fprintf(d.out, "\n%d. %s\n", d.scene, title)
}

func (d *Demo) say(format string, args ...any) { fmt.Fprintf(d.out, "   "+format+"\n", args...) }

// expect tells of an outcome, or returns it as a surprise.
func (d *Demo) expect(holds bool, format string, args ...any) error {
	if !holds {
		return fmt.Errorf("surprise: it is not so that "+format, args...)
	}
	d.say("✓ "+format, args...)
	return nil
}

// progress tells of each step, and of a long one every few seconds.
func (d *Demo) progress() func(regtest.Progress) {
	var step string
	var told time.Time
	return func(p regtest.Progress) {
		switch {
		case p.Step != step:
			d.say("%s…", p.Step)
		case time.Since(told) < 5*time.Second:
			return
		case p.Total > 0:
			d.say("%s: %d of %d", p.Step, p.Done, p.Total)
		default:
			d.say("%s: %d", p.Step, p.Done)
		}
		step, told = p.Step, time.Now()
	}
}
