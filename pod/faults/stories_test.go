//go:build faults

package faults

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy/rules"
)

// story is one way for a job to go when no fault strikes.
type story struct {
	name, service string
	// purchase and sale are its events on each side, as far as they matter.
	purchase, sale []job.Event
	// A main story is stopped at all its moves. Any other is stopped at those that no earlier story has.
	main bool
	// Some moves need a hand. Once the job has stopped at the cue, it gets one while the pods are down, or from an owner.
	cue       stop
	whileDown func(*market, *testing.T, *trial)
	owner     *call
	// forfeits says that the payment is taken behind the pod's back, so there is no result.
	forfeits bool
}

// call is a POST to one side's API, at a path that lacks the job's id.
type call struct {
	side         job.Direction
	prefix, verb string
}

var (
	approve    = &call{job.Outgoing, "/v1/approvals/", "/approve"}
	reject     = &call{job.Outgoing, "/v1/approvals/", "/reject"}
	cancelSale = &call{job.Incoming, "/v1/sales/", "/cancel"}
)

func events(list ...job.Event) []job.Event { return list }
func invoiced(then ...job.Event) []job.Event {
	return append(events(job.Requested, job.InvoiceIssued), then...)
}

func started(then ...job.Event) []job.Event {
	return append(invoiced(job.PaymentHeld, job.WorkStarted), then...)
}
func paying(then ...job.Event) []job.Event { return append(events(job.Allowed, job.Reserved), then...) }

func buyerAt(event job.Event) stop  { return stop{side: job.Outgoing, event: event} }
func sellerAt(event job.Event) stop { return stop{side: job.Incoming, event: event} }

// heldUnnoticed is where the node holds the payment and the seller's ledger does not say so.
var heldUnnoticed = stop{side: job.Incoming, event: job.PaymentHeld, uncommitted: true}

var stories = []story{
	{name: "hangs", service: hangs, main: true, purchase: paying(job.Failed), sale: started(job.TimedOut, job.InvoiceCancelled)},
	{name: "fails", service: fails, main: true, purchase: paying(job.Failed), sale: started(job.Failed, job.InvoiceCancelled)},
	{
		name: "succeeds", service: works, main: true,
		purchase: paying(job.PaymentSettled, job.ResultReceived), sale: started(job.ResultSaved, job.InvoiceSettled),
	},

	{name: "over the limit", service: forbidden, purchase: events(job.Denied)},
	{name: "delayed", service: risky, purchase: events(job.Postponed)},
	{name: "referred", service: dear, purchase: events(job.Referred)},
	{name: "delay ends", service: risky, cue: buyerAt(job.Postponed), whileDown: expire(job.Outgoing), purchase: events(job.Postponed, job.TimedOut)},
	{name: "delay waived", service: risky, cue: buyerAt(job.Postponed), owner: approve, purchase: events(job.Postponed, job.Approved)},
	{name: "delayed and rejected", service: risky, cue: buyerAt(job.Postponed), owner: reject, purchase: events(job.Postponed, job.Denied)},
	{name: "question lapses", service: dear, cue: buyerAt(job.Referred), whileDown: expire(job.Outgoing), purchase: events(job.Referred, job.TimedOut)},
	{name: "approved", service: dear, cue: buyerAt(job.Referred), owner: approve, purchase: events(job.Referred, job.Approved)},
	{name: "referred and rejected", service: dear, cue: buyerAt(job.Referred), owner: reject, purchase: events(job.Referred, job.Denied)},

	{name: "rules change", service: shunned, cue: buyerAt(job.Allowed), whileDown: shun, purchase: events(job.Allowed, job.Denied)},
	{name: "order grows old", service: works, cue: buyerAt(job.Allowed), whileDown: backdatePurchase, purchase: events(job.Allowed, job.TimedOut)},
	{name: "agent is down", service: absent, purchase: events(job.Allowed, job.Failed)},
	{name: "free URL", purchase: events(job.Allowed, job.ResultReceived)},
	{name: "no invoice in time", service: works, cue: sellerAt(job.Requested), whileDown: expire(job.Incoming), sale: events(job.Requested, job.Failed)},
	{
		name: "never paid", service: works, cue: buyerAt(job.Reserved),
		whileDown: func(m *market, t *testing.T, tr *trial) { backdatePurchase(m, t, tr); expire(job.Incoming)(m, t, tr) },
		purchase:  paying(job.TimedOut), sale: invoiced(job.TimedOut, job.InvoiceCancelled),
	},
	{name: "invoice closed on the node", service: works, cue: buyerAt(job.Reserved), whileDown: cancelOnNode, sale: invoiced(job.InvoiceCancelled)},
	{name: "cancelled unpaid", service: works, cue: buyerAt(job.Reserved), owner: cancelSale, sale: invoiced(job.Failed)},
	{name: "cancelled while held", service: works, cue: sellerAt(job.PaymentHeld), owner: cancelSale, sale: invoiced(job.PaymentHeld, job.Failed)},
	{name: "held too long", service: works, cue: sellerAt(job.PaymentHeld), whileDown: expire(job.Incoming), sale: invoiced(job.PaymentHeld, job.TimedOut)},
	{name: "hold released on the node", service: works, cue: sellerAt(job.ResultSaved), whileDown: cancelOnNode, sale: started(job.ResultSaved, job.InvoiceCancelled)},

	// A seller that was restored from an old backup finds these.
	{
		name: "settled on the node", service: works, cue: heldUnnoticed, whileDown: settleOnNode(), forfeits: true,
		purchase: paying(job.PaymentSettled, job.Failed), sale: invoiced(job.InvoiceSettled),
	},
	{name: "settled while cancelling", service: works, cue: heldUnnoticed, whileDown: settleOnNode(job.Failed), forfeits: true, sale: invoiced(job.Failed, job.InvoiceSettled)},
	{name: "settled while expiring", service: works, cue: heldUnnoticed, whileDown: settleOnNode(job.TimedOut), forfeits: true, sale: invoiced(job.TimedOut, job.InvoiceSettled)},
}

