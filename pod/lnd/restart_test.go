package lnd

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/souk-market/souk/protocol"
)

// justStarted is a node whose one channel has just come up, and holds a payment until returnsAt.
type justStarted struct {
	lnrpc.LightningClient
	stall     time.Duration
	returnsAt time.Time
}

func (j justStarted) node() *Node { return &Node{main: j, state: j, unbroken: new(unbroken)} }

func (j justStarted) GetInfo(context.Context, *lnrpc.GetInfoRequest, ...grpc.CallOption) (*lnrpc.GetInfoResponse, error) {
	time.Sleep(j.stall)
	return &lnrpc.GetInfoResponse{Chains: []*lnrpc.Chain{{Network: "regtest"}}}, nil
}

func (justStarted) GetState(context.Context, *lnrpc.GetStateRequest, ...grpc.CallOption) (*lnrpc.GetStateResponse, error) {
	return &lnrpc.GetStateResponse{State: lnrpc.WalletState_SERVER_ACTIVE}, nil
}

func (justStarted) SubscribeState(context.Context, *lnrpc.SubscribeStateRequest, ...grpc.CallOption) (lnrpc.State_SubscribeStateClient, error) {
	panic("a pod polls the state")
}

func (justStarted) LookupInvoice(context.Context, *lnrpc.PaymentHash, ...grpc.CallOption) (*lnrpc.Invoice, error) {
	return &lnrpc.Invoice{State: lnrpc.Invoice_ACCEPTED, Htlcs: []*lnrpc.InvoiceHTLC{{ChanId: 1, ExpiryHeight: 1000}}}, nil
}

func (j justStarted) ListChannels(context.Context, *lnrpc.ListChannelsRequest, ...grpc.CallOption) (*lnrpc.ListChannelsResponse, error) {
	channel := &lnrpc.Channel{ChanId: 1, Active: true}
	if time.Now().Before(j.returnsAt) {
		channel.PendingHtlcs = []*lnrpc.HTLC{{Incoming: true}}
	}
	return &lnrpc.ListChannelsResponse{Channels: []*lnrpc.Channel{channel}}, nil
}

func TestAStalledPollCountsAsARestartBeforeItIsAnswered(t *testing.T) {
	for stall, restarted := range map[time.Duration]bool{promptAnswer / 2: false, 3 * promptAnswer: true} {
		synctest.Test(t, func(t *testing.T) {
			node, answered := justStarted{stall: stall}.node(), make(chan error)
			go func() {
				_, err := node.Info(t.Context())
				answered <- err
			}()
			time.Sleep(2 * promptAnswer)
			require.Equal(t, restarted, node.unbroken.breaks.Load() > 0, stall)
			require.NoError(t, <-answered)
		})
	}
}

func TestARestartBetweenTwoLooksStartsTheWaitAgain(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			node := justStarted{returnsAt: time.Now().Add(lookEvery + time.Second)}.node()
			if restarts {
				time.AfterFunc(lookEvery/2, node.unbroken.suspectRestart)
			}
			phantom, err := node.isPhantom(t.Context(), protocol.Hash{1})
			require.NoError(t, err)
			require.Equal(t, restarts, phantom)
		})
	}
}
