//go:build faults

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lightningnetwork/lnd/lnrpc"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

// reaction is how long a busy pod and node may take over a cancellation that is due.
const reaction = 15 * time.Second

func (m *market) checkTrial(t *testing.T, tr *trial, mended time.Time) {
	passed := false
	defer func() {
		if !passed {
			t.Log(m.describe(tr))
		}
	}()
	purchase, sale := entryOf(t, tr.buyer, tr.id), entryOf(t, m.seller, tr.id)
	if tr.point.stop != agentAtWork && !tr.point.uncommitted {
		require.Contains(t, slices.Concat(purchase.moves, sale.moves), tr.point.move, "the job was stopped at another move")
	}

	m.mu.Lock()
	runs := m.runs[tr.id]
	m.mu.Unlock()
	require.LessOrEqual(t, runs, 1, "the agent ran twice")

	paid := purchase.State.Status() == job.StatusSettled && purchase.Amount > 0
	require.Equal(t, paid, sale.State == job.Earned, "the two ledgers disagree")
	switch {
	case tr.story.forfeits:
		require.Equal(t, job.Undelivered, purchase.State)
	case paid:
		require.NotContains(t, []string{fails, hangs}, tr.story.service, "work that did not succeed was paid for")
		require.Equal(t, 1, runs)
		require.Equal(t, strings.ToUpper(tr.order.IdempotencyKey), string(tr.result.Output()), "a job was paid for and gave no result")
		require.Equal(t, []any{sale.PaymentHash, sale.Amount}, []any{purchase.PaymentHash, purchase.Amount})
		require.Equal(t, tr.buyer.Config.Buying.HoldPreimage, !purchase.Proof.IsZero(), "the job took the other flow")
	case tr.story.whileDown == nil:
		require.NotContains(t, sale.moves, move{job.Running, job.ResultSaved}, "work that succeeded was not paid for")
	}
	if sale.Invoice != "" {
		m.checkHold(t, sale.Job, mended.Sub(tr.stoppedAt))
	}
	passed = true
}

// checkHold goes by the node's own clock. To a job, the time for which the test held it up is part of the outage.
func (m *market) checkHold(t *testing.T, sale job.Job, outage time.Duration) {
	invoice, err := m.Lightning.Node("seller").Client().LookupInvoice(t.Context(), &lnrpc.PaymentHash{RHash: sale.PaymentHash[:]})
	require.NoError(t, err)
	require.LessOrEqual(t, len(invoice.Htlcs), 1, "the invoice was paid twice")
	for _, htlc := range invoice.Htlcs {
		require.NotEqual(t, lnrpc.InvoiceHTLCState_ACCEPTED, htlc.State, "the payment is still held")
		held := time.Duration(htlc.ResolveTime-htlc.AcceptTime) * time.Second
		require.LessOrEqual(t, held, sale.Timeout+outage+reaction, "the hold outlived its deadline")
	}
}

type balances struct{ buyer, router, seller protocol.Msat }

// balances waits until no payment is in flight.
func (m *market) balances(t *testing.T) (b balances) {
	for name, balance := range map[string]*protocol.Msat{"buyer": &b.buyer, regtest.Router: &b.router, "seller": &b.seller} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		var err error
		*balance, err = m.Lightning.Node(name).SettledBalance(ctx)
		cancel()
		require.NoError(t, err)
	}
	return b
}

// checkBooks compares the ledgers with the nodes: row by row, and in sum, which would show a payment that has no row.
func (m *market) checkBooks(t *testing.T) {
	actual, expected := m.balances(t), m.opening
	for _, buyer := range m.buyers {
		require.Empty(t, jobsOf(t, buyer, job.StatusPending), "a reservation is stranded")
		spent := verify(t, buyer, m.buyersNode, job.Outgoing)
		expected.buyer -= spent.Amount + spent.Fees
		expected.router += spent.Fees
	}
	expected.seller += verify(t, m.seller, m.sellersNode, job.Incoming).Amount
	require.Equal(t, expected, actual)
}

func verify(t *testing.T, p *livemarket.Pod, node *lnd.Node, side job.Direction) (settled ledger.Totals) {
	withLedger(t, p, func(book *ledger.Ledger) error {
		audit, err := book.Verify(t.Context(), node, nil)
		require.NoError(t, err)
		require.Empty(t, audit.Problems, p.Name)
		settled, err = ledger.Read(t.Context(), book, func(tx *ledger.Tx) (ledger.Totals, error) { return tx.Settled(side, time.Time{}, time.Time{}) })
		return err
	})
	return settled
}

// withLedger keeps the file open only briefly, so that a pod that was killed has to recover it alone.
func withLedger(t *testing.T, p *livemarket.Pod, use func(*ledger.Ledger) error) {
	t.Helper()
	book, err := p.OpenLedger()
	require.NoError(t, err)
	defer book.Close()
	require.NoError(t, use(book))
}

func update(t *testing.T, p *livemarket.Pod, change func(*ledger.Tx) error) {
	withLedger(t, p, func(book *ledger.Ledger) error { return book.Update(t.Context(), change) })
}

func jobsOf(t *testing.T, p *livemarket.Pod, status job.Status) (jobs []job.Job) {
	withLedger(t, p, func(book *ledger.Ledger) error {
		for j, err := range book.All(t.Context(), ledger.Filter{Status: status}) {
			if err != nil {
				return err
			}
			jobs = append(jobs, j)
		}
		return nil
	})
	return jobs
}

// entry is a job and the moves that it made. It is zero if the pod never saved the job.
type entry struct {
	job.Job
	moves []move
}

func entryOf(t *testing.T, p *livemarket.Pod, id string) (e entry) {
	withLedger(t, p, func(book *ledger.Ledger) error {
		recorded, err := book.Entry(t.Context(), id)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil
		}
		require.NoError(t, err)
		from := job.New
		for _, record := range recorded.Timeline {
			var moved ledger.Summary
			if json.Unmarshal(record.Detail, &moved) == nil && moved.State != job.New {
				e.moves, from = append(e.moves, move{from, job.Event(record.Kind)}), moved.State
			}
		}
		e.Job, err = book.Job(t.Context(), id)
		return err
	})
	return e
}
