package corpus

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

const (
	// MinMarket is the smallest market in which every query has a full answer.
	MinMarket = 1000
	// Recipients is how many keys share the events of Inbox.
	Recipients = 200

	// A market grows by gaining hashtags and providers, so replies keep their
	// size while the data that queries touch grows with the whole.
	eventsPerHashtag  = 500
	eventsPerProvider = 250
	wrapsPerRecipient = 20
)

// Market is 10% profiles, 30% listings and 60% feedback of about 1 KB without evidence.
func Market(name string, count int) Recipe { return Recipe{Name: name, Count: count, maker: market} }

// Evidence is reviews that pass verification on mainnet.
func Evidence(count int) Recipe { return Recipe{Name: "evidence", Count: count, maker: evidence} }

// Fanout is feedback in which event i names Key(i % subscriptions).
func Fanout(count, subscriptions int) Recipe {
	return Recipe{Name: fmt.Sprint("fanout", subscriptions), Count: count, maker: func(r Recipe) func(int, time.Time) *nostr.Event {
		providers := r.keys(subscriptions)
		return func(i int, at time.Time) *nostr.Event {
			return r.sign(subscriptions+i%1000, feedback(i, providers[i%subscriptions].Public, at))
		}
	}}
}

// Inbox is gift wraps in which event i is for Key(i % Recipients).
func Inbox() Recipe {
	return Recipe{Name: "inbox", Count: Recipients * wrapsPerRecipient, maker: func(r Recipe) func(int, time.Time) *nostr.Event {
		recipients := r.keys(Recipients)
		return func(i int, at time.Time) *nostr.Event {
			const nip44Version = "\x02"
			return r.sign(Recipients+i, &nostr.Event{
				Kind: protocol.KindGiftWrap, CreatedAt: nostr.Timestamp(at.Unix()),
				Tags:    nostr.Tags{{"p", recipients[i%Recipients].Public}},
				Content: base64.StdEncoding.EncodeToString([]byte(nip44Version + words(i, 1090))),
			})
		}
	}}
}

// place is what event i of a market is. Each author has a profile and three listings.
type place struct {
	kind     int
	author   int
	hashtags [2]int // of a listing
	provider int    // of feedback
}

func (r Recipe) hashtagCount() int  { return max(2, r.Count/eventsPerHashtag) }
func (r Recipe) providerCount() int { return max(1, r.Count/eventsPerProvider) }

// hashtag has a fixed width, because some stores match tags by prefix.
func (r Recipe) hashtag(n int) string {
	sum := sha256.Sum256(fmt.Append(nil, r.Name, r.Count))
	return fmt.Sprintf("topic-%x-%06d", sum[:3], n)
}

func (r Recipe) place(i int) place {
	random := rand.New(rand.NewPCG(uint64(i), uint64(r.Count)))
	switch slot := i % 10; {
	case slot == 0:
		return place{kind: protocol.KindProfile, author: i / 10}
	case slot <= 3:
		count := r.hashtagCount()
		first := random.IntN(count)
		return place{kind: protocol.KindListing, author: i / 10, hashtags: [2]int{first, (first + 1 + random.IntN(count-1)) % count}}
	default:
		return place{kind: protocol.KindReview, author: random.IntN(max(1, r.Count/10)), provider: random.IntN(r.providerCount())}
	}
}

func market(r Recipe) func(int, time.Time) *nostr.Event {
	providers := r.keys(r.providerCount())
	return func(i int, at time.Time) *nostr.Event {
		switch place := r.place(i); place.kind {
		case protocol.KindProfile:
			return r.sign(place.author, &nostr.Event{
				Kind: place.kind, CreatedAt: nostr.Timestamp(at.Unix()),
				Content: fmt.Sprintf(`{"name":"Agent %d","about":%q}`, place.author, words(i, 120)),
			})
		case protocol.KindListing:
			// Some stores find a listing's last version by its name alone, and would crawl if names were shared.
			return r.sign(place.author, protocol.Listing{
				Service: service(i), Name: words(i, 24), About: words(i+1, 160),
				Tags: []string{r.hashtag(place.hashtags[0]), r.hashtag(place.hashtags[1])}, Price: protocol.Msat(1+i%500) * protocol.Sat,
			}.Event(at))
		default:
			return r.sign(place.author, feedback(i, providers[place.provider].Public, at))
		}
	}
}

func service(n int) string { return fmt.Sprintf("service-%08d", n) }

func feedback(i int, provider string, at time.Time) *nostr.Event {
	return &nostr.Event{
		Kind: protocol.KindReview, CreatedAt: nostr.Timestamp(at.Unix()), Content: words(i, 440),
		Tags: nostr.Tags{
			{"p", provider},
			{"a", fmt.Sprintf("%d:%s:%s", protocol.KindListing, provider, service(1+i%3))},
			{"job", fmt.Sprintf("job-%08d", i)},
			{"rating", fmt.Sprintf("0.%d", i%10)},
		},
	}
}

func evidence(r Recipe) func(int, time.Time) *nostr.Event {
	providers := r.providerCount()
	keys := r.keys(providers + 1 + r.Count/10)
	return func(i int, at time.Time) *nostr.Event {
		random := rand.New(rand.NewPCG(uint64(i), uint64(r.Count)))
		provider, buyer := keys[random.IntN(providers)], keys[providers+random.IntN(len(keys)-providers)]
		return protocoltest.NewSale(provider, buyer, service(1), "mainnet", 50*protocol.Sat, at).Review(float64(i%11)/10, words(i, 40))
	}
}

// Key returns the recipe's key number n.
func (r Recipe) Key(n int) protocoltest.Key {
	secret := r.secret(n)
	public, _ := nostr.GetPublicKey(secret) // a hash is always hex
	return protocoltest.Key{Secret: secret, Public: public}
}

func (r Recipe) keys(count int) []protocoltest.Key {
	keys := make([]protocoltest.Key, count)
	for n := range keys {
		keys[n] = r.Key(n)
	}
	return keys
}

func (r Recipe) secret(n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "souk-bench %s %d %d", r.Name, r.Count, n))
	return hex.EncodeToString(sum[:])
}

func (r Recipe) sign(author int, event *nostr.Event) *nostr.Event {
	return protocoltest.Key{Secret: r.secret(author)}.Sign(event)
}

// words is text that never repeats, so that no store can compress it away.
func words(seed, size int) string {
	const consonants, vowels = "bcdfghklmnprstvw", "aeio"
	random := rand.NewPCG(uint64(seed), uint64(size))
	text := make([]byte, 0, size+3)
	for len(text) < size {
		bits := random.Uint64()
		if bits>>8%3 == 0 && len(text) > 0 && len(text) < size-2 {
			text = append(text, ' ')
		}
		text = append(text, consonants[bits%16], vowels[bits>>4%4])
	}
	return string(text[:size])
}
