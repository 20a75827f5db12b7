package pod

import (
	"context"
	"time"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/protocol"
)

// Config returns the settings in force. Its slices are shared: do not change them.
func (p *Pod) Config() config.Config {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config
}

// Reload puts the file's name, description, instructions and services in
// force, and announces them. Other settings take a restart.
func (p *Pod) Reload() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	saved, err := config.Load(p.Dir)
	if err != nil {
		return err
	}
	return p.apply(saved, func() error { return nil })
}

// Edit changes the settings file and then acts like Reload. If the result cannot be used, nothing changes.
func (p *Pod) Edit(change func(*config.Config) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	saved, err := config.Load(p.Dir)
	if err != nil {
		return err
	}
	if err := change(&saved); err != nil {
		return err
	}
	if err := saved.Check(); err != nil {
		return err
	}
	return p.apply(saved, func() error { return saved.Save(p.Dir) })
}

func (p *Pod) apply(saved config.Config, commit func() error) error {
	next := p.config
	next.Name, next.About, next.Instructions, next.Services = saved.Name, saved.About, saved.Instructions, saved.Services
	services, err := next.BuildServices(p.Dir)
	if err == nil && len(services) > 0 {
		err = p.listenForJobs()
	}
	if err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	p.config = next
	p.Seller.SetServices(services)
	p.changed.Ring()
	return nil
}

// keepAnnounced renews the listings, so that they go stale only when the pod is gone.
func (p *Pod) keepAnnounced(ctx context.Context) {
	for ctx.Err() == nil {
		settings, pause := p.Config(), protocol.RepublishEvery
		if _, err := p.Nostr.Announce(ctx, settings.Profile(), settings.Listings()); err != nil && ctx.Err() == nil {
			p.log.Error("the listings could not be published", "error", err)
			pause = time.Minute
		}
		p.changed.Wait(ctx, pause)
	}
}
