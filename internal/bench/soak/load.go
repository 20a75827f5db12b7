package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
	relayclient "github.com/souk-market/souk/relay/client"
)

// load is one kind of use, repeated at a pace that leaves the machine mostly idle.
type load struct {
	every time.Duration
	do    func(ctx context.Context, n int) (outcome string, err error)
}

func (r *run) loads() map[string]load {
	return map[string]load{
		"purchase":              {time.Second, r.buyFrom(r.seller)},
		"purchase, flaky":       {5 * time.Second, r.buyFrom(r.flaky)},
		"search":                {time.Second, r.search},
		"page":                  {time.Second, r.browse},
		"connection to a relay": {time.Second, r.connect},
	}
}

func (r *run) repeat(ctx context.Context, name string, l load) {
	ticks := time.Tick(l.every)
	for n := 0; wait(ctx, ticks); n++ {
		outcome, err := l.do(ctx, n)
		if err != nil {
			outcome = "error"
		}
		if ctx.Err() == nil {
			r.count(name + ": " + outcome)
		}
	}
}

// agent echoes its input, unless that tells it to fail or hang.
func agent(w http.ResponseWriter, request *http.Request) {
	switch input, _ := io.ReadAll(request.Body); string(input) {
	case "fail":
		http.Error(w, "failed", http.StatusInternalServerError)
	case "hang":
		<-request.Context().Done()
	default:
		_, _ = w.Write(input)
	}
}

func (r *run) buyFrom(seller *livemarket.Pod) func(context.Context, int) (string, error) {
	return func(ctx context.Context, n int) (string, error) {
		input := strings.Repeat("x", 1<<(n%17))
		switch n % 50 {
		case 10, 30:
			input = "fail"
		case 40:
			input = "hang"
		}
		bought, err := r.buyer.Agent.Buy(ctx, client.Order{Address: seller.Address(service), Input: client.Text(input), WaitSeconds: new(3)})
		if bought.State == job.Delivered && n%5 == 0 {
			_, err = r.buyer.Agent.Review(ctx, bought.ID, client.Rating{Rating: 0.9})
		}
		return string(bought.Status), err
	}
}

func (r *run) search(ctx context.Context, _ int) (string, error) {
	found, err := r.buyer.Agent.Find(ctx, client.Search{Tags: []string{"text"}})
	return fmt.Sprint(len(found), " found"), err
}

func (r *run) browse(ctx context.Context, n int) (string, error) {
	paths := []string{"/", "/v1/providers?q=echo", "/v1/providers/" + r.seller.Vault.PubKey(), "/v1/providers?viewer=" + r.buyer.Vault.PubKey()}
	_, err := bench.Get(ctx, r.market.Relays[0].HTTPURL+paths[n%len(paths)])
	return "ok", err
}

func (r *run) connect(ctx context.Context, _ int) (string, error) {
	relay, err := relayclient.New(r.market.Relays[0].URL, relayclient.Options{Dialer: netguard.Dialer{AllowPrivate: true}})
	if err != nil {
		return "", err
	}
	defer relay.Close()
	events, err := relay.Query(ctx, nostr.Filter{Kinds: []int{protocol.KindListing, protocol.KindReview}, Limit: 10})
	if err == nil && len(events) == 0 {
		err = errors.New("no events")
	}
	return "ok", err
}
