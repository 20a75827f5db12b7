package paymentsbench

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

// payBare makes a hold invoice, pays it, and settles it the moment it is held.
func (m *market) payBare(ctx context.Context) error {
	preimage := protocol.NewPreimage()
	invoice, err := m.payee.AddHoldInvoice(ctx, lightning.InvoiceRequest{Hash: preimage.Hash(), Amount: price, Expiry: 2 * time.Minute, TimeLock: 48})
	if err != nil {
		return err
	}
	sides, ctx := errgroup.WithContext(ctx)
	sides.Go(func() error {
		if _, err := m.payee.AwaitInvoice(ctx, preimage.Hash()); err != nil {
			return err
		}
		return m.payee.SettleInvoice(ctx, preimage)
	})
	sides.Go(func() error {
		paid, err := m.payer.Pay(ctx, lightning.PaymentRequest{Invoice: invoice, MaxFee: price, MaxTimeLock: 1008})
		if err == nil && paid.Preimage != preimage {
			return fmt.Errorf("a bare payment failed: %s", paid.Failure)
		}
		return err
	})
	m.payments.Add(1)
	return sides.Wait()
}

// buy is a purchase as an agent sees it, from its call to the result.
func (m *market) buy(ctx context.Context, buyer *livemarket.Pod, address string) error {
	input := strings.ToLower(strings.Repeat(rand.Text(), 40)) // about 1 KB
	bought, err := buyer.Agent.Buy(ctx, client.Order{Address: address, Input: client.Text(input), IdempotencyKey: rand.Text()})
	if err == nil && string(bought.Output()) != strings.ToUpper(input) {
		return fmt.Errorf("a purchase is %s, without the right result: %s", bought.State, bought.Reason)
	}
	m.payments.Add(1)
	return err
}

func (m *market) repeat(p pair) payment {
	return func(ctx context.Context) error { return m.buy(ctx, p.buyer, p.seller.Address(service)) }
}

// timeFirstPurchases has each of some new pods find the seller, ask for its endpoint, and buy.
func (m *market) timeFirstPurchases(ctx context.Context, pods int) (bare, first bench.Timing, err error) {
	var bareWatch, firstWatch stopwatch
	once := bench.Load{Count: 1}
	for n := range pods {
		buyer, err := m.startPod(ctx, fmt.Sprint("new", n), "buyer", "")
		if err != nil {
			return bare, first, err
		}
		err = firstWatch.run(ctx, once, func(ctx context.Context) error {
			found, err := buyer.Agent.Find(ctx, client.Search{Tags: m.fresh.seller.Config.Services[0].Tags})
			if err != nil {
				return err
			}
			if len(found) != 1 {
				return fmt.Errorf("a search found %d services in place of one", len(found))
			}
			return m.buy(ctx, buyer, found[0].Address)
		})
		if buyer.Kill(); err == nil {
			err = bareWatch.run(ctx, once, m.payBare)
		}
		if err != nil {
			return bare, first, err
		}
	}
	return bareWatch.timing(), firstWatch.timing(), nil
}
