package lnd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/lightningnetwork/lnd/lnrpc/routerrpc"

	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// assumedFinalTimeLock stands in for an invoice's when there is none yet. It is lnd's default.
const assumedFinalTimeLock = 80

var failures = map[lnrpc.PaymentFailureReason]string{
	lnrpc.PaymentFailureReason_FAILURE_REASON_TIMEOUT:              "no route to the payee was found in time",
	lnrpc.PaymentFailureReason_FAILURE_REASON_NO_ROUTE:             "no route to the payee within the limits on fee and time lock",
	lnrpc.PaymentFailureReason_FAILURE_REASON_INSUFFICIENT_BALANCE: "the node's active channels hold too little",
	lnrpc.PaymentFailureReason_FAILURE_REASON_CANCELED:             "the payment was called off on the node",
}

// Pay implements lightning.Payer.
func (n *Node) Pay(ctx context.Context, request lightning.PaymentRequest) (lightning.Payment, error) {
	// lnd would read a negative fee limit as a huge one.
	if request.MaxFee < 0 || request.Timeout < 0 {
		return lightning.Payment{}, errNegative
	}
	return readPayment(n.send(ctx, "pay an invoice", &routerrpc.SendPaymentRequest{
		PaymentRequest: request.Invoice,
		FeeLimitMsat:   int64(request.MaxFee),
		CltvLimit:      int32(min(request.MaxTimeLock, math.MaxInt32)),
		TimeoutSeconds: int32(min(cmp.Or(wholeSeconds(request.Timeout), 60), math.MaxInt32)),
	}))
}

func (n *Node) send(ctx context.Context, action string, request *routerrpc.SendPaymentRequest) (*lnrpc.Payment, error) {
	request.NoInflightUpdates = true
	return n.follow(ctx, action, isFinal, func(ctx context.Context) (paymentUpdates, error) {
		return n.router.SendPaymentV2(ctx, request)
	})
}

// LookupPayment implements lightning.Payer.
func (n *Node) LookupPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error) {
	return readPayment(n.lookup(ctx, hash))
}

func (n *Node) lookup(ctx context.Context, hash protocol.Hash) (*lnrpc.Payment, error) {
	first := func(*lnrpc.Payment) bool { return true }
	return n.follow(ctx, "look up a payment", first, func(ctx context.Context) (paymentUpdates, error) {
		return n.router.TrackPaymentV2(ctx, &routerrpc.TrackPaymentRequest{PaymentHash: hash[:]})
	})
}

// AwaitPayment implements lightning.Payer.
func (n *Node) AwaitPayment(ctx context.Context, hash protocol.Hash) (lightning.Payment, error) {
	return readPayment(n.follow(ctx, "wait for a payment", isFinal, func(ctx context.Context) (paymentUpdates, error) {
		return n.router.TrackPaymentV2(ctx, &routerrpc.TrackPaymentRequest{PaymentHash: hash[:], NoInflightUpdates: true})
	}))
}

type paymentUpdates interface {
	Recv() (*lnrpc.Payment, error)
}

func (n *Node) follow(ctx context.Context, action string, wanted func(*lnrpc.Payment) bool,
	subscribe func(context.Context) (paymentUpdates, error),
) (payment *lnrpc.Payment, err error) {
	ctx, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	updates, err := subscribe(ctx)
	if err == nil {
		payment, err = receiveUntil(updates, wanted)
	}
	if err != nil {
		return nil, n.explain(ctx, action, err)
	}
	return payment, nil
}

func isFinal(payment *lnrpc.Payment) bool {
	return payment.Status == lnrpc.Payment_SUCCEEDED || payment.Status == lnrpc.Payment_FAILED
}

func readPayment(from *lnrpc.Payment, err error) (lightning.Payment, error) {
	if err != nil {
		return lightning.Payment{}, err
	}
	payment := lightning.Payment{State: lightning.PaymentInFlight, Amount: protocol.Msat(from.ValueMsat), Fee: protocol.Msat(from.FeeMsat)}
	switch from.Status {
	case lnrpc.Payment_SUCCEEDED:
		preimage, err := protocol.ParsePreimage(from.PaymentPreimage)
		if err != nil || preimage.Hash().String() != from.PaymentHash {
			return lightning.Payment{}, errors.New("lnd reports a payment as made, but without its preimage")
		}
		payment.State, payment.Preimage = lightning.PaymentSucceeded, preimage
	case lnrpc.Payment_FAILED:
		payment.State = lightning.PaymentFailed
		payment.Failure = cmp.Or(failures[from.FailureReason], "a node on the route reported an error")
		if wasRejected(from) {
			payment.Rejected, payment.Failure = true, "the payee gave the payment back"
		}
	}
	return payment, nil
}

// wasRejected looks at the attempts too: lnd calls it a timeout when a hold
// is cancelled after the time allowed for finding a route.
func wasRejected(payment *lnrpc.Payment) bool {
	return payment.FailureReason == lnrpc.PaymentFailureReason_FAILURE_REASON_INCORRECT_PAYMENT_DETAILS ||
		slices.ContainsFunc(payment.Htlcs, func(attempt *lnrpc.HTLCAttempt) bool {
			return attempt.Failure.GetCode() == lnrpc.Failure_INCORRECT_OR_UNKNOWN_PAYMENT_DETAILS
		})
}

// EstimateFee implements lightning.Payer. The time lock includes 80 blocks for the final hop.
func (n *Node) EstimateFee(ctx context.Context, payee string, amount protocol.Msat) (lightning.Route, error) {
	if amount < 0 {
		return lightning.Route{}, errNegative
	}
	found, err := n.main.QueryRoutes(ctx, &lnrpc.QueryRoutesRequest{
		PubKey:            payee,
		AmtMsat:           int64(amount),
		FinalCltvDelta:    assumedFinalTimeLock,
		FeeLimit:          &lnrpc.FeeLimit{Limit: &lnrpc.FeeLimit_FixedMsat{FixedMsat: int64(protocol.Bitcoin)}},
		UseMissionControl: true,
	})
	if err != nil {
		return lightning.Route{}, n.explain(ctx, "find a route", err)
	}
	if len(found.Routes) == 0 || len(found.Routes[0].Hops) == 0 {
		return lightning.Route{}, fmt.Errorf("lnd at %s knows no route to %s", n.address, payee)
	}
	route := found.Routes[0]
	last := route.Hops[len(route.Hops)-1]
	return lightning.Route{
		Hops:     len(route.Hops),
		Fee:      protocol.Msat(route.TotalFeesMsat),
		TimeLock: route.TotalTimeLock - last.Expiry + assumedFinalTimeLock,
	}, nil
}
