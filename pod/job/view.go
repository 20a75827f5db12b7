package job

import (
	"time"

	"github.com/souk-market/souk/protocol"
)

// View is a job without its secrets.
type View struct {
	ID           string        `json:"job_id"`
	Direction    Direction     `json:"direction" enum:"outgoing,incoming"`
	Status       Status        `json:"status" enum:"pending,settled,cancelled,expired" doc:"What became of the money."`
	State        State         `json:"state" doc:"Where the job stands."`
	Counterparty string        `json:"counterparty_pubkey,omitempty"`
	Target       string        `json:"address" doc:"The listing, or the URL."`
	AmountSats   int64         `json:"amount_sats" doc:"Rounded up."`
	Amount       protocol.Msat `json:"amount_msat"`
	Fee          protocol.Msat `json:"fee_msat"`
	PaymentHash  string        `json:"invoice_payment_hash,omitempty"`
	MacaroonID   string        `json:"macaroon_id,omitempty"`
	Cause        Cause         `json:"cause,omitempty"`
	Reason       string        `json:"reason,omitempty"`
	Remark       string        `json:"provider_remark,omitempty" doc:"Written by the provider: untrusted."`
	Overdue      bool          `json:"overdue,omitempty" doc:"The provider is sitting on the payment or the result."`
	CreatedAt    time.Time     `json:"created_at"`
	SettledAt    time.Time     `json:"settled_at,omitzero"`
	Deadline     time.Time     `json:"deadline,omitzero" doc:"When the present state runs out."`
}

// View leaves out the preimages, the macaroon and the invoice, which names a node.
func (j *Job) View(now time.Time) View {
	stored := j.AsStored()
	view := View{
		ID: j.ID, Direction: j.Direction, Status: j.State.Status(), State: j.State,
		Counterparty: j.Counterparty, Target: j.Target,
		AmountSats: j.Amount.Sats(), Amount: j.Amount, Fee: j.Fee, MacaroonID: j.MacaroonID,
		Cause: j.Cause, Reason: j.Reason, Remark: j.Remark, Overdue: j.IsOverdue(now),
		CreatedAt: stored.CreatedAt, SettledAt: stored.SettledAt,
	}
	if !j.PaymentHash.IsZero() {
		view.PaymentHash = j.PaymentHash.String()
	}
	if !j.State.IsFinal() {
		view.Deadline = stored.Deadline
	}
	return view
}
