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
	// A channel is taken to have returned all it will once two looks in a row have found it active,
	// or once its peer has been connected for replayedAfter seconds since lnd started.
	lookEvery     = 4 * time.Second // three looks fit in one try at settling
	replayedAfter = 60
	// lastBlocks is when to stop waiting for a channel and leave the claim to the chain. lnd cancels the hold at 12.
	lastBlocks = 24
)

var errChannelNotBack = errors.New("the channel that holds the payment has not been up for long enough since lnd restarted, so it cannot be taken yet")

// isPhantom reports whether an invoice is held in the node's books alone.
//
// lnd marks an invoice as held before it notes that it has read the payment. Killed in between, it takes
// the payment for a replay and sends it back once the channel is up, yet still lets the invoice be settled.
func (n *Node) isPhantom(ctx context.Context, hash protocol.Hash) (bool, error) {
	invoice, err := n.lookupInvoice(ctx, hash)
	if err != nil || invoice.State != lnrpc.Invoice_ACCEPTED {
		return false, err
	}
	for lastLook := []*lnrpc.Channel(nil); ; {
		breaks := n.unbroken.breaks.Load()
		list, err := n.main.ListChannels(ctx, &lnrpc.ListChannelsRequest{})
		if err != nil {
			return false, n.explain(ctx, "list channels", err)
		}
		gone, doubtfulUntil := judgeHold(invoice.Htlcs, list.Channels, lastLook)
		if lastLook = list.Channels; gone || doubtfulUntil == 0 {
			return gone, nil
		}
		if info, err := n.Info(ctx); err != nil || int64(info.Height) >= doubtfulUntil {
			return false, err
		}
		if !bell.Sleep(ctx, lookEvery) {
			return false, errChannelNotBack
		}
		if n.unbroken.breaks.Load() != breaks {
			lastLook = nil // the channel may have started again since
		}
	}
}

// judgeHold reports whether a part of a held payment has left its channel, or else the
// block up to which to wait for a channel that may yet return one. Zero means not to wait.
func judgeHold(parts []*lnrpc.InvoiceHTLC, channels, lastLook []*lnrpc.Channel) (gone bool, doubtfulUntil int64) {
	for _, part := range parts {
		isPart := func(htlc *lnrpc.HTLC) bool { return htlc.Incoming && htlc.HtlcIndex == part.HtlcIndex }
		switch channel := channelNamed(channels, part.ChanId); {
		case part.State != lnrpc.InvoiceHTLCState_ACCEPTED:
		case channel == nil: // it has closed, and only the preimage can claim what it held
		case !slices.ContainsFunc(channel.PendingHtlcs, isPart):
			return true, 0
		case channel.Uptime < replayedAfter && (!channel.Active || !channelNamed(lastLook, part.ChanId).GetActive()):
			last := int64(part.ExpiryHeight) - lastBlocks
			doubtfulUntil = min(cmp.Or(doubtfulUntil, last), last)
		}
	}
	return false, doubtfulUntil
}

// dismiss cancels a phantom's invoice, and returns what SettleInvoice should.
func (n *Node) dismiss(ctx context.Context, hash protocol.Hash) error {
	err := n.CancelInvoice(ctx, hash)
	if errors.Is(err, lightning.ErrAlreadySettled) {
		return nil // the payment left because an earlier try took it
	}
	return cmp.Or(err, lightning.ErrCancelled)
}
