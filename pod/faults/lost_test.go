//go:build faults

package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
)

// Of a stream of payments, a kill finds some saved by lnd and not yet signed into the channel.
func TestFaultsAsANodeSends(t *testing.T) {
	m := startMarket(t)
	ends := map[job.State]int{}
	for round := 0; ends[job.Lost] == 0; round++ {
		require.Less(t, round, 10, "lnd no longer loses payments: %v", ends)
		killNode := m.killNode("buyer")
		var trials []*trial
		for i := range 40 {
			tr := m.newTrial(killNode, story{name: fmt.Sprint(round, " ", i), service: works}, point{stop: agentAtWork}, m.buyers[i%2])
			trials, tr.stoppedAt = append(trials, tr), time.Now()
		}
		// The agent keeps the first job, so that one payment is really held while the others are examined.
		held := m.stage.expect(trials[0].id, agentAtWork)
		trials[0].place(t)
		m.awaitArrival(t, trials[0], held)
		for _, tr := range trials[1:] {
			tr.place(t)
			time.Sleep(15 * time.Millisecond)
		}
		killNode.strike(t)
		killNode.mend(t)

		for _, tr := range trials[1:] {
			ends[m.finish(t, tr)]++
		}
		require.Equal(t, job.Paying, entryOf(t, trials[0].buyer, trials[0].id).State)
		m.stage.release()
		released := time.Now()
		require.Equal(t, job.Delivered, m.finish(t, trials[0]))
		m.awaitSales(t)
		for _, tr := range trials {
			m.checkTrial(t, tr, released)
		}
		m.checkBooks(t)
	}
	t.Logf("jobs ended: %v", ends)

	// Nor does another restart send them, or end them.
	m.killNode("buyer").mend(t)
	time.Sleep(outage)
	for _, buyer := range m.buyers {
		for _, j := range jobsOf(t, buyer, job.StatusExpired) {
			if j.State == job.Lost {
				lost, err := m.buyersNode.IsLost(t.Context(), j.PaymentHash)
				require.NoError(t, err)
				require.True(t, lost)
			}
		}
	}
	m.checkBooks(t)
}
