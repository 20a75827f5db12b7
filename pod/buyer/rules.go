package buyer

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/souk-market/souk/protocol"
)

// Rules are how the owner wants purchases made. What may be spent is the Gate's business.
type Rules struct {
	BaseFee      protocol.Amount `toml:"max_base_fee" comment:"Routing may cost this much, plus max_fee_ppm millionths of the price."`
	FeePPM       uint16          `toml:"max_fee_ppm"`
	MaxTimeLock  uint16          `toml:"max_time_lock" comment:"The most blocks for which a payment can be kept from you."`
	MaxPending   protocol.Amount `toml:"max_pending_per_provider" comment:"The most in flight to one provider, unless it is a single payment."`
	HoldPreimage bool            `toml:"hold_preimage" comment:"Hold the preimage yourself where a provider agrees. It can then withhold what a review needs."`
	AllowedURLs  []string        `toml:"allowed_urls" comment:"Ordinary L402 services to buy from. Each admits the paths below it."`
	Reviews      ReviewRule      `toml:"reviews" comment:"on, ask (only you publish them) or off. A review makes the buyer, amount and payment hash public."`
}

// DefaultRules suit a new pod.
func DefaultRules() Rules {
	return Rules{
		BaseFee: protocol.Amount{Msat: 5 * protocol.Sat}, FeePPM: 10_000, MaxTimeLock: 1008,
		MaxPending: protocol.Amount{Msat: 5000 * protocol.Sat}, Reviews: ReviewsOn,
	}
}

// FeeLimit is the most that routing a payment may cost.
func (r Rules) FeeLimit(price protocol.Msat) protocol.Msat {
	const million = 1_000_000
	ppm := protocol.Msat(r.FeePPM)
	return r.BaseFee.Msat + price/million*ppm + price%million*ppm/million // in two parts, so that no price overflows
}

func (r Rules) allows(target *url.URL) bool {
	// A server may resolve dots, backslashes, parameters and double escapes into some other path.
	asked := strings.TrimSuffix(target.Path, "/")
	if target.User != nil || strings.ContainsAny(asked, `\;%`) || asked != "" && asked != path.Clean(asked) {
		return false
	}
	return slices.ContainsFunc(r.AllowedURLs, func(entry string) bool {
		allowed, err := url.Parse(entry)
		return err == nil && allowed.Scheme == target.Scheme && strings.EqualFold(allowed.Host, target.Host) &&
			strings.HasPrefix(asked+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
	})
}
