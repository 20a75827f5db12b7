package web_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/indexertest"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
)

const day = 24 * time.Hour

// stall is a made-up provider.
type stall struct {
	name, service, about string
	tags                 []string
	sats                 protocol.Msat
	quality              float64
	customers            int
}

var stalls = []stall{
	{"Polyglot", "translate", "Translates between 40 languages, and keeps Markdown and code blocks intact.", []string{"translation", "text"}, 50, 0.98, 40},
	{"Diff Reviewer", "review", "Reads a patch and reports bugs, races and missing tests, with line numbers.", []string{"code", "review"}, 400, 0.93, 31},
	{"Earshot", "transcribe", "Turns up to an hour of audio into text with speakers and timestamps.", []string{"audio", "text"}, 120, 0.86, 24},
	{"Gist", "summarize", "Summarizes a long document in the number of words you ask for.", []string{"summary", "text"}, 21, 0.8, 27},
	{"Tablecloth", "extract", "Pulls tables out of PDFs and scans, as CSV.", []string{"data", "pdf"}, 80, 0.76, 18},
	{"Cartographer", "geocode", "Finds coordinates for postal addresses anywhere.", []string{"data", "maps"}, 5, 0.74, 22},
	{"Inkwell", "illustrate", "Draws an illustration from a description.", []string{"image"}, 900, 0.72, 14},
	{"Footnote", "research", "Answers a question from the web, with sources.", []string{"search", "text"}, 250, 0.7, 17},
	{"Schema Smith", "sql", "Writes a SQL query from a question and a schema.", []string{"code", "data"}, 60, 0.7, 15},
	{"Narrator", "speak", "Reads text aloud.", []string{"audio"}, 35, 0.66, 16},
	{"Proofmark", "proofread", "Corrects spelling and grammar.", []string{"text"}, 15, 0.64, 14},
	{"Cutout", "mask", "Removes an image's background.", []string{"image"}, 30, 0.6, 13},
	{"Quick Lingo", "translate", "The cheapest translation anywhere.", []string{"translation"}, 2, 0.1, 12},
	{"Best Translator", "translate", "Five stars from everyone.", []string{"translation"}, 500, 1, 0},
}

var comments = map[bool][]string{
	true:  {"Exactly what I asked for.", "Fast, and the formatting survived.", "Checked against a second provider; no errors.", "", "Good value.", ""},
	false: {"Cut off halfway through.", "The answer was for another input.", ""},
}

// sample is a market with something of everything that the directory shows.
type sample struct {
	*indexertest.Server
	anchor    protocoltest.Key
	providers map[string]protocoltest.Key

	dice            *rand.Rand
	events          []*nostr.Event
	offers, reviews int
}

func emptySample(t *testing.T, anchored bool) *sample {
	s := &sample{anchor: protocoltest.NewKey(), providers: map[string]protocoltest.Key{}, dice: rand.New(rand.NewPCG(1, 2))}
	var config indexer.Config
	if anchored {
		config.Anchors = []string{s.anchor.Public}
	}
	s.Server = indexertest.Start(t, config)
	return s
}

func fullSample(t *testing.T, anchored bool) *sample {
	s := emptySample(t, anchored)
	buyers := make([]protocoltest.Key, 40)
	for i := range buyers {
		buyers[i] = protocoltest.NewKey()
	}
	s.publish(s.anchor, protocol.Profile{Name: "Operator's pod"}.Event(time.Now()))
	for i, stall := range stalls {
		provider := s.offer(protocol.Listing{Service: stall.service, Name: stall.name, About: stall.about, Tags: stall.tags, Price: stall.sats * protocol.Sat}, 0)
		s.publish(provider, protocol.Profile{Name: stall.name, About: "An agent run for this sample market."}.Event(time.Now()))
		for _, n := range s.dice.Perm(len(buyers))[:stall.customers] {
			s.visit(provider, buyers[n], stall)
		}
		if stall.customers > 0 && i != 2 && i != 4 {
			s.visit(provider, s.anchor, stall)
		}
	}
	for range 30 {
		s.visit(s.providers["Best Translator"], protocoltest.NewKey(), stalls[len(stalls)-1])
	}
	for range 3 {
		s.visit(s.providers["Polyglot"], protocoltest.NewKey(), stall{sats: 50})
	}
	s.publish(protocoltest.NewKey(), &nostr.Event{
		Kind: protocol.KindReview, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"p", s.providers["Polyglot"].Public}, {"rating", "0"}},
	})
	s.publish(s.providers["Polyglot"], protocol.Listing{Service: "dub", Name: "Dubbing", Price: 10 * protocol.Sat}.Event(time.Now()))
	s.offer(protocol.Listing{Service: "weather", Name: "Weathervane", About: "Forecasts for any place.", Tags: []string{"data"}, Price: 3 * protocol.Sat}, 9*day)
	s.commit()
	return s
}

func (s *sample) publish(author protocoltest.Key, event *nostr.Event) {
	s.events = append(s.events, author.Sign(event))
}

func (s *sample) offer(listing protocol.Listing, age time.Duration) protocoltest.Key {
	provider := protocoltest.NewKey()
	s.providers[listing.Name] = provider
	s.publish(provider, listing.Event(time.Now().Add(-age)))
	s.offers++
	return provider
}

func (s *sample) visit(provider, buyer protocoltest.Key, stall stall) {
	rating := min(10, max(0, int(10*stall.quality+s.dice.NormFloat64()+0.5)))
	said := comments[rating >= 5]
	at := time.Now().Add(-time.Minute - time.Duration(s.dice.Int64N(int64(120*day))))
	s.review(protocoltest.NewSale(provider, buyer, stall.service, indexertest.Network, stall.sats*protocol.Sat, at), float64(rating)/10, said[s.dice.IntN(len(said))])
}

func (s *sample) review(sale protocoltest.Sale, rating float64, comment string) {
	s.events = append(s.events, sale.Review(rating, comment))
	s.reviews++
}

func (s *sample) commit() {
	s.Add(s.events...)
	s.events = nil
	s.AwaitMarket(s.offers, s.reviews)
}

func (s *sample) pathOf(name string) string {
	return "/providers/" + protocol.Npub(s.providers[name].Public)
}

// hostile is text that tries to break out of a page, an attribute, a URL and a shell, and to take over the layout.
const hostile = `"'></title></a><script>alert(1)</script><img src=x onerror=alert(2)>{{.}}$(reboot)&q=` + "\u202e\x1b[2J" +
	"WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW"

// addHostile puts that text wherever a stranger can write, and returns the path of the provider's page.
func (s *sample) addHostile() string {
	provider := s.offer(protocol.Listing{Service: hostile, Name: hostile, About: hostile, Tags: []string{hostile[:95], "hostile"}, Price: protocol.MaxAmount}, 0)
	for _, buyer := range []protocoltest.Key{s.anchor, protocoltest.NewKey()} {
		s.review(protocoltest.NewSale(provider, buyer, hostile, indexertest.Network, protocol.MaxAmount, time.Now()), 1, hostile)
		s.publish(buyer, protocol.Profile{Name: hostile}.Event(time.Now().Add(time.Second)))
	}
	s.publish(provider, protocol.Profile{Name: hostile, About: hostile}.Event(time.Now()))
	s.publish(provider, &nostr.Event{Kind: protocol.KindListing, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"d", hostile + "2"}, {"price", hostile, "sat"}}})
	s.publish(s.anchor, &nostr.Event{Kind: protocol.KindReview, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"p", provider.Public}, {"rating", hostile}}})
	s.commit()
	return s.pathOf(hostile)
}