// move is one cell of the table in package job.
type move struct {
	from  job.State
	event job.Event
}

// point is a stop, and the move that it is meant to be at.
type point struct {
	stop
	move move
}

func (s story) points() (points []point) {
	for side, events := range map[job.Direction][]job.Event{job.Outgoing: s.purchase, job.Incoming: s.sale} {
		state := job.New
		for _, event := range events {
			points = append(points, point{stop{side: side, event: event}, move{state, event}})
			var err error
			if state, err = state.After(event); err != nil {
				panic(err)
			}
		}
	}
	return points
}

// expire spares the test the wait for a job's deadline.
func expire(side job.Direction) func(*market, *testing.T, *trial) {
	return func(m *market, t *testing.T, tr *trial) {
		update(t, m.podOf(tr, side), func(tx *ledger.Tx) error {
			return tx.Exec("UPDATE jobs SET deadline = ? WHERE job_id = ?", tx.Now().UnixMilli(), tr.id)
		})
	}
}

func backdatePurchase(_ *market, t *testing.T, tr *trial) {
	update(t, tr.buyer, func(tx *ledger.Tx) error {
		return tx.Exec("UPDATE jobs SET updated_at = updated_at - 3600000 WHERE job_id = ?", tr.id)
	})
}

func shun(_ *market, t *testing.T, tr *trial) {
	require.NoError(t, tr.buyer.ChangeRules(t.Context(), func(r *rules.Rules) { r.DenyHashtags = []string{shunned} }))
}

func cancelOnNode(m *market, t *testing.T, tr *trial) {
	require.NoError(t, m.sellersNode.CancelInvoice(t.Context(), entryOf(t, m.seller, tr.id).PaymentHash))
}

func settleOnNode(first ...job.Event) func(*market, *testing.T, *trial) {
	return func(m *market, t *testing.T, tr *trial) {
		sale := entryOf(t, m.seller, tr.id).Job
		for _, event := range first {
			update(t, m.seller, func(tx *ledger.Tx) error { return tx.Move(&sale, event) })
		}
		if sale.Preimage.IsZero() {
			sale.Preimage = entryOf(t, tr.buyer, tr.id).Preimage
		}
		require.NoError(t, m.sellersNode.SettleInvoice(t.Context(), sale.Preimage))
	}
}

// plan lists the jobs of one round.
func (m *market) plan(f fault) (trials []*trial) {
	var covered []move
	for _, s := range stories {
		var points []point
		if s.main {
			points = append(points, point{stop: agentAtWork})
		}
		for _, p := range s.points() {
			if !s.main && slices.Contains(covered, p.move) {
				continue
			}
			covered, points = append(covered, p.move), append(points, p)
			if p.uncommitted = true; p.side == f.kills {
				points = append(points, p)
			}
		}
		for _, p := range points {
			for _, buyer := range m.buyers {
				trials = append(trials, m.newTrial(f, s, p, buyer))
			}
		}
	}
	return trials
}

func (m *market) send(t *testing.T, c *call, tr *trial) error {
	return m.podOf(tr, c.side).Owner.Do(t.Context(), http.MethodPost, c.prefix+tr.id+c.verb, nil, nil)
}
