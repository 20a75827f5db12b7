package regtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/lightningnetwork/lnd/lnrpc"
	"google.golang.org/grpc"

	"github.com/souk-market/souk/internal/child"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

// commonFlags keep lnd on loopback and make it quick to start and to gossip.
// Whatever sets the pace of a payment stays at lnd's default.
var commonFlags = []string{
	"--bitcoin.regtest", "--bitcoin.node=btcd", "--bitcoin.defaultchanconfs=1",
	"--noseedbackup", "--nobootstrap", "--tlsdisableautofill", "--no-backup-archive",
	"--debuglevel=warn", "--logging.file.disable",
	"--trickledelay=20", "--gossip.sub-batch-delay=5ms", "--db.batch-commit-interval=10ms",
	"--gossip.max-channel-update-burst=1000", "--numgraphsyncpeers=100", "--maxpendingchannels=100",
	// On a busy machine these checks would stop a healthy node or drop its peer.
	"--healthcheck.chainbackend.attempts=0", "--no-disconnect-on-pong-failure",
}

// Node is one lnd. Its fields stay the same across restarts.
type Node struct {
	Name         string
	PubKey       string
	GRPCAddress  string // host:port
	RESTAddress  string // host:port, speaking HTTPS
	CertPath     string
	MacaroonPath string          // the admin macaroon
	Credentials  lnd.Credentials // with the admin macaroon

	net         *Network
	flags       []string
	unannounced bool
	process     atomic.Pointer[child.Process]
	conn        *grpc.ClientConn
	client      lnrpc.LightningClient
}

func (n *Network) newNode(name string, flags ...string) (*Node, error) {
	dir := filepath.Join(n.group.Dir, "lnd-"+name)
	node := &Node{
		Name: name, net: n,
		CertPath: filepath.Join(dir, "tls.cert"), MacaroonPath: filepath.Join(dir, "admin.macaroon"),
	}
	var err error
	if node.GRPCAddress, err = n.group.Address(); err != nil {
		return nil, err
	}
	if node.RESTAddress, err = n.group.Address(); err != nil {
		return nil, err
	}
	node.flags = slices.Concat(commonFlags, flags, []string{
		"--alias=" + name, "--lnddir=" + dir, "--adminmacaroonpath=" + node.MacaroonPath,
		"--rpclisten=" + node.GRPCAddress, "--restlisten=" + node.RESTAddress,
		"--btcd.rpchost=" + n.chain.address, "--btcd.rpccert=" + n.chain.certPath,
		"--btcd.rpcuser=" + rpcUser, "--btcd.rpcpass=" + n.chain.password,
	})
	return node, nil
}

// Client makes any call to the node, as its admin.
func (n *Node) Client() lnrpc.LightningClient { return n.client }

// Balance is the node's side of its channels now. Money in flight belongs to neither side.
func (n *Node) Balance(ctx context.Context) (protocol.Msat, error) {
	balance, err := n.client.ChannelBalance(ctx, &lnrpc.ChannelBalanceRequest{})
	if err != nil {
		return 0, fmt.Errorf("ask %s for its balance: %w", n.Name, err)
	}
	return protocol.Msat(balance.LocalBalance.GetMsat()), nil
}

// SettledBalance waits until no payment is in flight through the node, and returns its balance.
func (n *Node) SettledBalance(ctx context.Context) (protocol.Msat, error) {
	err := n.awaitChannels(ctx, func(channel *lnrpc.Channel) error {
		if pending := len(channel.PendingHtlcs); pending > 0 {
			return fmt.Errorf("%d payments are still in flight", pending)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return n.Balance(ctx)
}

// Kill ends the node with SIGKILL and returns once it is gone.
func (n *Node) Kill() { n.process.Load().Kill() }

// Restart kills the node if it runs, starts it, and returns once payments can
// pass between it and the other running nodes.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	if err := n.start(ctx); err != nil {
		return err
	}
	return n.net.rejoin(ctx, n)
}

func (n *Node) running() bool { return n.process.Load().Running() }

func (n *Node) start(ctx context.Context) error {
	process, err := n.net.group.Start("lnd-"+n.Name, command(n.net.group, n.net.bin, "lnd", n.flags...))
	if err != nil {
		return err
	}
	n.process.Store(process)
	if n.conn == nil {
		if err := n.await(ctx, n.connect); err != nil {
			return err
		}
	}
	return n.await(ctx, func() error {
		n.conn.ResetConnectBackoff()
		state, err := lnrpc.NewStateClient(n.conn).GetState(ctx, &lnrpc.GetStateRequest{})
		if err == nil && state.State != lnrpc.WalletState_SERVER_ACTIVE {
			return fmt.Errorf("its state is %v", state.State)
		}
		return err
	})
}

// connect fails until lnd has written its certificate and macaroon.
func (n *Node) connect() error {
	macaroon, noMacaroon := os.ReadFile(n.MacaroonPath)
	cert, noCert := os.ReadFile(n.CertPath)
	if err := errors.Join(noMacaroon, noCert); err != nil {
		return err
	}
	n.Credentials = lnd.Credentials{Address: n.GRPCAddress, Cert: cert, Macaroon: macaroon}
	conn, err := n.Credentials.Connect()
	if err == nil {
		n.conn, n.client = conn, lnrpc.NewLightningClient(conn)
	}
	return err
}

func (n *Node) await(ctx context.Context, check func() error) error {
	return n.process.Load().Await(ctx, check)
}

func (n *Node) awaitHeight(ctx context.Context, height int64) (info *lnrpc.GetInfoResponse, err error) {
	err = n.await(ctx, func() (err error) {
		info, err = n.client.GetInfo(ctx, &lnrpc.GetInfoRequest{})
		if err == nil && (!info.SyncedToChain || int64(info.BlockHeight) < height) {
			return fmt.Errorf("it has not caught up with block %d", height)
		}
		return err
	})
	return info, err
}

// awaitChannels waits until the node has channels and all of them pass check.
func (n *Node) awaitChannels(ctx context.Context, check func(*lnrpc.Channel) error) error {
	return n.await(ctx, func() error {
		list, err := n.client.ListChannels(ctx, &lnrpc.ListChannelsRequest{})
		if err == nil && len(list.Channels) == 0 {
			return errors.New("it has no channel")
		}
		for _, channel := range list.GetChannels() {
			err = errors.Join(err, check(channel))
		}
		return err
	})
}
