package regtest

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/routerrpc"
)

// announcementDepth is how many blocks a channel needs before it is announced.
const announcementDepth = 6

// openChannels has the router open all channels in one transaction. As their
// funder it bears the commitment fees, so the others' balances move by payments alone.
func (n *Network) openChannels(ctx context.Context) error {
	if err := n.fundRouter(ctx); err != nil {
		return err
	}
	if err := each(ctx, n.leaves, n.dialRouter); err != nil {
		return err
	}
	batch := &lnrpc.BatchOpenChannelRequest{SatPerVbyte: 2}
	for _, leaf := range n.leaves {
		key, err := hex.DecodeString(leaf.PubKey)
		if err != nil {
			return err
		}
		batch.Channels = append(batch.Channels, &lnrpc.BatchOpenChannel{
			NodePubkey: key, LocalFundingAmount: 2 * InitialBalance.Sats(), PushSat: InitialBalance.Sats(), Private: leaf.unannounced,
		})
	}
	if _, err := n.router.client.BatchOpenChannel(ctx, batch); err != nil {
		return fmt.Errorf("open channels: %w", err)
	}
	if err := n.Mine(ctx, announcementDepth); err != nil {
		return err
	}
	return each(ctx, n.leaves, func(ctx context.Context, leaf *Node) error {
		if err := n.awaitLink(ctx, leaf); err != nil {
			return err
		}
		return leaf.await(ctx, func() error { return n.checkGraph(ctx, leaf) })
	})
}

func (n *Network) fundRouter(ctx context.Context) error {
	address, err := n.router.client.NewAddress(ctx, &lnrpc.NewAddressRequest{Type: lnrpc.AddressType_WITNESS_PUBKEY_HASH})
	if err != nil {
		return fmt.Errorf("ask the router for an address: %w", err)
	}
	if err := n.chain.fund(address.Address); err != nil {
		return err
	}
	if err := n.Mine(ctx, 1); err != nil {
		return err
	}
	return n.router.await(ctx, func() error {
		balance, err := n.router.client.WalletBalance(ctx, &lnrpc.WalletBalanceRequest{})
		if err == nil && balance.ConfirmedBalance == 0 {
			return errors.New("its wallet is empty")
		}
		return err
	})
}

// dialRouter returns once the router counts the leaf as a peer.
func (n *Network) dialRouter(ctx context.Context, leaf *Node) error {
	return leaf.await(ctx, func() error {
		peers, err := n.router.client.ListPeers(ctx, &lnrpc.ListPeersRequest{})
		if slices.ContainsFunc(peers.GetPeers(), func(peer *lnrpc.Peer) bool { return peer.PubKey == leaf.PubKey }) {
			return nil
		}
		if err == nil {
			_, err = leaf.client.ConnectPeer(ctx, &lnrpc.ConnectPeerRequest{
				Addr: &lnrpc.LightningAddress{Pubkey: n.router.PubKey, Host: n.peerAddress},
			})
		}
		return errors.Join(errors.New("it is not the router's peer"), err)
	})
}

// awaitLink waits until both ends of a leaf's channel can forward.
func (n *Network) awaitLink(ctx context.Context, leaf *Node) error {
	for _, end := range []*Node{leaf, n.router} {
		err := end.awaitChannels(ctx, func(channel *lnrpc.Channel) error {
			if !channel.Active && (end == leaf || channel.RemotePubkey == leaf.PubKey) {
				return fmt.Errorf("the channel of %s is not active", leaf.Name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkGraph checks that a leaf knows the router's fees towards itself and every announced node.
func (n *Network) checkGraph(ctx context.Context, leaf *Node) error {
	graph, err := leaf.client.DescribeGraph(ctx, &lnrpc.ChannelGraphRequest{IncludeUnannounced: true})
	if err != nil {
		return err
	}
	reachable := map[string]bool{}
	for _, edge := range graph.Edges {
		if edge.Node1Pub == n.router.PubKey {
			reachable[edge.Node2Pub] = edge.Node1Policy != nil
		} else {
			reachable[edge.Node1Pub] = edge.Node2Policy != nil
		}
	}
	var unknown []string
	for _, other := range n.leaves {
		if !reachable[other.PubKey] && (other == leaf || !other.unannounced) {
			unknown = append(unknown, other.Name)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("it has not heard of the channels of %s", strings.Join(unknown, ", "))
	}
	return nil
}

// rejoin waits until a restarted node is synced and its channels with running peers work.
func (n *Network) rejoin(ctx context.Context, restarted *Node) error {
	if _, err := restarted.awaitHeight(ctx, 0); err != nil {
		return err
	}
	err := each(ctx, n.leaves, func(ctx context.Context, leaf *Node) (err error) {
		switch restarted {
		case leaf: // which dials the router as it starts
			err = n.awaitLink(ctx, leaf)
		case n.router: // for which a leaf's own next try may be a minute away
			if err = n.dialRouter(ctx, leaf); err == nil {
				err = n.awaitLink(ctx, leaf)
			}
		}
		if !restarted.running() || leaf.running() && n.router.running() {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A payer that met the outage would shun the route for minutes.
	return each(ctx, n.leaves, func(ctx context.Context, leaf *Node) error {
		err := leaf.await(ctx, func() error {
			_, err := routerrpc.NewRouterClient(leaf.conn).ResetMissionControl(ctx, &routerrpc.ResetMissionControlRequest{})
			return err
		})
		if leaf.running() {
			return err
		}
		return nil
	})
}
