//go:build faults

package faults

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

// This pins down the fault of lnd's that docs/payments.md describes, with no pod involved.
// When a release of lnd fails it, the other tests may reconnect a seller's channel as often as they like.
func TestFaultsOfLndWhenItReplaysHeldPayments(t *testing.T) {
	network, err := regtest.Start(t.Context(), regtest.Options{})
	require.NoError(t, err)
	defer network.Close()
	seller := network.Node("seller")
	payer, payee := dialNode(t, network.Node("buyer")), dialNode(t, seller)
	settle := func(preimages []protocol.Preimage) {
		for _, preimage := range preimages {
			require.NoError(t, payee.SettleInvoice(t.Context(), preimage))
			_, err := payer.AwaitPayment(t.Context(), preimage.Hash())
			require.NoError(t, err)
		}
	}
	restart := func() {
		require.NoError(t, seller.Restart(t.Context()))
		await(t, "the node to answer", func() bool { _, err := payee.Info(t.Context()); return err == nil })
	}

	// Resolved newest first, what is still held keeps its place in each batch.
	held := holdMany(t, payer, payee, seller)
	settle(held[len(held)/2:])
	restart()
	settle(held[:len(held)/2])
	restart()

	held = holdMany(t, payer, payee, seller)
	var even, odd []protocol.Preimage
	for pair := range slices.Chunk(held, 2) {
		even, odd = append(even, pair[0]), append(odd, pair[1])
	}
	settle(even)
	restart()
	settle(odd)
	_, err = seller.SettledBalance(t.Context())
	require.NoError(t, err)

	ctx, giveUp := context.WithCancel(t.Context())
	var restarting sync.WaitGroup
	defer restarting.Wait()
	defer giveUp()
	restarting.Go(func() { _ = seller.Restart(ctx) }) // it waits for the channel
	await(t, "lnd to fail the channel", func() bool {
		log, _ := os.ReadFile(filepath.Join(network.Dir(), "lnd-seller.log"))
		return strings.Contains(string(log), "unable to settle htlc")
	})
	await(t, "the channel to read as down", func() bool {
		liquidity, _ := payee.Liquidity(t.Context())
		return liquidity == lightning.Liquidity{Down: 1}
	})
}

// payMany starts payments that arrive in few batches.
func payMany(t *testing.T, payer, payee *lnd.Node) []protocol.Preimage {
	preimages, invoices := make([]protocol.Preimage, 12), make([]string, 12)
	for i := range preimages {
		var err error
		preimages[i] = protocol.NewPreimage()
		invoices[i], err = payee.AddHoldInvoice(t.Context(), lightning.InvoiceRequest{Hash: preimages[i].Hash(), Amount: 10 * protocol.Sat})
		require.NoError(t, err)
	}
	for _, invoice := range invoices {
		go func() {
			_, _ = payer.Pay(t.Context(), lightning.PaymentRequest{Invoice: invoice, MaxFee: 5 * protocol.Sat})
		}()
	}
	return preimages
}

// holdMany has the payee hold such payments, and returns their preimages in order of arrival.
func holdMany(t *testing.T, payer, payee *lnd.Node, seller *regtest.Node) []protocol.Preimage {
	preimages := payMany(t, payer, payee)
	place := map[protocol.Preimage]uint64{}
	for _, preimage := range preimages {
		hash := preimage.Hash()
		_, err := payee.AwaitInvoice(t.Context(), hash)
		require.NoError(t, err)
		invoice, err := seller.Client().LookupInvoice(t.Context(), &lnrpc.PaymentHash{RHash: hash[:]})
		require.NoError(t, err)
		place[preimage] = invoice.Htlcs[0].HtlcIndex
	}
	slices.SortFunc(preimages, func(a, b protocol.Preimage) int { return cmp.Compare(place[a], place[b]) })
	return preimages
}
