package catalog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/souk-market/souk/protocol"
)

// BenchmarkFind asks a catalogue of 100,000 offers whose words and hashtags follow Zipf's law.
func BenchmarkFind(b *testing.B) {
	dice := rand.New(rand.NewPCG(1, 2))
	zipf := func(n float64) int { return int(math.Pow(n, dice.Float64())) }
	phrase := func(words int, vocabulary float64) (text string) {
		for range words {
			n := zipf(vocabulary) * 7919
			text += fmt.Sprintf("%c%c%c%cword ", 'a'+n%26, 'a'+n/26%26, 'a'+n/676%26, 'a'+n/17576%26)
		}
		return text
	}
	var roster Roster
	stock, ratings := NewStock(&roster, nil), map[Key]float64{}
	for n := range 100_000 {
		provider := Key{byte(n), byte(n >> 8), byte(n >> 16)}
		ratings[provider] = dice.Float64()
		stock.Put(Offer{Provider: provider, Name: "-", About: phrase(16, 20_000), Tags: []string{phrase(1, 500), phrase(1, 500), phrase(1, 500)}, Price: protocol.Msat(zipf(2000))})
	}
	own, viewers := scoresOf(&roster, ratings), scoresOf(&roster, ratings)
	c := stock.Catalog(own)
	for name, query := range map[string]func() Query{
		"hashtag": func() Query { return Query{AllTags: []string{phrase(1, 500)}} },
		"price": func() Query {
			return Query{AllTags: []string{phrase(1, 500)}, MaxPrice: new(protocol.Msat(zipf(2000)))}
		},
		"one word":  func() Query { return Query{Text: phrase(1, 20_000)} },
		"two words": func() Query { return Query{Text: phrase(2, 20_000)} },
	} {
		for whose, scores := range map[string]*Scores{"own": own, "viewer": viewers} {
			b.Run(whose+"/"+name, func(b *testing.B) {
				for b.Loop() {
					q := query()
					q.Limit = 21
					c.Find(q, scores)
				}
			})
		}
	}
}
