package lnd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	// replayTime allows a channel that has come back to return a payment, which takes a round trip to its peer.
	replayTime = 3 * time.Second
	// lastBlocks is when to stop waiting for a channel and leave the claim to the chain. lnd cancels the hold at 12.
	lastBlocks = 24
)

var errChannelDown = errors.New("the channel that holds the payment is down, so it cannot be taken yet")

// isPhantom reports whether an invoice is held in the node's books alone.
//
// lnd marks an invoice as held before it notes that it has read the payment. Killed in between, it takes
// the payment for a replay and sends it back once the channel is up, yet still lets the invoice be settled.
func (n *Node) isPhantom(ctx context.Context, hash protocol.Hash) (bool, error) {
	invoice, err := n.lookupInvoice(ctx, hash)
	if err != nil || invoice.State != lnrpc.Invoice_ACCEPTED {
		return false, err
	}
	if gone, err := n.hasLeft(ctx, invoice.Htlcs); gone || err != nil {
		return gone, err
	}
	if !bell.Sleep(ctx, replayTime) {
		return false, ctx.Err()
	}
	return n.hasLeft(ctx, invoice.Htlcs)
}

// hasLeft reports whether any part of a held payment is missing from the channel that brought it.
func (n *Node) hasLeft(ctx context.Context, parts []*lnrpc.InvoiceHTLC) (bool, error) {
	info, err := n.Info(ctx)
	if err != nil {
		return false, err
	}
	list, err := n.main.ListChannels(ctx, &lnrpc.ListChannelsRequest{})
	if err != nil {
		return false, n.explain(ctx, "list channels", err)
	}
	for _, part := range parts {
		isPart := func(htlc *lnrpc.HTLC) bool { return htlc.Incoming && htlc.HtlcIndex == part.HtlcIndex }
		switch channel := channelNamed(list.Channels, part.ChanId); {
		case part.State != lnrpc.InvoiceHTLCState_ACCEPTED || channel == nil: // a closed channel's is claimed on the chain
		case !slices.ContainsFunc(channel.PendingHtlcs, isPart):
			return true, nil
		case !channel.Active && int64(info.Height)+lastBlocks < int64(part.ExpiryHeight):
			err = errChannelDown
		}
	}
	return false, err
}

// dismiss cancels a phantom's invoice, and returns what SettleInvoice should.
func (n *Node) dismiss(ctx context.Context, hash protocol.Hash) error {
	err := n.CancelInvoice(ctx, hash)
	if errors.Is(err, lightning.ErrAlreadySettled) {
		return nil // the payment left because an earlier try took it
	}
	return cmp.Or(err, lightning.ErrCancelled)
}
