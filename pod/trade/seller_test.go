package trade

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"gopkg.in/macaroon.v2"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

// payLater pays from a new node, and gives the preimage, or zero if the payment fails.
func (w *world) payLater(invoice string) <-chan protocol.Preimage {
	paid := make(chan protocol.Preimage, 1)
	go func() {
		payment, _ := w.lightning.NewNode(funds).Pay(w.Context(), lightning.PaymentRequest{Invoice: invoice, MaxFee: price, MaxTimeLock: 1000})
		paid <- payment.Preimage
	}()
	synctest.Wait()
	return paid
}

// buyAsStockClient returns the token for a paid request.
func (w *world) buyAsStockClient(body string) l402.Token {
	challenge := w.post(body).challenge(w.T)
	return l402.Token{Macaroon: challenge.Macaroon, Preimage: <-w.payLater(challenge.Invoice)}
}

func withCaveat(t *testing.T, token l402.Token, caveat string) l402.Token {
	raw, err := base64.StdEncoding.DecodeString(token.Macaroon)
	require.NoError(t, err)
	var m macaroon.Macaroon
	require.NoError(t, m.UnmarshalBinary(raw))
	require.NoError(t, m.AddFirstPartyCaveat([]byte(caveat)))
	raw, err = m.MarshalBinary()
	require.NoError(t, err)
	return l402.Token{Macaroon: base64.StdEncoding.EncodeToString(raw), Preimage: token.Preimage}
}

func TestStockClients(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.post("hi"), w.post("hi", l402.HeaderIdempotencyKey, "1")
		challenge := second.challenge(w.T)
		require.NotEqual(w, first.challenge(w.T).Invoice, challenge.Invoice, "equal bodies from strangers are different jobs")
		require.NotEqual(w, challenge.Invoice, w.post("hi", l402.HeaderIdempotencyKey, "1").challenge(w.T).Invoice)
		require.Equal(w, []string{fmt.Sprintf(`L402 macaroon="%s", invoice="%s", version="0", token="%[1]s"`, challenge.Macaroon, challenge.Invoice)},
			second.header.Values("WWW-Authenticate"))
		require.NotContains(w, second.body, "quote")

		token := l402.Token{Macaroon: challenge.Macaroon, Preimage: <-w.payLater(challenge.Invoice)}
		credential := strings.TrimPrefix(token.Header(), "L402 ")
		for _, headers := range [][]string{
			{"Authorization", "L402 " + credential},
			{"Authorization", "lsat " + credential},
			{"Authorization", "LSAT " + credential, "Authorization", "l402 " + credential},
			{"Authorization", "LSAT " + credential + ", L402 " + credential},
			{"Authorization", withCaveat(w.T, token, "preimage="+token.Preimage.Hex()).Header()},
		} {
			result := w.post("hi", headers...)
			require.Equal(w, []any{http.StatusOK, "HI"}, []any{result.status, result.body})
			require.Empty(w, result.header.Values("WWW-Authenticate"), "one client pays any challenge, even on a 200")
		}
		require.NotEqual(w, challenge.Invoice, w.post("other", "Authorization", token.Header()).challenge(w.T).Invoice)

		w.shop.restart()
		require.Equal(w, "HI", w.post("hi", "Authorization", token.Header()).body)
		time.Sleep(3 * time.Minute)
		require.Equal(w, 1, w.shop.totalRuns())
		w.shop.requireBooksRight() // so every unpaid job has expired

		require.NoError(w, w.shop.book.Load().Prune(w.Context(), time.Hour))
		require.Equal(w, "HI", w.post("hi", "Authorization", token.Header()).body)
		time.Sleep(time.Hour)
		require.NoError(w, w.shop.book.Load().Prune(w.Context(), time.Hour))
		w.post("hi", "Authorization", token.Header()).challenge(w.T)
	})
}

