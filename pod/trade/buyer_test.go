package trade

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lightning/lightningtest"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

func (c *customer) demotion() string {
	found, err := c.buyer.Load().Find(c.t.Context(), sdk.Query{})
	require.NoError(c.t, err)
	return found[0].Demoted
}

// swindle is a bill whose invoice takes any payment at once, and what comes of paying it.
type swindle struct {
	quote        protocol.Quote
	signer       protocoltest.Key
	invoice      lightning.InvoiceRequest
	preimage     protocol.Preimage
	node         *lightningtest.Node
	macaroonHash protocol.Hash
	noQuote      bool
	neverSettles bool
	result       http.HandlerFunc
}

func (s *swindle) usePreimage(preimage protocol.Preimage) {
	s.preimage = preimage
	s.quote.PaymentHash, s.invoice.Hash, s.macaroonHash = preimage.Hash(), preimage.Hash(), preimage.Hash()
}

// swindled returns a customer whose provider sends an honest bill but for what tamper does to it.
func (w *world) swindled(tamper func(*swindle), configure ...func(*customer)) *customer {
	var c *customer
	var latest *swindle
	provider := func(out http.ResponseWriter, request *http.Request) {
		if _, err := l402.ParseToken(request.Header); err == nil {
			latest.result(out, request)
			return
		}
		s := &swindle{
			quote:  protocoltest.NewSale(w.shop.key, c.key, "work", network, price, time.Now()).Quote,
			signer: w.shop.key, node: w.lightning.NewNode(0), invoice: lightning.InvoiceRequest{Amount: price, Expiry: time.Minute, TimeLock: 48},
			result: func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, "done") },
		}
		s.usePreimage(protocol.NewPreimage())
		tamper(s)
		latest = s
		invoice, err := s.node.AddHoldInvoice(w.Context(), s.invoice)
		require.NoError(w, err)
		go func() {
			if _, err := s.node.AwaitInvoice(w.Context(), s.invoice.Hash); err == nil && !s.neverSettles {
				_ = s.node.SettleInvoice(w.Context(), s.preimage)
			}
		}()
		macaroon, _, err := l402.Mint{}.Issue("job", s.macaroonHash, l402.Request{})
		require.NoError(w, err)
		bill := l402.Bill{Quote: json.RawMessage(s.signer.Sign(s.quote.Event()).String())}
		if s.noQuote {
			bill.Quote = nil
		}
		out.Header().Set("WWW-Authenticate", l402.Challenge{Macaroon: macaroon, Invoice: invoice}.Header())
		out.WriteHeader(http.StatusPaymentRequired)
		require.NoError(w, json.NewEncoder(out).Encode(bill))
	}
	c = w.customer(append(configure, func(c *customer) {
		c.transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
			recorder := httptest.NewRecorder()
			provider(recorder, request)
			return recorder.Result(), nil
		})
	})...)
	return c
}

func TestADishonestBillIsNotPaid(t *testing.T) {
	stranger := protocoltest.NewKey()
	inWorld(t, func(w *world) {
		var tamper func(*swindle)
		c := w.swindled(func(s *swindle) { tamper(s) })
		tamper = func(*swindle) {}
		honest := c.buy("x")
		require.Equal(w, "done", c.result(honest))
		paidElsewhere := protocol.NewPreimage()
		invoice, err := w.shop.node.AddInvoice(w.Context(), paidElsewhere, price)
		require.NoError(w, err)
		_, err = c.node.Pay(w.Context(), lightning.PaymentRequest{Invoice: invoice, MaxFee: price, MaxTimeLock: 1000})
		require.NoError(w, err)
		before := c.node.Balance()

		for _, trick := range []struct {
			reason string
			tamper func(*swindle)
		}{
			{"invoice is for 30,001 msat", func(s *swindle) { s.invoice.Amount++; s.quote.Amount++ }},
			{"invoice is for 29,999 msat", func(s *swindle) { s.invoice.Amount--; s.quote.Amount-- }},
			{"names no amount", func(s *swindle) { s.invoice.Amount = 0 }},
			{"quote is for 1 msat", func(s *swindle) { s.quote.Amount = 1 }},
			{"quote is for another payment", func(s *swindle) { s.quote.PaymentHash[0]++ }},
			{"macaroon is for another payment", func(s *swindle) { s.macaroonHash[0]++ }},
			{"used before", func(s *swindle) { s.usePreimage(honest.Preimage) }},
			{"used before", func(s *swindle) { s.usePreimage(paidElsewhere) }},
			{"quote's date", func(s *swindle) { s.quote.IssuedAt = time.Now().Add(-time.Hour) }},
			{"quote's date", func(s *swindle) { s.quote.IssuedAt = time.Now().Add(time.Hour) }},
			{"quote has expired", func(s *swindle) { s.quote.PayBy = time.Now().Add(-time.Second) }},
			{"allows the job more than", func(s *swindle) { s.quote.Timeout = 48 * time.Hour }},
			{"quote is not a valid one for regtest", func(s *swindle) { s.quote.Network = "mainnet" }},
			{"invoice is not a valid one for regtest", func(s *swindle) { s.node = lightningtest.NewNamedNetwork("mainnet").NewNode(0) }},
			{"lock the money for 900 blocks", func(s *swindle) { s.invoice.TimeLock = 900 }},
			{"quote is not a valid one", func(s *swindle) { s.signer = stranger }},
			{"another listing", func(s *swindle) { s.signer, s.quote.Listing.Provider = stranger, stranger.Public }},
			{"another listing", func(s *swindle) { s.quote.Listing.Service = "other" }},
			{"another buyer", func(s *swindle) { s.quote.Buyer = stranger.Public }},
			{"proof_hash that we did not ask for", func(s *swindle) { s.quote.ProofHash[0] = 1 }},
			{"no quote", func(s *swindle) { s.noQuote = true }},
		} {
			tamper = trick.tamper
			refused := c.buy("x")
			require.Equal(w, job.CauseBadQuote, refused.Cause, trick.reason)
			require.Contains(w, refused.Reason, trick.reason)
			require.Equal(w, before, c.node.Balance(), trick.reason)
			require.Zero(w, c.reserved())
		}
		require.NotEmpty(w, c.demotion())
	})
}

