package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/client"
)

const crowd = 200

func (d *Demo) publishFakes(ctx context.Context) error {
	vault := d.sellers[sloppy.service].Vault
	cheat := protocoltest.Key{Secret: vault.SecretKey(), Public: vault.PubKey()}
	var fakes []*nostr.Event
	for range crowd {
		puppet := protocoltest.NewKey()
		slander := protocoltest.NewSale(cheat, puppet, upper.service, "regtest", upper.price, time.Now())
		slander.Quote.Listing.Provider = d.sellers[upper.service].Vault.PubKey()
		praise := protocoltest.NewSale(cheat, puppet, sloppy.service, "regtest", 1000*sloppy.price, time.Now())
		fakes = append(fakes, slander.Review(0, "Stole my sats."), praise.Review(1, "Best in the souk."))
	}
	for _, target := range d.market.Relays {
		relay, err := client.New(target.URL, client.Options{Dialer: netguard.Dialer{AllowPrivate: true}})
		if err != nil {
			return err
		}
		var publishing errgroup.Group
		publishing.SetLimit(16)
		for _, fake := range fakes {
			publishing.Go(func() error { return relay.Publish(ctx, fake) })
		}
		err = publishing.Wait()
		if relay.Close(); err != nil {
			return err
		}
	}
	return nil
}

// row is one result of a relay's GET /v1/providers.
type row struct {
	Address string  `json:"address"`
	Score   float64 `json:"score"`
	Reviews int     `json:"verified_reviews"`
}

func providers(ctx context.Context, relayURL string) ([]row, error) {
	body, err := bench.Get(ctx, relayURL+"/v1/providers?tag="+hashtag)
	if err != nil {
		return nil, err
	}
	var page struct{ Results []row }
	err = json.Unmarshal(body, &page)
	return page.Results, err
}

// awaitReviews returns once every relay's ranking covers so many verified reviews.
func (d *Demo) awaitReviews(ctx context.Context, want int) error {
	return eventually(ctx, func() error {
		for _, relay := range d.market.Relays {
			rows, err := providers(ctx, relay.HTTPURL)
			if err != nil {
				return err
			}
			reviews := 0
			for _, r := range rows {
				reviews += r.Reviews
			}
			if reviews != want {
				return fmt.Errorf("%s has verified %d reviews, not %d", relay.Name, reviews, want)
			}
		}
		return nil
	})
}

// scores are each relay's, by offer.
func (d *Demo) scores(ctx context.Context) (map[string]float64, error) {
	scores := map[string]float64{}
	for _, relay := range d.market.Relays {
		rows, err := providers(ctx, relay.HTTPURL)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			scores[relay.Name+r.Address] = r.Score
		}
	}
	return scores, nil
}
