package web

import (
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
)

const shownApprovals = 50

type approvalsPage struct {
	Purchases []policy.Approval
	More      int
	Reviews   []ledger.Review
	Proposal  *policy.Proposal
}

func (d *dashboard) showApprovals(v *visit) error {
	waiting, err := d.pod.Gate.Approvals(v.Context())
	if err != nil {
		return err
	}
	budget, err := d.pod.Gate.Budget(v.Context())
	if err != nil {
		return err
	}
	shown := min(len(waiting), shownApprovals)
	page := approvalsPage{Purchases: waiting[:shown], More: len(waiting) - shown, Proposal: budget.Proposal}
	if d.pod.Config().Buying.Reviews == buyer.ReviewsAsk {
		page.Reviews, err = ledger.Read(v.Context(), d.pod.Ledger, func(tx *ledger.Tx) ([]ledger.Review, error) { return tx.UnpublishedReviews(shownApprovals) })
		if err != nil {
			return err
		}
	}
	return v.show("approvals", page)
}

func (d *dashboard) approve(v *visit) error {
	return v.report("approvals", "The purchase is approved.", d.pod.Gate.Approve(v.Context(), v.text("id")))
}

func (d *dashboard) reject(v *visit) error {
	return v.report("approvals", "The purchase is rejected.", d.pod.Gate.Reject(v.Context(), v.text("id"), v.text("reason")))
}