// FR-6.5.4
func TestNoWorkAndNoResultWithoutPaying(t *testing.T) {
	inWorld(t, func(w *world) {
		unpaid := w.post("secret")
		guess := l402.Token{Macaroon: unpaid.challenge(w.T).Macaroon, Preimage: protocol.NewPreimage()}
		require.Equal(w, http.StatusUnauthorized, w.post("secret", "Authorization", guess.Header()).status)
		require.Zero(w, w.shop.totalRuns())

		victim := w.customer()
		theirs := victim.buy("secret")
		ours := w.buyAsStockClient("secret!")
		// A review makes the job's id and preimage public.
		forged, _, err := l402.Mint{RootKey: [32]byte{1}}.Issue(theirs.ID, theirs.PaymentHash,
			l402.Request{Method: http.MethodPost, Path: l402.JobsPath + "work", BodyHash: theirs.InputHash})
		require.NoError(w, err)
		for _, token := range []l402.Token{
			{Macaroon: forged, Preimage: theirs.Preimage},
			{Macaroon: ours.Macaroon, Preimage: theirs.Preimage},
			ours,
			withCaveat(w.T, withCaveat(w.T, ours, "job="+theirs.ID), "body="+theirs.InputHash.String()),
		} {
			require.Contains(w, []int{http.StatusUnauthorized, http.StatusPaymentRequired}, w.post("secret", "Authorization", token.Header()).status)
		}
		w.postSigned(protocoltest.NewKey(), theirs.RequestKey, "secret").challenge(w.T)
		require.Equal(w, "SECRET", w.postSigned(victim.key, theirs.RequestKey, "secret").body)
		require.Equal(w, 2, w.shop.totalRuns())
	})
}

func TestAnUnderpaymentBuysNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		terms, err := w.shop.node.DecodeInvoice(w.post("x").challenge(w.T).Invoice)
		require.NoError(w, err)
		terms.Amount--
		require.True(w, (<-w.payLater(w.lightning.Encode(terms))).IsZero())
		require.Zero(w, w.shop.totalRuns())
	})
}

// NFR-4
func TestSignedRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		key := protocoltest.NewKey()
		bodies := make([]string, 20)
		var retrying sync.WaitGroup
		for i := range bodies {
			retrying.Go(func() { bodies[i] = w.postSigned(key, "k", "x").body })
		}
		retrying.Wait()
		for _, body := range bodies {
			require.Equal(w, bodies[0], body)
		}
		require.Len(w, w.shop.jobs(), 1)
		require.Equal(w, http.StatusConflict, w.postSigned(key, "k", "altered").status)

		sign := func(url, body string, at time.Time) string {
			signature, err := protocol.SignHTTPAuth(protocol.HTTPRequest{Method: http.MethodPost, URL: l402.JobURL(url, "work"), Body: []byte(body)}, key.Secret, at)
			require.NoError(w, err)
			return signature
		}
		for _, signature := range []string{
			sign(publicURL, "other", time.Now()), sign("https://elsewhere.test", "x", time.Now()), sign(publicURL, "x", time.Now().Add(-time.Hour)),
		} {
			require.Equal(w, http.StatusUnauthorized, w.post("x", "Authorization", signature).status)
		}
		replayed := sign(publicURL, "x", time.Now())
		require.Equal(w, w.post("x", "Authorization", replayed).body, w.post("x", "Authorization", replayed).body)
	})
}

// FR-6.5.3, FR-6.5.4
func TestWithTheBuyersPreimageWorkWaitsForBothItAndThePayment(t *testing.T) {
	inWorld(t, func(w *world) {
		ask := func(preimage protocol.Preimage) answer {
			return w.post("x", l402.HeaderPaymentHash, preimage.Hash().String())
		}
		shown, hidden := protocol.NewPreimage(), protocol.NewPreimage()
		unpaid := l402.Token{Macaroon: ask(shown).challenge(w.T).Macaroon, Preimage: shown}
		require.Equal(w, http.StatusAccepted, w.post("x", "Authorization", unpaid.Header()).status)
		require.True(w, (<-w.payLater(ask(hidden).challenge(w.T).Invoice)).IsZero())
		require.Zero(w, w.shop.totalRuns())

		require.Equal(w, http.StatusConflict, ask(hidden).status)
		foreign := protocol.NewPreimage()
		_, err := w.shop.node.AddInvoice(w.Context(), foreign, price)
		require.NoError(w, err)
		require.Equal(w, http.StatusConflict, ask(foreign).status)
		time.Sleep(time.Second)
		untouched, err := w.shop.node.LookupInvoice(w.Context(), foreign.Hash())
		require.NoError(w, err)
		require.Equal(w, lightning.InvoiceOpen, untouched.State)
	})
}

