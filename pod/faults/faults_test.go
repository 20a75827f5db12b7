//go:build faults

// Package faults kills pods and real lnd nodes, and cuts their connections, at every move of a job.
//
// Each round stops one job at each move, in both flows, so that a single fault strikes them all.
package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod/job"
)

// outage is how long the surviving parts run against a fault.
const outage = 2 * time.Second

type fault struct {
	name string
	// kills is the side whose pods die. Only its jobs can also be stopped just short of a commit, never to resume.
	kills        job.Direction
	strike, mend func(*testing.T)
}

// FR-6.5.5, FR-6.5.6, NFR-2, NFR-4, NFR-5, NFR-7.
func TestFaultsAtEitherEnd(t *testing.T) {
	m := startMarket(t)
	m.suffer(t,
		m.killPods("buyer pods killed", job.Outgoing),
		m.killPods("seller pod killed", job.Incoming),
		m.killNode("buyer"),
		m.killNode("seller"))
}

// The router is killed on a network of its own, so that the seller's channel does not reconnect twice:
// see TestFaultsOfLndWhenItReplaysHeldPayments.
func TestFaultsInBetween(t *testing.T) {
	m := startMarket(t)
	m.suffer(t,
		m.killNode(regtest.Router),
		cut("requests between pods lost", (*link).sever, m.toSeller),
		cut("replies between pods lost", (*link).deafen, m.toSeller),
		cut("requests to nodes lost", (*link).sever, m.toBuyersNode, m.toSellersNode),
		cut("replies from nodes lost", (*link).deafen, m.toBuyersNode, m.toSellersNode))
}

func (m *market) suffer(t *testing.T, faults ...fault) {
	for _, f := range faults {
		if !t.Run(f.name, func(t *testing.T) { m.round(t, f) }) {
			return
		}
	}
	// Stopping closes the invoices that nobody paid and that have yet to expire.
	require.NoError(t, m.seller.Stop())
	require.Empty(t, jobsOf(t, m.seller, job.StatusPending))
	m.checkBooks(t)
}

func (m *market) round(t *testing.T, f fault) {
	trials := m.plan(f)
	defer m.stage.release()
	m.setScene(t, trials)
	m.bringToTheirPoints(t, trials)

	f.strike(t)
	m.stage.release()
	time.Sleep(outage)
	f.mend(t)
	mended := time.Now()

	ends := map[job.State]int{}
	for _, trial := range trials {
		ends[m.finish(t, trial)]++
	}
	m.awaitSales(t)
	for _, trial := range trials {
		m.checkTrial(t, trial, mended)
	}
	m.checkBooks(t)
	t.Logf("%d jobs ended: %v", len(trials), ends)
}

func (m *market) killPods(name string, side job.Direction) fault {
	return fault{name, side, func(*testing.T) { m.kill(side) }, func(t *testing.T) { m.restart(t, side) }}
}

func (m *market) killNode(name string) fault {
	node := m.Lightning.Node(name)
	return fault{
		name:   name + " node killed",
		strike: func(*testing.T) { node.Kill() },
		mend: func(t *testing.T) {
			require.NoError(t, node.Restart(t.Context()))
			m.awaitReady(t)
		},
	}
}

func cut(name string, how func(*link), links ...*link) fault {
	return fault{
		name: name,
		strike: func(*testing.T) {
			for _, l := range links {
				how(l)
			}
		},
		mend: func(t *testing.T) {
			for _, l := range links {
				await(t, "the cut to cost something", func() bool { return l.losses() > 0 })
				l.mend()
			}
		},
	}
}

func TestFaultsCoverTheWholeTable(t *testing.T) {
	// No stop can make a node lose a payment: TestFaultsAsANodeSends has the first, and the second needs a broken node.
	covered := map[move]bool{{job.Paying, job.PaymentLost}: true, {job.Lost, job.PaymentSettled}: true}
	for _, s := range stories {
		for _, p := range s.points() {
			covered[p.move] = true
		}
	}
	for states := []job.State{job.New}; len(states) > 0; states = states[1:] {
		for _, event := range states[0].Events() {
			require.True(t, covered[move{states[0], event}], "add a story in which a job that is %q is %s", states[0], event)
			to, err := states[0].After(event)
			require.NoError(t, err)
			states = append(states, to)
		}
	}
}
