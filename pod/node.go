package pod

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/souk-market/souk/internal/bell"
)

const (
	// unsyncedGrace rides out the moment after each block in which a node says it is behind.
	unsyncedGrace = 30 * time.Second
	pollHealthy   = 5 * time.Second
	pollUnhealthy = 250 * time.Millisecond
	nodeTimeout   = 10 * time.Second
)

var errNotSynced = errors.New("the Lightning node has not caught up with the chain")

// nodeWatch is the last that was heard from the Lightning node.
type nodeWatch struct {
	mu       sync.Mutex
	network  string
	syncedAt time.Time
	problem  error
}

// Network returns the node's network, or why the pod is not ready to pay or be paid.
func (p *Pod) Network() (string, error) {
	p.node.mu.Lock()
	defer p.node.mu.Unlock()
	if p.node.network == "" && p.node.problem == nil {
		return "", errors.New("the pod has not started")
	}
	return p.node.network, p.node.problem
}

func (p *Pod) watchNode(ctx context.Context) {
	for ctx.Err() == nil {
		pause := pollHealthy
		if _, err := p.Network(); err != nil {
			pause = pollUnhealthy
		}
		if bell.Sleep(ctx, pause) {
			p.pollNode(ctx)
		}
	}
}

func (p *Pod) pollNode(ctx context.Context) {
	asking, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	info, problem := p.Node.Info(asking)
	if ctx.Err() != nil {
		return
	}
	w := &p.node
	w.mu.Lock()
	defer w.mu.Unlock()
	if problem == nil && info.Synced {
		w.syncedAt = time.Now()
	} else if problem == nil && time.Since(w.syncedAt) > unsyncedGrace {
		problem = errNotSynced
	}
	switch {
	case problem != nil && w.problem == nil:
		p.log.Warn("the pod takes no new jobs until its Lightning node is ready", "error", problem)
	case problem == nil && (w.problem != nil || w.network == ""):
		p.log.Info("the Lightning node is ready", "network", info.Network)
	}
	w.network, w.problem = info.Network, problem
}
