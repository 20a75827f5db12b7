// Package lnd is a lightning.Node on lnd's gRPC services.
//
// An error of package lightning is returned only when lnd stated that fact.
// Every other error leaves the outcome of the call open, and names its cause
// and remedy where they are known.
package lnd

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/invoicesrpc"
	"github.com/lightningnetwork/lnd/lnrpc/routerrpc"
	"google.golang.org/grpc"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// promptAnswer is how soon a running node answers a poll. One that is only slow costs each open invoice two calls.
const promptAnswer = time.Second

// Node is a connection to one lnd. It is safe for concurrent use.
type Node struct {
	address  string
	conn     *grpc.ClientConn
	main     lnrpc.LightningClient
	state    lnrpc.StateClient
	invoices invoicesrpc.InvoicesClient
	router   routerrpc.RouterClient
	unbroken *unbroken
	network  atomic.Pointer[string] // as last reported
}

var _ lightning.Node = (*Node)(nil)

// Dial checks the form of the credentials; the node need not be up. Calls
// fail at once while it is down, and work again within a second of its return.
func Dial(credentials Credentials) (*Node, error) {
	conn, err := credentials.Connect()
	if err != nil {
		return nil, err
	}
	return &Node{
		address:  credentials.Address,
		conn:     conn,
		main:     lnrpc.NewLightningClient(conn),
		state:    lnrpc.NewStateClient(conn),
		invoices: invoicesrpc.NewInvoicesClient(conn),
		router:   routerrpc.NewRouterClient(conn),
		unbroken: watchBreaks(conn),
	}, nil
}

// Close ends the calls that are waiting. Payments in flight go on.
func (n *Node) Close() error { return n.conn.Close() }

// Info implements lightning.Node. Synced is false for a moment after each new block.
func (n *Node) Info(ctx context.Context) (lightning.Info, error) {
	// Behind a proxy, silence may be the only sign of a restart.
	started, silence := false, time.AfterFunc(promptAnswer, n.unbroken.suspectRestart)
	defer func() {
		if silence.Stop(); !started {
			n.unbroken.suspectRestart()
		}
	}()
	info, err := n.main.GetInfo(ctx, &lnrpc.GetInfoRequest{})
	if err != nil {
		return lightning.Info{}, n.explain(ctx, "ask about the node", err)
	}
	if len(info.Chains) == 0 {
		return lightning.Info{}, fmt.Errorf("lnd at %s follows no chain", n.address)
	}
	network := info.Chains[0].Network
	n.network.Store(&network)
	// lnd answers calls well before it has started its channels.
	state, err := n.state.GetState(ctx, &lnrpc.GetStateRequest{})
	if err != nil {
		return lightning.Info{}, n.explain(ctx, "ask whether the node has started", err)
	}
	started = state.State == lnrpc.WalletState_SERVER_ACTIVE
	return lightning.Info{
		PubKey:  info.IdentityPubkey,
		Network: network,
		Synced:  info.SyncedToChain && started,
		Height:  info.BlockHeight,
	}, nil
}

// Liquidity implements lightning.Node. It leaves out each side's channel reserve.
func (n *Node) Liquidity(ctx context.Context) (lightning.Liquidity, error) {
	list, err := n.main.ListChannels(ctx, &lnrpc.ListChannelsRequest{})
	if err != nil {
		return lightning.Liquidity{}, n.explain(ctx, "list channels", err)
	}
	var liquidity lightning.Liquidity
	for _, channel := range list.Channels {
		if !channel.Active {
			liquidity.Down++
			continue
		}
		liquidity.Channels++
		liquidity.Outbound += aboveReserve(channel.LocalBalance, channel.LocalConstraints)
		liquidity.Inbound += aboveReserve(channel.RemoteBalance, channel.RemoteConstraints)
	}
	return liquidity, nil
}

func aboveReserve(sats int64, limits *lnrpc.ChannelConstraints) protocol.Msat {
	return protocol.Msat(max(0, sats-int64(limits.GetChanReserveSat()))) * protocol.Sat
}

// receiveUntil reads a stream of updates up to the first that is wanted.
func receiveUntil[T any](stream interface{ Recv() (T, error) }, wanted func(T) bool) (T, error) {
	for {
		update, err := stream.Recv()
		if err != nil || wanted(update) {
			return update, err
		}
	}
}

var errNegative = errors.New("an amount, limit or duration is negative")
