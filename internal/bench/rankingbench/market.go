package rankingbench

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

const (
	network          = "simnet"
	hashtags         = 500
	vocabulary       = 20_000
	anchors          = 5
	reviewsPerAnchor = 40
	reviewsPerBuyer  = 10 // on average
)

// market makes up a market's events. Each offer has a provider of its own, and
// a few providers, buyers, hashtags and words are far more common than the rest.
type market struct {
	providers, buyers int
	keys              sync.Map
}

func newMarket(size Size) *market {
	return &market{providers: size.Offers, buyers: max(2*anchors, size.Reviews/reviewsPerBuyer)}
}

func (m *market) key(role string, n int) protocoltest.Key {
	seed := fmt.Sprint("souk-bench ", role, n)
	if key, ok := m.keys.Load(seed); ok {
		return key.(protocoltest.Key)
	}
	var signed nostr.Event
	secret := protocol.Hash(sha256.Sum256([]byte(seed))).String()
	key := protocoltest.Key{Secret: secret, Public: protocoltest.Key{Secret: secret}.Sign(&signed).PubKey}
	m.keys.Store(seed, key)
	return key
}

// buyer numbers start with the anchors.
func (m *market) buyer(n int) protocoltest.Key    { return m.key("buyer", n) }
func (m *market) provider(n int) protocoltest.Key { return m.key("provider", n) }

func (m *market) flags() []string {
	flags := []string{"--network", network}
	for n := range anchors {
		flags = append(flags, "--anchor", m.buyer(n).Public)
	}
	return flags
}

func dice(stream, n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(stream), uint64(n))) }

// zipf picks a number under n, the kth about k times less often than the first.
func zipf(d *rand.Rand, n int) int { return int(math.Pow(float64(n+1), d.Float64())) - 1 }

// skewed picks a number under n, with a longer tail than zipf.
func skewed(d *rand.Rand, n int) int { return int(float64(n) * math.Pow(d.Float64(), 3)) }

func hashtag(d *rand.Rand) string { return spell(vocabulary + zipf(d, hashtags)) }
func word(d *rand.Rand) string    { return spell(zipf(d, vocabulary)) }
func price(d *rand.Rand) int      { return 1 + zipf(d, 2000) }

// spell gives each number a word of four syllables.
func spell(n int) string {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	var letters []byte
	for n = n*7919 + 1; len(letters) < 8; n /= len(consonants) * len(vowels) {
		letters = append(letters, consonants[n%len(consonants)], vowels[n/len(consonants)%len(vowels)])
	}
	return string(letters)
}

func phrase(d *rand.Rand, length int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = word(d)
	}
	return strings.Join(words, " ")
}

func (m *market) listing(n int, now time.Time) *nostr.Event {
	d := dice(1, n)
	return m.provider(n).Sign(protocol.Listing{
		Service: "job", Name: phrase(d, 2), About: phrase(d, 8+d.IntN(12)),
		Tags: []string{hashtag(d), hashtag(d), hashtag(d)}, Price: protocol.Msat(price(d)) * protocol.Sat,
	}.Event(now))
}

func (m *market) review(n int, now time.Time, oldest time.Duration) *nostr.Event {
	d := dice(2, n)
	buyer, provider := anchors+skewed(d, m.buyers-anchors), skewed(d, m.providers)
	if n < anchors*reviewsPerAnchor {
		buyer, provider = n%anchors, zipf(d, m.providers)
	}
	quality := 1 - math.Pow(dice(3, provider).Float64(), 3)
	rating := math.Round(10*min(1, max(0, quality+0.1*d.NormFloat64()))) / 10
	at := now.Add(-time.Duration(d.Float64() * float64(oldest)))
	sale := protocoltest.NewSale(m.provider(provider), m.buyer(buyer), "job", network, protocol.Msat(price(dice(4, provider)))*protocol.Sat, at)
	return sale.Review(rating, phrase(d, 5))
}
