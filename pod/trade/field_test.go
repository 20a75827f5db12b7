package trade

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/seller"
	"github.com/souk-market/souk/protocol"
)

var cost = price + lightningtest.Fee(price)

// inBothFlows runs a test with the provider holding the preimage, and with the buyer holding it.
func inBothFlows(t *testing.T, test func(*world, *customer), configure ...func(*shop)) {
	t.Parallel()
	for name, flow := range map[string]func(*customer){"provider's preimage": func(*customer) {}, "buyer's preimage": holdingPreimage} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				c := w.customer(flow)
				test(w, c)
				time.Sleep(5 * time.Minute)
				c.requireBooksRight()
				w.shop.requireBooksRight()
			}, configure...)
		})
	}
}

// FR-6.5.1, FR-6.5.2, FR-6.6.1, NFR-2
func TestMoneyMovesOnlyAfterTheWork(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		id := c.begin("slow")
		require.Equal(w, job.Running, w.shop.job(id).State)
		require.Equal(w, job.Paying, c.job(id).State)
		require.Equal(w, funds, w.shop.node.Balance())
		require.Equal(w, price+c.rules.FeeLimit(price), c.reserved())

		require.Equal(w, "SLOW", c.result(c.finish(id)))
		require.Equal(w, funds+price, w.shop.node.Balance())
		require.Equal(w, funds-cost, c.node.Balance())
		require.Equal(w, c.rules.HoldPreimage, !w.shop.job(id).Proof.IsZero())

		_, err := c.buyer.Load().Review(w.Context(), buyer.Verdict{JobID: id, Rating: 0.5})
		require.NoError(w, err)
		_, err = protocol.VerifyReview(c.published[0], network)
		require.NoError(w, err)
	})
}

// FR-6.5.5, NFR-7
func TestAFailedOrHungAgentCostsNothing(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		began := time.Now()
		failed := c.buy("fail")
		require.Equal(w, []any{job.Cancelled, job.CauseWorkFailed, time.Duration(0)}, []any{failed.State, failed.Cause, time.Since(began)})

		id := c.begin("hang")
		hung := c.finish(id)
		require.Equal(w, []any{job.Cancelled, job.CauseDeadline}, []any{hung.State, hung.Cause})
		require.Equal(w, seller.DefaultTimeout, w.shop.job(id).UpdatedAt.Sub(w.shop.job(id).CreatedAt))
		require.Equal(w, funds, c.node.Balance())

		_, err := c.buyer.Load().Review(w.Context(), buyer.Verdict{JobID: id})
		require.ErrorContains(w, err, "only a job that was paid for")
	})
}

func TestTheSellersOwnerCanCancelAHeldJob(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		id := c.begin("hang")
		require.NoError(w, w.shop.seller.Load().Cancel(w.Context(), id))
		synctest.Wait()
		require.Equal(w, job.Cancelled, c.job(id).State)
		require.Equal(w, funds, c.node.Balance())
		require.ErrorIs(w, w.shop.seller.Load().Cancel(w.Context(), id), ledger.ErrStale)
	})
}

func TestNodesRestartWhileAJobIsHeld(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		w.shop.node.SetReplayTime(3 * time.Second) // the held invoice reads as open meanwhile
		id := c.begin("slow")
		w.shop.node.Stop()
		c.node.Stop()
		time.Sleep(2 * slowWork)
		w.shop.node.Start()
		c.node.Start()
		require.Equal(w, "SLOW", c.result(c.finish(id)))
		require.Equal(w, 1, w.shop.totalRuns())
	})
}

func TestAHeldInvoiceThatReadsOpenIsNotCancelled(t *testing.T) {
	inWorld(t, func(w *world) {
		invoice := w.post("x").challenge(w.T).Invoice
		w.shop.crash()
		time.Sleep(119 * time.Second)
		paid := w.payLater(invoice)
		w.shop.node.SetReplayTime(3 * time.Second)
		w.shop.node.Stop()
		time.Sleep(2 * time.Second) // past the time to pay
		w.shop.node.Start()
		w.shop.start()
		require.False(w, (<-paid).IsZero())
	})
}

func TestALongJobOutlivesItsInvoice(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		id := c.begin("long")
		time.Sleep(30 * time.Minute)
		c.restart()
		pending, err := c.buyer.Load().Wait(w.Context(), id, time.Minute)
		require.NoError(w, err)
		require.Equal(w, job.StatusPending, pending.State.Status())
		require.False(w, pending.IsOverdue(time.Now()))
		require.Equal(w, "LONG", c.result(c.finish(id)))
	}, func(s *shop) { s.terms.Timeout = 2 * time.Hour })
}

// NFR-4
func TestACallerWhoHangsUpPaysOnce(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		ctx, hangUp := context.WithCancel(w.Context())
		first, err := c.buyer.Load().Buy(ctx, c.order("key", "slow"))
		require.NoError(w, err)
		hangUp()
		synctest.Wait()
		require.NotZero(w, c.reserved())
		time.Sleep(time.Minute)

		again, err := c.buyer.Load().Buy(w.Context(), c.order("key", "slow"))
		require.NoError(w, err)
		require.Equal(w, first.ID, again.ID)
		require.Equal(w, "SLOW", c.result(again))
		require.Equal(w, funds-cost, c.node.Balance())
		_, err = c.buyer.Load().Buy(w.Context(), c.order("key", "something else"))
		require.ErrorIs(w, err, buyer.ErrConflict)
	})
}

