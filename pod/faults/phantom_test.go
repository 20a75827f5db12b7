//go:build faults

package faults

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

// A kill at the first report of a hold finds lnd still reading the payments that arrived with it.
func TestFaultsAsANodeReportsAHold(t *testing.T) {
	network, err := regtest.Start(t.Context(), regtest.Options{})
	require.NoError(t, err)
	defer network.Close()
	seller := network.Node("seller")
	payer, payee := dialNode(t, network.Node("buyer")), dialNode(t, seller)
	expected, err := seller.SettledBalance(t.Context())
	require.NoError(t, err)

	for round, phantoms := 0, 0; phantoms == 0; round++ {
		require.Less(t, round, 20, "lnd no longer sends held payments back")
		preimages := payMany(t, payer, payee)
		held := awaitFirstHold(t, payee, preimages)
		seller.Kill()
		require.NoError(t, seller.Restart(t.Context()))
		await(t, "the node to answer", func() bool { _, err := payee.Info(t.Context()); return err == nil })

		var mu sync.Mutex
		var settling sync.WaitGroup
		for _, preimage := range preimages {
			settling.Go(func() {
				taken, err := takeIfHeld(t.Context(), payee, preimage)
				assert.NoError(t, err)
				payment, err := payer.AwaitPayment(t.Context(), preimage.Hash())
				assert.NoError(t, err)
				assert.Equal(t, taken, payment.State == lightning.PaymentSucceeded, "the two nodes disagree")
				mu.Lock()
				defer mu.Unlock()
				if taken {
					expected += payment.Amount
				} else if preimage == held {
					phantoms++
				}
			})
		}
		settling.Wait()
		balance, err := seller.SettledBalance(t.Context())
		require.NoError(t, err)
		require.Equal(t, expected, balance)
	}
}

func awaitFirstHold(t *testing.T, payee *lnd.Node, preimages []protocol.Preimage) protocol.Preimage {
	held := make(chan protocol.Preimage, len(preimages))
	for _, preimage := range preimages {
		go func() {
			if _, err := payee.AwaitInvoice(t.Context(), preimage.Hash()); err == nil {
				held <- preimage
			}
		}()
	}
	return <-held
}

func takeIfHeld(ctx context.Context, payee *lnd.Node, preimage protocol.Preimage) (taken bool, err error) {
	invoice, err := payee.LookupInvoice(ctx, preimage.Hash())
	if err != nil || invoice.State != lightning.InvoiceHeld {
		return false, errors.Join(err, payee.CancelInvoice(ctx, preimage.Hash()))
	}
	if err = payee.SettleInvoice(ctx, preimage); errors.Is(err, lightning.ErrCancelled) {
		return false, nil
	}
	return err == nil, err
}
