//go:build faults

package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/policy/rules"
)

// trial is one job, which a fault finds at one point of its story.
type trial struct {
	story story
	point point
	buyer *livemarket.Pod
	id    string
	order client.Order

	stoppedAt time.Time // when the test first held it up
	result    client.Job
}

func (m *market) newTrial(f fault, s story, p point, buyer *livemarket.Pod) *trial {
	tr := &trial{story: s, point: p, buyer: buyer}
	key := f.name + ": " + tr.String()
	tr.order = client.Order{Address: m.seller.Address(s.service), Input: client.Text(key), IdempotencyKey: key, WaitSeconds: new(0)}
	if s.service == "" {
		tr.order.Address, tr.order.MaxPriceSats = m.agentURL, new(int64(1))
	}
	// The stage must know the job before the pod does. finish checks that this is its id.
	tr.id = job.ID(buyer.Vault.PubKey(), job.ID(buyer.Vault.SecretKey(), rules.ByAgent+"\n"+key))
	return tr
}

func (tr *trial) String() string {
	when := map[bool]string{true: "before", false: "after"}[tr.point.uncommitted]
	return fmt.Sprintf("%s's job %q, %s %s %s", tr.buyer.Name, tr.story.name, when, tr.point.side, tr.point.event)
}

// place orders the job without waiting, as the call may be what stops.
func (tr *trial) place(t *testing.T) {
	go func() { _, _ = tr.buyer.Agent.Buy(t.Context(), tr.order) }()
}

func (m *market) awaitArrival(t *testing.T, tr *trial, a *arrival) {
	t.Helper()
	for deadline := time.Now().Add(patience); !a.happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(t, "a job never came to its stop", m.describe(tr))
		}
	}
	if tr.stoppedAt.IsZero() {
		tr.stoppedAt = a.at
	}
}

// setScene does what the stories need done while the pods are down.
func (m *market) setScene(t *testing.T, trials []*trial) {
	m.awaitReady(t)
	for _, buyer := range m.buyers {
		require.NoError(t, buyer.ChangeRules(t.Context(), func(r *rules.Rules) { r.DenyHashtags = nil }))
	}
	cues := map[*trial]*arrival{}
	for _, tr := range trials {
		if tr.story.whileDown != nil {
			cues[tr] = m.stage.expect(tr.id, tr.story.cue)
			tr.place(t)
		}
	}
	for tr, cue := range cues {
		m.awaitArrival(t, tr, cue)
	}
	m.kill(job.Outgoing)
	m.kill(job.Incoming)
	m.stage.release()
	for tr := range cues {
		tr.story.whileDown(m, t, tr)
	}
}

// bringToTheirPoints starts the pods, and returns once every job waits at its point.
func (m *market) bringToTheirPoints(t *testing.T, trials []*trial) {
	arrivals, cues := map[*trial]*arrival{}, map[*trial]*arrival{}
	for _, tr := range trials {
		if arrivals[tr] = m.stage.expect(tr.id, tr.point.stop); tr.story.owner != nil {
			cues[tr] = m.stage.expect(tr.id, tr.story.cue)
		}
	}
	m.restart(t, job.Incoming)
	m.restart(t, job.Outgoing)
	for _, tr := range trials {
		if tr.story.whileDown == nil {
			tr.place(t)
		}
	}
	for _, tr := range trials {
		if cues[tr] != nil {
			m.awaitArrival(t, tr, cues[tr])
			go func() { _ = m.send(t, tr.story.owner, tr) }()
		}
	}
	for _, tr := range trials {
		m.awaitArrival(t, tr, arrivals[tr])
	}
}

// finish repeats the order, as an agent that heard nothing would, and waits for the purchase to end.
func (m *market) finish(t *testing.T, tr *trial) job.State {
	for began := time.Now(); !tr.result.State.IsFinal(); {
		if time.Since(began) > patience {
			payment, err := m.buyersNode.LookupPayment(t.Context(), entryOf(t, tr.buyer, tr.id).PaymentHash)
			require.FailNow(t, "a purchase never ended", "its node says %q (%v) of %s", payment.State, err, m.describe(tr))
		}
		var err error
		tr.order.WaitSeconds = new(1)
		tr.result, err = tr.buyer.Agent.Buy(t.Context(), tr.order)
		if refusal, refused := errors.AsType[*client.Error](err); refused && refusal.Status == http.StatusServiceUnavailable {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		require.NoError(t, err, tr)
		require.Equal(t, tr.id, tr.result.ID)
		if tr.result.State.IsWaiting() {
			_ = m.send(t, approve, tr) // it may have moved on meanwhile
		}
	}
	return tr.result.State
}

// awaitSales waits until the only open sales are invoices that can still be paid.
func (m *market) awaitSales(t *testing.T) {
	await(t, "the sales to end", func() bool {
		return !slices.ContainsFunc(jobsOf(t, m.seller, job.StatusPending), func(j job.Job) bool {
			return j.State != job.Invoiced || j.Deadline.Before(time.Now())
		})
	})
}

// describe tells all that the pods logged of a trial.
func (m *market) describe(tr *trial) string {
	text := tr.String() + "\n"
	for line := range strings.Lines(tr.buyer.Log() + m.seller.Log()) {
		if strings.Contains(line, tr.id) {
			text += line
		}
	}
	return text
}