// NFR-4
func TestLostRepliesMakeNoSecondInvoiceOrRun(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		var mu sync.Mutex
		lost := map[string]int{}
		c.transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
			response, err := w.shop.RoundTrip(request)
			mu.Lock()
			defer mu.Unlock()
			scheme := request.Header.Get("Authorization")[:4]
			if lost[scheme]++; lost[scheme] <= 2 {
				return nil, errCut
			}
			return response, err
		})
		require.Equal(w, "X", c.result(c.buy("x")))
		require.Len(w, w.shop.jobs(), 1)
		require.Equal(w, 1, w.shop.totalRuns())
	})
}

func TestNodeCallsWhoseOutcomeIsUnknown(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		for node, methods := range map[*lightningtest.Node][]string{
			w.shop.node: {"AddHoldInvoice", "AwaitInvoice", "SettleInvoice"}, c.node: {"Pay"},
		} {
			for _, method := range methods {
				for _, fail := range []func(string){node.FailBefore, node.FailAfter} {
					fail(method)
					require.Equal(w, "X", c.result(c.buy("x")), method)
				}
			}
		}
		require.Equal(w, funds-8*cost, c.node.Balance())
		require.Equal(w, 8, w.shop.totalRuns())
	})
}

func TestThePaidRetryBeatsTheSellersOwnRecord(t *testing.T) {
	inWorld(t, func(w *world) {
		w.shop.node.SetHook(func(call lightningtest.Call) error {
			if call.Method == "SettleInvoice" && call.After {
				return errors.New("timed out")
			}
			return nil
		})
		c := w.customer()
		bought := c.buy("x")
		require.Equal(w, "X", c.result(bought))
		require.Equal(w, job.Settling, w.shop.job(bought.ID).State)
		require.Equal(w, http.StatusAccepted, w.postSigned(c.key, bought.RequestKey, "x").status, "never a fresh 402")
	})
}

func TestParallelBuysStayWithinTheBudget(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		c.limit(100*protocol.Sat, 100*protocol.Sat)
		var buying sync.WaitGroup
		for range 10 {
			buying.Go(func() {
				j, err := c.buyer.Load().Buy(w.Context(), c.order("", "slow"))
				if err == nil && j.State.IsWaiting() {
					err = c.gate.Approve(w.Context(), j.ID)
				}
				if err != nil {
					w.Error(err)
				}
			})
		}
		buying.Wait()
		time.Sleep(time.Hour)
		require.Equal(w, funds-2*cost, c.node.Balance(), "two prices and fee limits fit at once, and three do not")
	})
}

func TestAnInterruptedAgentRunsAgainOnlyIfRepeatable(t *testing.T) {
	for name, repeatable := range map[string]bool{"once": false, "repeatable": true} {
		t.Run(name, func(t *testing.T) {
			inBothFlows(t, func(w *world, c *customer) {
				id := c.begin("slow")
				w.shop.restart()
				if ended := c.finish(id); repeatable {
					require.Equal(w, []any{"SLOW", 2}, []any{c.result(ended), w.shop.totalRuns()})
				} else {
					require.Equal(w, []any{job.CauseInterrupted, 1, funds}, []any{ended.Cause, w.shop.totalRuns(), c.node.Balance()})
				}
			}, func(s *shop) { s.terms.Repeatable = repeatable })
		})
	}
}

func TestAFullDiskKeepsNobodysMoney(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		id := c.begin("slow")
		w.shop.beforeCommit.Store(new(func([]ledger.Record) error { return errors.New("disk full") }))
		require.Equal(w, job.Cancelled, c.finish(id).State)
		require.Equal(w, funds, c.node.Balance())
		w.shop.beforeCommit.Store(nil)
	})
}

func TestDrainingFinishesWorkAndGivesTheRestBack(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		w.post("never paid")
		finishes, hangs := c.begin("slow"), c.begin("hang")
		w.shop.seller.Load().Drain(w.Context(), 15*time.Second)
		require.Equal(w, http.StatusServiceUnavailable, w.post("too late").status)
		w.shop.requireBooksRight()
		require.Equal(w, job.Delivered, c.job(finishes).State)
		require.Equal(w, job.Cancelled, c.job(hangs).State)
	})
}

func TestAFreezeStopsAPaymentThatWasNeverSent(t *testing.T) {
	inBothFlows(t, func(w *world, c *customer) {
		c.node.Stop()
		id := c.begin("x")
		require.Equal(w, job.Paying, c.job(id).State)
		require.NoError(w, c.gate.Freeze(w.Context(), rules.ByOwner, ""))
		c.node.Start()
		require.Equal(w, job.Expired, c.finish(id).State)
		require.Equal(w, funds, c.node.Balance())
	})
}

func TestASellerThatHasNotTurnedItOnIgnoresTheBuyersHash(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.customer(holdingPreimage)
		bought := c.buy("x")
		require.Equal(w, "X", c.result(bought))
		require.True(w, w.shop.job(bought.ID).Proof.IsZero())
	}, func(s *shop) { s.buyerPreimage = false })
}

func TestReviewsObeyTheOwnersRule(t *testing.T) {
	inWorld(t, func(w *world) {
		for rule, published := range map[buyer.ReviewRule]int{buyer.ReviewsOn: 2, buyer.ReviewsAsk: 1, buyer.ReviewsOff: 0} {
			c := w.customer(func(c *customer) { c.rules.Reviews = rule })
			id := c.buy("x").ID
			for _, byOwner := range []bool{false, true} {
				_, err := c.buyer.Load().Review(w.Context(), buyer.Verdict{JobID: id, Rating: 0.1, ByOwner: byOwner})
				require.NoError(w, err)
			}
			require.Len(w, c.published, published)
			if published == 2 {
				require.Greater(w, c.published[1].CreatedAt, c.published[0].CreatedAt, "the newest counts")
			}
			require.Equal(w, "our last review of it was bad", c.demotion())
		}
	})
}
