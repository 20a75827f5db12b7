// Package daemon runs a pod on its lnd, and serves its API, its MCP tools and its pages.
// In a folder that is not ready for that, it first serves the flow that makes it so.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/pod/web"
	"github.com/souk-market/souk/protocol"
)

// Open unlocks the pod in options.Dir and connects it to its node, without starting it.
func Open(ctx context.Context, options pod.Options) (p *pod.Pod, closeAll func(), err error) {
	if options.Config, err = config.Load(options.Dir); err != nil {
		return nil, nil, err
	}
	if options.Vault == nil {
		if options.Vault, err = keys.Unlock(options.Dir); err != nil {
			return nil, nil, err
		}
	}
	node, macaroon, err := setup.Connect(options.Vault)
	if err != nil {
		return nil, nil, err
	}
	options.Node, options.Findings = node, []pod.Finding{macaroon}
	if p, err = pod.Open(ctx, options); err != nil {
		return nil, nil, errors.Join(err, node.Close())
	}
	return p, func() { p.Close(); node.Close() }, nil
}

// Welcome is how Run treats a folder with no deployed pod.
type Welcome struct {
	// APIListen is where a new pod listens, if not at the usual address.
	APIListen string
	// Invite shows the owner the link at which to start. It is a secret, so it must reach no log.
	Invite func(link string)
}

type daemon struct {
	options pod.Options
	door    *web.Door
	front   *front

	mu       sync.Mutex
	pod      *pod.Pod
	closePod func()
}

// Run serves until ctx ends, and then gives back whatever payments it holds. SIGHUP reloads the services.
func Run(ctx context.Context, options pod.Options, welcome Welcome) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	ctx, fail := context.WithCancelCause(ctx)
	d := &daemon{options: options, door: web.NewDoor(time.Now), front: newFront(fail), closePod: func() {}}
	defer func() {
		fail(nil)
		d.front.Close()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.closePod()
	}()
	if err := d.begin(ctx, welcome); err != nil {
		return err
	}
	for {
		select {
		case <-reload:
			d.withPod(func(p *pod.Pod) {
				if err := p.Reload(); err != nil {
					options.Logger.Error("the services stay as they were", "error", err)
				} else {
					options.Logger.Info("the services were reloaded")
				}
			})
		case <-ctx.Done():
			d.withPod(func(p *pod.Pod) {
				options.Logger.Info("stopping once the running sales have ended")
				p.Drain()
			})
			if broken, failed := errors.AsType[failure](context.Cause(ctx)); failed {
				return broken.error
			}
			return nil
		}
	}
}

func (d *daemon) withPod(act func(*pod.Pod)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pod != nil {
		act(d.pod)
	}
}

func (d *daemon) begin(ctx context.Context, welcome Welcome) error {
	dir, vault := d.options.Dir, d.options.Vault
	settings, err := config.Load(dir)
	switch {
	case errors.Is(err, config.ErrMissing):
		settings = config.Default()
		if settings.APIListen = cmp.Or(welcome.APIListen, settings.APIListen); !config.IsLoopback(settings.APIListen) {
			return errors.New("--api-listen must be a loopback address and port, such as 127.0.0.1:7450")
		}
	case err != nil:
		return err
	case welcome.APIListen != "" && welcome.APIListen != settings.APIListen:
		return fmt.Errorf("--api-listen is for a new pod; change api_listen in %s instead", config.FileName)
	case keys.Exists(dir) && vault == nil:
		if vault, err = keys.Unlock(dir); err != nil {
			return err
		}
	}
	if vault != nil && setup.IsDeployed(vault) {
		return d.launch(ctx, vault)
	}
	flow := web.NewFirstRun(dir, settings, vault, d.door, func(vault *keys.Vault) error { return d.launch(ctx, vault) })
	if err := d.front.serve(settings.APIListen, unready(flow)); err != nil {
		return err
	}
	welcome.Invite("http://" + settings.APIListen + flow.Entrance())
	go func() {
		if err := flow.Watch(ctx); err != nil {
			d.front.fail(failure{err})
		}
	}()
	return nil
}

// launch starts the pod unless it runs. If it fails, it may be tried again.
func (d *daemon) launch(ctx context.Context, vault *keys.Vault) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pod != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	options := d.options
	options.Vault = vault
	p, closePod, err := Open(ctx, options)
	if err != nil {
		return err
	}
	if err = p.Start(ctx); err == nil {
		err = d.front.serve(p.Config().APIListen, routes(p, d.door, options.Logger))
	}
	if err != nil {
		closePod()
		return err
	}
	d.pod, d.closePod = p, closePod
	debug.FreeOSMemory() // or the 64 MiB that unlocking took would set the heap's size for minutes
	options.Logger.Info("the pod is running", "npub", protocol.Npub(vault.PubKey()), "dashboard", "http://"+p.Config().APIListen)
	return nil
}
