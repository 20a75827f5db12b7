package trade

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/protocol"
)

// sale is one whose buyer has paid an invoice that is not on the seller's disk.
type sale struct {
	id, macaroon string
	paid         <-chan protocol.Preimage
}

// withForgottenInvoice runs test with the seller down, after a crash that came before the invoice's sync.
func withForgottenInvoice(t *testing.T, test func(*world, sale)) {
	inWorld(t, func(w *world) {
		w.shop.node.SetHook(func(lightningtest.Call) error {
			time.Sleep(time.Millisecond) // so that the request is waiting when the invoice is made
			return nil
		})
		reply := w.post("x")
		challenge, id := reply.challenge(w.T), reply.header.Get(l402.HeaderJob)
		w.shop.node.SetHook(func(lightningtest.Call) error { return errDead })
		w.shop.loseStagedWrites()
		require.Equal(w, job.Drafted, w.shop.job(id).State)
		w.shop.crash()
		w.shop.node.SetHook(nil)
		test(w, sale{id, challenge.Macaroon, w.payLater(challenge.Invoice)})
	}, func(s *shop) { s.staging = true })
}

func TestAnInvoiceThatACrashForgotIsHonoured(t *testing.T) {
	withForgottenInvoice(t, func(w *world, s sale) {
		w.shop.start()
		token := l402.Token{Macaroon: s.macaroon, Preimage: <-s.paid}
		reply := w.post("x", "Authorization", token.Header())
		require.Equal(w, []any{http.StatusOK, "X", 1}, []any{reply.status, reply.body, w.shop.totalRuns()})
		time.Sleep(time.Second)
		w.shop.requireBooksRight()
	})
}

func TestAForgottenInvoiceIsGivenBackAfterALongOutage(t *testing.T) {
	withForgottenInvoice(t, func(w *world, s sale) {
		time.Sleep(time.Hour)
		w.shop.start()
		synctest.Wait()
		require.Len(w, s.paid, 1, "the payment is still held")
		require.Zero(w, <-s.paid)
		require.Equal(w, job.Cancelled, w.shop.job(s.id).State)
		require.Zero(w, w.shop.totalRuns())
		w.shop.requireBooksRight()
	})
}

func TestAForgottenInvoiceIsGivenBackIfTheDiskIsFull(t *testing.T) {
	withForgottenInvoice(t, func(w *world, s sale) {
		w.shop.beforeCommit.Store(new(func([]ledger.Record) error { return errors.New("disk full") }))
		w.shop.start()
		synctest.Wait()
		require.Len(w, s.paid, 1, "the payment is still held")
		require.Zero(w, <-s.paid)
		w.shop.beforeCommit.Store(nil)
		time.Sleep(time.Minute)
		w.shop.requireBooksRight()
	})
}
