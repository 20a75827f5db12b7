package buyer

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/lightning"
)

// Estimate finds the route that an order's payment would take. Only an invoice
// names the provider's node, so it asks for one, which it leaves to expire.
func (b *Buyer) Estimate(ctx context.Context, order Order, intent job.Intent) (lightning.Route, error) {
	order.Key = ""
	j, err := b.draft(order)
	if err != nil {
		return lightning.Route{}, err
	}
	j.Counterparty = intent.Provider
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	answer, err := b.exchange(ctx, &j, order.Input, nil)
	if err != nil {
		return lightning.Route{}, describe(err)
	}
	if answer.status != http.StatusPaymentRequired {
		return lightning.Route{}, fmt.Errorf("the provider answered with status %d instead of a price; it may want another input", answer.status)
	}
	challenge, err := l402.ParseChallenge(answer.header)
	if err != nil {
		return lightning.Route{}, err
	}
	invoice, err := b.node.DecodeInvoice(challenge.Invoice)
	if err != nil {
		return lightning.Route{}, errors.New("the provider's invoice is not a valid one for this network")
	}
	return b.node.EstimateFee(ctx, invoice.Payee, intent.Price)
}
