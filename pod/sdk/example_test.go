package sdk_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"

	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
)

// A seller announces a service; a buyer finds it and asks where to send the job.
func Example() {
	ctx := context.Background()
	relayURL, stop := startRelay()
	defer stop()

	seller := must(sdk.New(sdk.Options{SecretKey: sdk.NewSecretKey(), Relays: []string{relayURL}}))
	defer seller.Close()
	must(seller.Announce(ctx, protocol.Profile{Name: "Shouty"}, []protocol.Listing{
		{Service: "upper", Name: "Capital letters", Tags: []string{"text"}, Price: 50 * protocol.Sat},
	}))
	go func() {
		_ = seller.ServeEndpoint(ctx, func(requester string) (protocol.Endpoint, bool) {
			return protocol.Endpoint{URL: "https://shouty.example"}, true
		})
	}()

	buyer := must(sdk.New(sdk.Options{SecretKey: sdk.NewSecretKey(), Relays: []string{relayURL}}))
	defer buyer.Close()
	best := must(buyer.Find(ctx, sdk.Query{Tags: []string{"text"}, MaxPrice: 100 * protocol.Sat}))[0]
	endpoint := must(buyer.Resolve(ctx, best.Provider))

	fmt.Println(best.Name, "costs", best.Price, "at", endpoint.URL)
	// Output: Capital letters costs 50 sats at https://shouty.example
}

// Each announcement is the whole catalogue: what it leaves out is withdrawn.
func ExampleClient_Announce() {
	ctx := context.Background()
	relayURL, stop := startRelay()
	defer stop()
	pod := must(sdk.New(sdk.Options{SecretKey: sdk.NewSecretKey(), Relays: []string{relayURL}}))
	defer pod.Close()

	profile := protocol.Profile{Name: "Shouty"}
	upper := protocol.Listing{Service: "upper", Tags: []string{"text"}, Price: 50 * protocol.Sat}
	delivery := must(pod.Announce(ctx, profile, []protocol.Listing{upper}))
	fmt.Println("stored by", delivery.Accepted(), "of", len(delivery))

	must(pod.Announce(ctx, profile, nil))
	_, err := pod.Lookup(ctx, protocol.Address{Provider: pod.PubKey(), Service: "upper"})
	fmt.Println(err)
	// Output:
	// stored by 1 of 1
	// no such offer: it was withdrawn, or is not on this pod's relays
}

// startRelay runs a relay in process. A real program is given relays' addresses.
func startRelay() (url string, stop func()) {
	server := httptest.NewUnstartedServer(nil)
	options := relay.Options{Dir: must(os.MkdirTemp("", "souk")), Config: relay.DefaultConfig()}
	options.Config.URL = "ws://" + server.Listener.Addr().String()
	r := must(relay.Open(options))
	server.Config.Handler = r
	server.Start()
	return options.Config.URL, func() {
		server.Close()
		_ = r.Close()
		_ = os.RemoveAll(options.Dir)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
