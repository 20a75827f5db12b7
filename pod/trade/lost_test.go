package trade

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

// losePayment starts a purchase, and restarts the customer's node before the payment has left it.
func (w *world) losePayment(c *customer) (id string) {
	w.lightning.SetDelay(50 * time.Millisecond)
	id = c.begin("x")
	c.node.Stop()
	time.Sleep(time.Second)
	c.node.Start()
	return id
}

func TestAPaymentThatTheNodeLostIsReleasedAndBlamesNobody(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		id := w.losePayment(c)
		require.NotZero(w, c.reserved())
		lost := c.finish(id)
		require.Equal(w, job.Lost, lost.State)
		require.Less(w, time.Since(lost.CreatedAt), 15*time.Second)
		require.Empty(w, c.demotion())
		require.Equal(w, "X", c.result(c.buy("x")))
		time.Sleep(time.Hour)
		c.requireBooksRight()
		w.shop.requireBooksRight()
	})
}

func TestALostPaymentThatIsMadeAfterAllIsCounted(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.customer()
		lost := c.finish(w.losePayment(c))
		c.node.Resend(lost.PaymentHash)
		time.Sleep(time.Second)
		audit, err := c.book.Load().Verify(w.Context(), c.node, nil)
		require.NoError(w, err)
		require.Len(w, audit.Problems, 1)

		time.Sleep(10 * time.Minute)
		synctest.Wait()
		require.Equal(w, job.Undelivered, c.job(lost.ID).State)
		spent, err := ledger.Read(w.Context(), c.book.Load(), func(tx *ledger.Tx) (protocol.Msat, error) { return tx.Committed(time.Time{}) })
		require.NoError(w, err)
		require.Equal(w, cost, spent)
		require.Empty(w, c.demotion())
		c.requireBooksRight()
	})
}
