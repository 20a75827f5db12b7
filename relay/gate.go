package relay

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/realclientip/realclientip-go"
	"golang.org/x/time/rate"

	"github.com/souk-market/souk/relay/store"
)

const (
	burstSeconds    = 5
	stepsPerRequest = 1000
	// remembered is how many addresses, and how many keys, have their recent rate kept.
	remembered = 1 << 15
)

// gate counts connections and applies the rate limits.
type gate struct {
	rates          RateLimits
	maxConnections int
	proxies        []net.IPNet
	keys           *lru.Cache[string, *rate.Limiter]

	mu          sync.Mutex
	present     map[netip.Addr]*visitor
	departed    *lru.Cache[netip.Addr, *visitor] // so that reconnecting earns nothing
	connections int
	closed      bool
}

// visitor is one IPv4 address or IPv6 network. Its limiters are nil when rate limits are off.
type visitor struct {
	address         netip.Addr
	connections     int
	events, queries *rate.Limiter
}

func newGate(config Config) *gate {
	g := &gate{rates: config.RateLimits, maxConnections: config.Limits.Connections, present: map[netip.Addr]*visitor{}}
	// Validate has checked the proxies, and a cache fails only for its size.
	g.proxies, _ = parseProxies(config.TrustedProxies)
	g.keys, _ = lru.New[string, *rate.Limiter](remembered)
	g.departed, _ = lru.New[netip.Addr, *visitor](remembered)
	return g
}

func newLimiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
}

func parseProxies(texts []string) (ranges []net.IPNet, err error) {
	for _, text := range texts {
		parsed, err := realclientip.AddressesAndRangesToIPNets(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("trusted_proxies: %q is not an IP address or a range such as 10.0.0.0/8", text)
		}
		ranges = append(ranges, parsed...)
	}
	return ranges, nil
}

// clientAddress believes X-Forwarded-For only as far as trusted proxies wrote it.
func (g *gate) clientAddress(request *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr)
	address := peer.Addr()
	if slices.ContainsFunc(g.proxies, func(proxy net.IPNet) bool { return proxy.Contains(address.AsSlice()) }) {
		strategy, _ := realclientip.NewRightmostTrustedRangeStrategy("X-Forwarded-For", g.proxies) // fails only for another header
		if forwarded, err := netip.ParseAddr(strategy.ClientIP(request.Header, "")); err == nil {
			address = forwarded
		}
	}
	return address.Unmap().WithZone("")
}

func (r *Relay) isBlocked(address netip.Addr) bool {
	var text [48]byte
	_, blocked := r.store.Rule(store.BlockedIPs, string(address.AppendTo(text[:0])))
	return blocked
}

// enter admits a connection and adds it to running, or gives the HTTP status and reason of its refusal.
func (g *gate) enter(address netip.Addr, now time.Time, running *sync.WaitGroup) (_ *visitor, status int, reason string) {
	if address.Is6() { // one customer gets a whole /64
		address = netip.PrefixFrom(address, 64).Masked().Addr()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	v := g.present[address]
	if v == nil {
		v, _ = g.departed.Get(address)
	}
	if v == nil {
		if v = (&visitor{address: address}); !g.rates.Disabled {
			v.events, v.queries = newLimiter(g.rates.EventsPerAddress), newLimiter(g.rates.QueriesPerAddress)
		}
	}
	switch {
	case g.closed:
		return nil, http.StatusServiceUnavailable, "the relay is shutting down"
	case g.connections >= g.maxConnections:
		return nil, http.StatusServiceUnavailable, "the relay has no room for another connection"
	case !g.rates.Disabled && (v.connections >= g.rates.ConnectionsPerAddress || !v.queries.AllowN(now, 1)):
		return nil, http.StatusTooManyRequests, "too many connections from this address"
	}
	g.present[address] = v
	g.connections++
	v.connections++
	running.Add(1)
	return v, 0, ""
}

func (g *gate) leave(v *visitor) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.connections--
	if v.connections--; v.connections == 0 {
		delete(g.present, v.address)
		g.departed.Add(v.address, v)
	}
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (g *gate) open() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.connections
}

// charge counts a message against its address, whether or not it is well formed. Closing is free.
func (v *visitor) charge(verb string, now func() time.Time) error {
	limiter, what := v.queries, "requests"
	if verb == "EVENT" || verb == "AUTH" {
		limiter, what = v.events, "events"
	}
	if limiter == nil || verb == "CLOSE" || verb == "NEG-CLOSE" || limiter.AllowN(now(), 1) {
		return nil
	}
	return refuse("rate-limited: an address may send %.0f %s a second", float64(limiter.Limit()), what)
}

// chargeWork counts a large request as several, into debt if need be.
func (v *visitor) chargeWork(view *store.View, now func() time.Time) {
	if v.queries == nil {
		return
	}
	for owed := view.Steps() / stepsPerRequest; owed > 0; owed -= v.queries.Burst() {
		v.queries.ReserveN(now(), min(owed, v.queries.Burst()))
	}
}

// checkKey refuses an author who has spent its allowance.
func (g *gate) checkKey(pubkey string, now func() time.Time) error {
	if limiter, found := g.keys.Get(pubkey); found && limiter.TokensAt(now()) < 1 {
		return refuse("rate-limited: a key may publish %d events a second", g.rates.EventsPerKey)
	}
	return nil
}

// chargeKey counts a stored event against its author, into debt if need be. Only the store's writer calls it.
func (g *gate) chargeKey(pubkey string, now func() time.Time) {
	if g.rates.Disabled {
		return
	}
	limiter, found := g.keys.Get(pubkey)
	if !found {
		limiter = newLimiter(g.rates.EventsPerKey)
		g.keys.Add(pubkey, limiter)
	}
	limiter.ReserveN(now(), 1)
}