func TestRefusalsComeBeforeTheInvoice(t *testing.T) {
	friend := protocoltest.NewKey()
	inWorld(t, func(w *world) {
		require.Equal(w, http.StatusForbidden, w.post(`"x"`).status)
		require.Equal(w, http.StatusRequestEntityTooLarge, w.postSigned(friend, "1", strings.Repeat("x", job.MaxInput+1)).status)
		wrongType := w.postSigned(friend, "2", `42`)
		require.Equal(w, http.StatusBadRequest, wrongType.status)
		require.Contains(w, wrongType.body, "input_schema")
		require.Equal(w, http.StatusBadRequest, w.postSigned(friend, "3", strings.Repeat("[", 100_000)).status)
		w.shop.agentDown.Store(true)
		require.Contains(w, w.postSigned(friend, "4", `"x"`).body, "agent is down")
		require.Empty(w, w.shop.jobs())
	}, func(s *shop) {
		s.allows = func(key string) bool { return key == friend.Public }
		s.listing.InputSchema = json.RawMessage(`{"type": "string"}`)
	})
}

func TestAFullSellerSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.customer()
		queued := w.post("x").challenge(w.T)
		running := c.begin("slow")
		require.Equal(w, job.CauseBusy, c.buy("x").Cause)
		require.Len(w, w.shop.jobs(), 2)

		paid := w.payLater(queued.Invoice)
		require.Equal(w, 1, w.shop.totalRuns(), "an invoice from before waits its turn")
		require.False(w, (<-paid).IsZero())
		require.Equal(w, job.Delivered, c.finish(running).State)
		require.Empty(w, c.demotion())
	}, func(s *shop) { s.terms.MaxJobs = 1 })
}

func TestAFloodOfUnpaidJobsDisplacesOnlyItself(t *testing.T) {
	inWorld(t, func(w *world) {
		honest := w.post("honest", "From", "192.0.2.7").challenge(w.T)
		large := strings.Repeat("x", job.MaxInput)
		refused := 0
		for range 80 {
			if w.post(large, "From", "192.0.2.66").status == http.StatusServiceUnavailable {
				refused++
			}
		}
		synctest.Wait()
		open := 0
		for _, j := range w.shop.jobs() {
			if !j.State.IsFinal() {
				open++
			}
		}
		require.Equal(w, []int{64, 7}, []int{open, refused}, "63 MiB and the honest job are kept, and ten are replaced in a second")
		require.False(w, (<-w.payLater(honest.Invoice)).IsZero())

		sameAddress := w.customer(func(c *customer) {
			c.transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
				request.RemoteAddr = "192.0.2.66:1"
				return w.shop.RoundTrip(request)
			})
		})
		require.Equal(w, job.Delivered, sameAddress.buy(large).State)
	})
}

func TestAFloodFromTwoSourcesIsSlowedToo(t *testing.T) {
	inWorld(t, func(w *world) {
		// Each in turn is the lighter one.
		large := strings.Repeat("x", job.MaxInput)
		for n := range 90 {
			w.post(large, "From", []string{"192.0.2.66", "192.0.2.67"}[n%2])
		}
		require.Len(w, w.shop.jobs(), 64+10)
	})
}

func TestBuyersWhoHideThePreimageDoNotFillAService(t *testing.T) {
	inWorld(t, func(w *world) {
		returned := w.payLater(w.post("x", l402.HeaderPaymentHash, protocol.NewPreimage().Hash().String()).challenge(w.T).Invoice)
		require.Equal(w, job.Held, w.shop.jobs()[0].State)
		require.Equal(w, job.Delivered, w.customer().buy("x").State)
		require.True(w, (<-returned).IsZero())
	}, func(s *shop) { s.terms.MaxJobs = 1 })
}

func TestARequestThatGetsNoInvoiceIsNotCalledAccepted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.shop.node.Stop()
		require.Equal(w, http.StatusServiceUnavailable, w.post("x").status)
	})
}

func TestAPodsSignatureOpensNoOtherJob(t *testing.T) {
	inWorld(t, func(w *world) {
		var overheard string
		c := w.customer(func(c *customer) {
			c.transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
				overheard = cmp.Or(overheard, request.Header.Get("Authorization"))
				return w.shop.RoundTrip(request)
			})
		})
		require.Equal(w, "X", c.result(c.buy("x")))
		require.Equal(w, http.StatusUnauthorized, w.post("x", "Authorization", overheard, l402.HeaderIdempotencyKey, "another").status)
		require.Equal(w, http.StatusUnauthorized, w.post("x", "Authorization", overheard).status)
		require.Len(w, w.shop.jobs(), 1)
	})
}