func TestAProviderThatTakesTheMoneyAndRunsCanBeReviewed(t *testing.T) {
	for name, result := range map[string]http.HandlerFunc{
		"asks again": func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusPaymentRequired) },
		"floods": func(out http.ResponseWriter, _ *http.Request) {
			_, _ = out.Write(bytes.Repeat([]byte("x"), job.MaxResult+1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				c := w.swindled(func(s *swindle) { s.result = result })
				robbed := c.buy("x")
				require.Equal(w, job.Undelivered, robbed.State)
				require.Equal(w, funds-cost, c.node.Balance())
				require.Contains(w, c.demotion(), "gave no result")
				_, err := c.buyer.Load().Review(w.Context(), buyer.Verdict{JobID: robbed.ID})
				require.NoError(w, err)
				_, err = protocol.VerifyReview(c.published[0], network)
				require.NoError(w, err)
				c.requireBooksRight()
			})
		})
	}
}

func TestAPaymentHeldWithoutEndStaysReserved(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.swindled(func(s *swindle) { s.neverSettles = true }, func(c *customer) { c.rules.MaxPending.Msat = 3 * price })
		first, second := c.begin("x"), c.begin("x")
		require.Contains(w, c.buy("x").Reason, "would be pending with this provider")

		time.Sleep(48 * time.Hour)
		c.restart()
		stuck := c.job(first)
		require.True(w, stuck.View(time.Now()).Overdue)
		require.Equal(w, 2*(price+c.rules.FeeLimit(price)), c.reserved())
		require.Contains(w, c.demotion(), "sitting on")

		w.lightning.Mine(1000)
		require.Equal(w, job.Cancelled, c.finish(first).State)
		require.Equal(w, job.Cancelled, c.finish(second).State)
		c.requireBooksRight()
	})
}

func TestOneStuckPaymentDoesNotBarAProviderButThreeDo(t *testing.T) {
	inWorld(t, func(w *world) {
		var stalls bool
		c := w.swindled(func(s *swindle) { s.neverSettles = stalls })
		for range 3 {
			stalls = false
			require.Equal(w, "done", c.result(c.buy("x")))
			stalls = true
			c.begin("x")
			time.Sleep(time.Hour)
		}
		c.transport = roundTripFunc(func(*http.Request) (*http.Response, error) {
			w.Error("a barred provider was asked for an invoice")
			return nil, errCut
		})
		require.Contains(w, c.buy("x").Reason, "sitting on")
	})
}

func TestBuyingFromAnOrdinaryL402URL(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.swindled(func(s *swindle) { s.noQuote = true }, func(c *customer) { c.rules.AllowedURLs = []string{"https://api.test/paid"} })
		buy := func(url string, maxPrice protocol.Msat) (job.Job, error) {
			order := c.order("", "")
			order.Target, order.MaxPrice = url, maxPrice
			j, err := c.buyer.Load().Buy(w.Context(), order)
			if err != nil {
				return j, err
			}
			return c.finish(j.ID), nil
		}
		for _, url := range []string{
			"https://api.test/paidx", "https://api.test/", "http://api.test/paid", "https://api.test.evil.test/paid", "https://api.test@evil.test/paid",
			"https://api.test/paid/../admin", "https://api.test/paid/%2e%2e/admin", `https://api.test/paid/..\admin`, "https://api.test:8443/paid",
		} {
			_, err := buy(url, price)
			require.ErrorContains(w, err, "allowed_urls", url)
		}
		_, err := buy("https://api.test/paid", 0)
		require.ErrorContains(w, err, "maximum price")
		tooDear, err := buy("https://api.test/paid", price-1)
		require.NoError(w, err)
		require.Equal(w, job.CauseBadQuote, tooDear.Cause)

		bought, err := buy("https://api.test/paid/forecast?city=Fes", 2*price)
		require.NoError(w, err)
		require.Equal(w, []any{"done", price}, []any{c.result(bought), bought.Amount})
		_, err = c.buyer.Load().Review(w.Context(), buyer.Verdict{JobID: bought.ID})
		require.ErrorContains(w, err, "cannot be reviewed")

		c.limit(price/2, protocol.Bitcoin)
		gated, err := buy("https://api.test/paid", price)
		require.NoError(w, err)
		require.Equal(w, job.Refused, gated.State)
		c.requireBooksRight()
	})
}

func TestBadOrdersSaveNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.customer()
		for want, spoil := range map[string]func(*buyer.Order){
			"not a listing's address": func(o *buyer.Order) { o.Target = "work" },
			"larger than":             func(o *buyer.Order) { o.Input.Body = []byte(strings.Repeat("x", job.MaxInput+1)) },
			"not a content type":      func(o *buyer.Order) { o.Input.ContentType = "text/plain\r\nX-Evil: 1" },
			"listed at 30 sats":       func(o *buyer.Order) { o.MaxPrice = price - 1 },
			"from itself":             func(o *buyer.Order) { o.Target = protocol.Address{Provider: c.key.Public}.String() },
		} {
			order := c.order("", "x")
			spoil(&order)
			_, err := c.buyer.Load().Buy(w.Context(), order)
			require.ErrorContains(w, err, want)
		}
		require.Empty(w, c.jobs())
	})
}
