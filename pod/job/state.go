package job

import (
	"fmt"
	"maps"
	"slices"
)

// State is where a job stands.
type State string

// New is the state of a job that is not saved yet.
const New State = ""

// States of a sale.
const (
	Drafted    State = "drafted"    // saved; the invoice may not exist yet
	Invoiced   State = "invoiced"   // waiting for the payment
	Held       State = "held"       // paid into the hold; waiting for a free agent or the buyer's preimage
	Running    State = "running"    // the agent may have started
	Settling   State = "settling"   // the result is saved
	Cancelling State = "cancelling" // giving the payment back
	Expiring   State = "expiring"   // closing an invoice that nobody paid
	Earned     State = "earned"
)

// States of a purchase.
const (
	Delayed     State = "delayed"    // runs at its deadline unless it is rejected first
	Asking      State = "asking"     // lapses at its deadline unless the owner approves
	Cleared     State = "cleared"    // past the gate; getting a quote
	Paying      State = "paying"     // price and fee limit are reserved
	Collecting  State = "collecting" // paid; fetching the result
	Delivered   State = "delivered"
	Undelivered State = "undelivered" // paid, and the provider gave no result
	Refused     State = "refused"     // by the gate or the owner
	Lost        State = "lost"        // the node calls the payment in flight, but provably never sent it
)

// States in which either kind of job ends with no money moved.
const (
	Cancelled State = "cancelled"
	Expired   State = "expired"
)

// Event is something that happened to a job.
type Event string

// Events of a sale.
const (
	Requested        Event = "requested"
	InvoiceIssued    Event = "invoice_issued"
	PaymentHeld      Event = "payment_held"
	WorkStarted      Event = "work_started"
	ResultSaved      Event = "result_saved"
	InvoiceSettled   Event = "invoice_settled"
	InvoiceCancelled Event = "invoice_cancelled"
)

// Events of a purchase.
const (
	Allowed        Event = "allowed"
	Postponed      Event = "postponed"
	Referred       Event = "referred"
	Approved       Event = "approved"
	Denied         Event = "denied"
	Reserved       Event = "reserved"
	PaymentSettled Event = "payment_settled"
	PaymentLost    Event = "payment_lost"
	ResultReceived Event = "result_received"
)

// Events of either kind of job.
const (
	Failed   Event = "failed"
	TimedOut Event = "timed_out"
)

// next lists every legal move. A state is committed before anything is done that cannot be
// repeated, so a restart can finish whatever was interrupted. A state that has no row is
// final. So is Lost, whose move only keeps the books right should the proof ever fail.
var next = map[State]map[Event]State{
	New: {Requested: Drafted, Allowed: Cleared, Postponed: Delayed, Referred: Asking, Denied: Refused},

	Drafted:    {InvoiceIssued: Invoiced, Failed: Cancelled},
	Invoiced:   {PaymentHeld: Held, TimedOut: Expiring, Failed: Cancelling, InvoiceCancelled: Expired, InvoiceSettled: Earned},
	Held:       {WorkStarted: Running, TimedOut: Cancelling, Failed: Cancelling},
	Running:    {ResultSaved: Settling, TimedOut: Cancelling, Failed: Cancelling},
	Settling:   {InvoiceSettled: Earned, InvoiceCancelled: Cancelled},
	Cancelling: {InvoiceCancelled: Cancelled, InvoiceSettled: Earned},
	Expiring:   {InvoiceCancelled: Expired, InvoiceSettled: Earned},

	Delayed:    {TimedOut: Cleared, Approved: Cleared, Denied: Refused},
	Asking:     {TimedOut: Expired, Approved: Cleared, Denied: Refused},
	Cleared:    {Reserved: Paying, Denied: Refused, Failed: Cancelled, TimedOut: Expired, ResultReceived: Delivered},
	Paying:     {PaymentSettled: Collecting, Failed: Cancelled, TimedOut: Expired, PaymentLost: Lost},
	Collecting: {ResultReceived: Delivered, Failed: Undelivered},
	Lost:       {PaymentSettled: Undelivered},
}

// After returns the state that an event leads to.
func (s State) After(event Event) (State, error) {
	to, legal := next[s][event]
	if !legal {
		return s, fmt.Errorf("a job that is %s cannot be %s", s, event)
	}
	return to, nil
}

// Events lists what can happen next.
func (s State) Events() []Event { return slices.Sorted(maps.Keys(next[s])) }

// IsFinal reports whether the job has ended.
func (s State) IsFinal() bool { return next[s] == nil || s == Lost }

// IsWaiting reports whether the gate is holding a purchase back.
func (s State) IsWaiting() bool { return s == Delayed || s == Asking }

// Status says what became of a job's money.
type Status string

// The statuses of the ledger.
const (
	StatusPending   Status = "pending"
	StatusSettled   Status = "settled"
	StatusCancelled Status = "cancelled"
	StatusExpired   Status = "expired"
)

// Statuses lists every status.
var Statuses = []Status{StatusPending, StatusSettled, StatusCancelled, StatusExpired}

// Status sums up the state.
func (s State) Status() Status {
	switch s {
	case Earned, Collecting, Delivered, Undelivered:
		return StatusSettled
	case Cancelled, Refused:
		return StatusCancelled
	case Expired, Lost:
		return StatusExpired
	default:
		return StatusPending
	}
}
