package buyer

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
)

const (
	// maxClockSkew bounds a quote's date. A review is as old as its quote, so a backdated one would hardly count.
	maxClockSkew = 3 * time.Minute
	// sendWithin is how long after the reservation a payment may still be started.
	sendWithin = time.Minute
)

// checkBill makes sure that listing, quote, invoice and macaroon agree, and puts their terms in j.
// Its errors are shown to the agent, so they quote nothing that the provider wrote.
func (b *Buyer) checkBill(j *job.Job, answer reply, network string) error {
	challenge, err := l402.ParseChallenge(answer.header)
	if err != nil {
		return err
	}
	invoice, err := b.node.DecodeInvoice(challenge.Invoice)
	if err != nil {
		return fmt.Errorf("the invoice is not a valid one for %s", network)
	}
	now := b.ledger.Now()
	switch {
	case invoice.Amount <= 0:
		return errors.New("the invoice names no amount")
	case invoice.Amount > j.Amount || j.Counterparty != "" && invoice.Amount != j.Amount:
		return fmt.Errorf("the invoice is for %v, not %v", invoice.Amount, j.Amount)
	case invoice.Hash.IsZero():
		return errors.New("the invoice has no payment hash")
	case !invoice.ExpiresAt.After(now):
		return errors.New("the invoice has expired")
	case invoice.TimeLock > uint32(b.rules.MaxTimeLock)/2:
		return fmt.Errorf("the invoice could lock the money for %d blocks; half of the %d allowed is kept for the route", invoice.TimeLock, b.rules.MaxTimeLock)
	}
	// An ordinary service's token need not be a macaroon at all.
	switch identifier, err := l402.Identify(challenge.Macaroon); {
	case err != nil && j.Counterparty != "":
		return err
	case err == nil && identifier.PaymentHash != invoice.Hash:
		return errors.New("the macaroon is for another payment than the invoice")
	case err == nil:
		j.MacaroonID = identifier.TokenID.String()
	}
	if j.Counterparty != "" {
		if err := b.checkQuote(j, answer, invoice, network); err != nil {
			return err
		}
	}
	j.Amount, j.PaymentHash, j.Invoice, j.Macaroon = invoice.Amount, invoice.Hash, challenge.Invoice, challenge.Macaroon
	j.Deadline = now.Add(sendWithin + j.Timeout + patience)
	return nil
}

func (b *Buyer) checkQuote(j *job.Job, answer reply, invoice lightning.Terms, network string) error {
	var bill l402.Bill
	if json.Unmarshal(answer.body, &bill) != nil || len(bill.Quote) == 0 {
		return errors.New("the provider sent no quote, so the job could not be reviewed")
	}
	quote, err := protocol.VerifyQuote(string(bill.Quote), network)
	if err != nil {
		return fmt.Errorf("the quote is not a valid one for %s, so the job could not be reviewed", network)
	}
	now := b.ledger.Now()
	weHoldPreimage := !j.Preimage.IsZero() && quote.PaymentHash == j.Preimage.Hash()
	switch {
	case quote.Listing.String() != j.Target:
		return errors.New("the quote is for another listing")
	case quote.Buyer != b.market.PubKey():
		return errors.New("the quote is for another buyer")
	case quote.Amount != j.Amount:
		return fmt.Errorf("the quote is for %v, not %v", quote.Amount, j.Amount)
	case quote.PaymentHash != invoice.Hash:
		return errors.New("the quote is for another payment than the invoice")
	case now.Sub(quote.IssuedAt).Abs() > maxClockSkew:
		return fmt.Errorf("the quote's date is more than %v from now", maxClockSkew)
	case !quote.PayBy.After(now):
		return errors.New("the quote has expired")
	case quote.Timeout > job.MaxTimeout:
		return fmt.Errorf("the quote allows the job more than %v", job.MaxTimeout)
	case !weHoldPreimage && !quote.ProofHash.IsZero():
		return errors.New("the quote has a proof_hash that we did not ask for, whose secret the provider could withhold")
	case weHoldPreimage && quote.ProofHash.IsZero():
		return errors.New("the quote has no proof_hash, though we hold the preimage")
	}
	if !weHoldPreimage {
		j.Preimage = protocol.Preimage{}
	}
	j.Quote, j.Timeout = string(bill.Quote), quote.Timeout
	return nil
}
