package lnd

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/routerrpc"

	"github.com/souk-market/souk/protocol"
)

// IsLost implements lightning.Payer.
//
// lnd saves an attempt and its circuit before it signs the HTLC into a channel.
// Killed in between, it waits ever after for the outcome of something never sent.
//
// That no channel lists the HTLC proves too little, since lnd lists only its own
// commitment. The peer's may have gained the HTLC already, or not yet have lost it.
// But a channel takes updates in order, so once a probe has gone through it and
// come back, all that was sent before is in both commitments or in neither. One
// probe before the last look rules out the first case, and one after it the second.
func (n *Node) IsLost(ctx context.Context, hash protocol.Hash) (bool, error) {
	attempts, err := n.openAttempts(ctx, hash)
	if err != nil || len(attempts) == 0 {
		return false, err
	}
	for range 2 {
		list, err := n.main.ListChannels(ctx, &lnrpc.ListChannelsRequest{ActiveOnly: true})
		if err != nil {
			return false, n.explain(ctx, "list channels", err)
		}
		for _, attempt := range attempts {
			// A channel that is down, closing or closed may have the HTLC, and proves nothing.
			channel := firstHop(list.Channels, attempt.Route)
			if channel == nil || carries(channel, hash) {
				return false, nil
			}
			if returned, err := n.probe(ctx, channel, attempt.Route); err != nil || !returned {
				return false, err
			}
		}
	}
	still, err := n.openAttempts(ctx, hash)
	return slices.EqualFunc(attempts, still, func(a, b *lnrpc.HTLCAttempt) bool { return a.AttemptId == b.AttemptId }), err
}

// openAttempts returns a payment's attempts in flight, or none if any part of it was taken.
func (n *Node) openAttempts(ctx context.Context, hash protocol.Hash) (open []*lnrpc.HTLCAttempt, err error) {
	payment, err := n.lookup(ctx, hash)
	for _, attempt := range payment.GetHtlcs() {
		switch attempt.Status {
		case lnrpc.HTLCAttempt_SUCCEEDED:
			return nil, nil
		case lnrpc.HTLCAttempt_IN_FLIGHT:
			open = append(open, attempt)
		}
	}
	return open, err
}

func firstHop(channels []*lnrpc.Channel, route *lnrpc.Route) *lnrpc.Channel {
	if len(route.GetHops()) == 0 {
		return nil
	}
	return channelNamed(channels, route.Hops[0].ChanId)
}

func channelNamed(channels []*lnrpc.Channel, id uint64) *lnrpc.Channel {
	for _, channel := range channels {
		if id == channel.ChanId || id == channel.ZeroConfConfirmedScid || slices.Contains(channel.AliasScids, id) {
			return channel
		}
	}
	return nil
}

func carries(channel *lnrpc.Channel, hash protocol.Hash) bool {
	return slices.ContainsFunc(channel.PendingHtlcs, func(htlc *lnrpc.HTLC) bool { return bytes.Equal(htlc.HashLock, hash[:]) })
}

// probe offers the channel's peer a payment that nobody can take, and reports whether the peer itself sent it back.
func (n *Node) probe(ctx context.Context, channel *lnrpc.Channel, route *lnrpc.Route) (returned bool, err error) {
	peer, err := hex.DecodeString(channel.RemotePubkey)
	if err != nil {
		return false, err
	}
	// The lost amount is known to be above the channel's minimum, but the node may no longer have it.
	for _, amount := range []int64{int64(protocol.Sat), route.TotalAmtMsat} {
		hash := protocol.NewPreimage().Hash()
		payment, err := n.send(ctx, "probe a channel", &routerrpc.SendPaymentRequest{
			Dest: peer, PaymentHash: hash[:], AmtMsat: amount, OutgoingChanIds: []uint64{route.Hops[0].ChanId}, MaxParts: 1, TimeoutSeconds: 10,
		})
		returned = slices.ContainsFunc(payment.GetHtlcs(), func(attempt *lnrpc.HTLCAttempt) bool { return attempt.Failure.GetFailureSourceIndex() > 0 })
		if err != nil || returned {
			return returned, err
		}
	}
	return false, nil
}
