package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/souk-market/souk/relay/store"
)

const (
	probeInterval = time.Second
	// An entry carries its node's clock, by which all nodes expire events.
	maxClockSkew = time.Minute
	// A server that has given no answer for this long may be cut off from the others.
	serverPatience = 6 * time.Second
)

var errNoQuorum = errors.New("no quorum of NATS servers can be reached")

// probe learns from the stream's leader how long the log is, and whether it is safe to write to.
func (n *Node) probe() {
	err := n.inspect()
	if n.stopIfFatal(err) {
		return
	}
	if err != nil {
		n.doubt.Store(true)
	}
	if errors.Is(err, errNoQuorum) {
		n.metrics.replicas.Set(0)
	}
	switch changed, lasted := n.health.report(err); {
	case changed && err != nil:
		n.log.Warn("the cluster takes no writes from this node; reads go on", "cause", err)
	case changed:
		n.log.Info("the cluster takes writes")
	case errors.Is(err, errNoQuorum) && lasted > serverPatience && n.conn.IsConnected() && n.health.mayMove():
		_ = n.conn.ForceReconnect() // it fails only once the connection is closed
	}
	n.headMoved.Ring()
}

func (n *Node) inspect() error {
	if n.conn.IsClosed() { // after some of a server's errors, nats.go does not connect again
		return fatalf("NATS has ended the connection: %w; start this node again", n.conn.LastError())
	}
	if !n.conn.IsConnected() {
		return fmt.Errorf("%w: none answers", errNoQuorum)
	}
	ctx, cancel := context.WithTimeout(n.life, requestTimeout)
	defer cancel()
	if n.stream == nil {
		if err := n.join(ctx); err != nil {
			return plainly(err)
		}
	}
	applied := n.applied.Load()
	info, err := n.stream.Info(ctx)
	if err != nil {
		return plainly(err)
	}
	if err := n.checkStream(info.Config); err != nil {
		return err
	}
	servers := serversOf(info, n.conn.ConnectedServerName())
	n.metrics.replicas.Set(float64(len(servers)))
	switch state := info.State; {
	case len(servers) == 0:
		return fmt.Errorf("%w: the stream has no leader", errNoQuorum)
	case state.FirstSeq > n.applied.Load()+1:
		return fatalf("this node has fallen behind the stream's retention: it needs entry %d, and the oldest is %d; %s",
			n.applied.Load()+1, state.FirstSeq, restoreAdvice)
	case state.LastSeq < applied:
		return fmt.Errorf("the stream ends at entry %d, and this node has applied %d; if that lasts, NATS has lost entries", state.LastSeq, applied)
	}
	n.noteHead(info.State.LastSeq)
	if n.health.aim(applied, info.State.LastSeq, servers[0], n.opts.Now()) {
		n.doubt.Store(true)
	}
	if skew := n.opts.Now().Sub(info.TimeStamp); skew.Abs() > maxClockSkew {
		return fmt.Errorf("this node's clock and that of the NATS server %s are %v apart; set both by NTP", servers[0], skew.Abs().Round(time.Second))
	}
	if n.opts.AssumeSync {
		return nil
	}
	return n.monitors.confirm(n.life, servers)
}

// serversOf names the servers whose word counts towards a quorum now, the leader first.
func serversOf(info *jetstream.StreamInfo, connected string) []string {
	switch {
	case info.Cluster == nil:
		return []string{connected}
	case info.Cluster.Leader == "":
		return nil
	}
	names := []string{info.Cluster.Leader}
	for _, replica := range info.Cluster.Replicas {
		if !replica.Offline && replica.Active < requestTimeout && (replica.Current || replica.Active > 0) {
			names = append(names, replica.Name)
		}
	}
	return names
}

// plainly words the many ways in which NATS gives no answer as one.
func plainly(err error) error {
	const clusterUnavailable jetstream.ErrorCode = 10008
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == clusterUnavailable {
		return errNoQuorum
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return errStreamLost
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w: JetStream is off or still starting", errNoQuorum)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrReconnectBufExceeded), errors.Is(err, nats.ErrDisconnected):
		return errNoQuorum
	}
	return err
}

// Why a node may turn a write down, or not know what became of it.
const (
	ErrUnavailable store.Refusal = "error: the relay's cluster has no quorum and takes no writes for now; try again later"
	ErrUnsafe      store.Refusal = "error: the relay's cluster cannot store writes safely; its log says why"
	ErrCatchingUp  store.Refusal = "error: this relay is catching up with its cluster; try again shortly"
	ErrFull        store.Refusal = "error: the relay's cluster has no room for more events; try again later"
	ErrUnconfirmed store.Refusal = "error: the relay's cluster did not confirm this in time; it may yet be stored, and is safe to send again"
)
