package catalog

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

var now = time.Unix(1_800_000_000, 0)

func scoresOf(roster *Roster, ratings map[Key]float64) *Scores {
	var market reputation.Market
	anchor := Key{255}
	for provider, rating := range ratings {
		market.Add(reputation.Review{Buyer: anchor, Provider: provider, Rating: rating, Amount: 1000, Time: now.Unix()})
	}
	return roster.Tabulate(market.Rank([]Key{anchor}, now))
}

func TestWhatASearchMatches(t *testing.T) {
	for _, c := range []struct {
		text, search string
		found        bool
	}{
		{"Translation", "TRANSLAT", true},
		{"Translation", "tran", true},
		{"Translation", "trans", true},
		{"Translation", "tra", false},
		{"Translation", "transfer", false},
		{"mistranslation", "translation", false},
		{"OCR, fast", "fast ocr", true},
		{"OCR, fast", "slow ocr", false},
		{"Résumé", "resume", true},
		{"resume", "Re\u0301sume\u0301", true},
		{"Straße", "STRASSE", true},
		{"ＧＰＴ-4o", "gpt4", true},
		{"model 12345", "1234", false},
		{"Перевод текста", "перевод", true},
		{"文章を翻訳します", "翻訳", true},
		{"हिन्दी अनुवाद", "अनुवाद", true},
		{"fast ⚡ jobs", "⚡", true},
		{"anything", "?!", false},
		{"anything", " ", true},
	} {
		var roster Roster
		stock, scores := NewStock(&roster, nil), scoresOf(&roster, nil)
		stock.Put(Offer{Name: "-", About: c.text})
		for n := range 50 { // so that the index is used
			stock.Put(Offer{Provider: Key{1, byte(n)}, Name: "-", Price: 1})
		}
		require.Equal(t, c.found, len(stock.Catalog(scores).Find(Query{Text: c.search, Limit: 1}, scores)) == 1, "%q in %q", c.search, c.text)
	}
}

func TestFindAgreesWithLookingAtEveryOffer(t *testing.T) {
	provider := rapid.Map(rapid.ByteMax(7), func(b byte) Key { return Key{b} })
	tags := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"1", "2", "3", "4"}), 0, 2, rapid.ID)
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"alpha", "alphorn", "beta", "be"}), 0, 2)
	ratings := rapid.MapOf(provider, rapid.SampledFrom([]float64{0, 0.5, 1}))

	rapid.Check(t, func(t *rapid.T) {
		var roster Roster
		stock, own, other := NewStock(&roster, nil), scoresOf(&roster, ratings.Draw(t, "own")), scoresOf(&roster, ratings.Draw(t, "other"))
		held := map[uint64]Offer{}
		for n := range rapid.IntRange(0, 40).Draw(t, "edits") {
			offer := Offer{
				ID: [32]byte{byte(n)}, Provider: provider.Draw(t, "provider"), Service: fmt.Sprint("s", n%3), Name: "-",
				About: strings.Join(words.Draw(t, "about"), " "), Tags: tags.Draw(t, "tags"),
				Price: protocol.Msat(rapid.IntRange(1, 4).Draw(t, "price")), Published: now.Unix() - rapid.Int64Range(0, 2).Draw(t, "age")*60_000,
			}
			offer.Tags = append([]string{}, offer.Tags...)
			held[offer.lot()] = offer
			if stock.Put(offer); n%7 == 0 {
				stock.Drop(offer)
				delete(held, offer.lot())
			}
			if indexUnder := rapid.SampledFrom([]*Scores{own, own, own, own, own, nil, nil, other}).Draw(t, "index"); indexUnder != nil {
				stock.Catalog(indexUnder)
			}
		}
		wanted := words.Draw(t, "words")
		query := Query{
			AllTags: tags.Draw(t, "all"), AnyTag: SetOf(tags.Draw(t, "any")...), Providers: SetOf(rapid.SliceOfN(provider, 0, 3).Draw(t, "providers")...),
			Text: strings.Join(wanted, " "), MaxPrice: new(protocol.Msat(rapid.IntRange(1, 5).Draw(t, "ceiling"))), Limit: rapid.IntRange(1, 5).Draw(t, "limit"),
		}
		// A query with every condition seldom matches anything.
		for _, relax := range []func(){func() {}, func() { query.AllTags = nil }, func() { query.Providers = nil }, func() { query.Text, wanted = "", nil }} {
			relax()
			for _, scores := range []*Scores{own, other} {
				require.Equal(t, plainly(&roster, held, query, wanted, scores), pageThrough(stock.Catalog(own), query, scores))
			}
		}
	})
}

func pageThrough(c *Catalog, query Query, scores *Scores) (all []Match) {
	for {
		page := c.Find(query, scores)
		if all = append(all, page...); len(page) < query.Limit {
			return all
		}
		query.After = &page[len(page)-1].Place
	}
}

func plainly(roster *Roster, held map[uint64]Offer, q Query, words []string, scores *Scores) (all []Match) {
	lacksOne := func(has, wanted []string) bool {
		return slices.ContainsFunc(wanted, func(w string) bool { return !slices.Contains(has, w) })
	}
	for lot, e := range held {
		if lacksOne(e.Tags, q.AllTags) || lacksOne(strings.Fields(e.About), words) || e.Price > *q.MaxPrice ||
			(len(q.AnyTag) > 0 && !slices.ContainsFunc(e.Tags, func(tag string) bool { return q.AnyTag[tag] })) ||
			(len(q.Providers) > 0 && !q.Providers[e.Provider]) {
			continue
		}
		score, reviews := scores.of(roster.number(e.Provider))
		stale := protocol.Offer{PublishedAt: time.Unix(e.Published, 0)}.IsStale(now)
		all = append(all, Match{e, Place{stale, score, e.Price, lot}, reviews})
	}
	slices.SortFunc(all, func(a, b Match) int { return a.Place.Compare(b.Place) })
	return all
}

func TestDroppingAReplacedOfferLeavesItsSuccessor(t *testing.T) {
	var roster Roster
	stock, scores := NewStock(&roster, nil), scoresOf(&roster, nil)
	old := Offer{ID: [32]byte{1}, Service: "job", Tags: []string{"old"}, Price: 1}
	stock.Put(old)
	before := stock.Catalog(scores)
	stock.Put(Offer{ID: [32]byte{2}, Service: "job", Tags: []string{"new"}, Price: 2})
	stock.Drop(old)

	require.Equal(t, Totals{Providers: 1, MedianPrice: 2, Hashtags: []Hashtag{{"new", 1}}}, stock.Catalog(scores).Totals())
	require.Equal(t, []Hashtag{{"old", 1}}, before.Totals().Hashtags, "a catalogue never changes")
}

func TestOffersThatComeOneByOneStayInFewSegments(t *testing.T) {
	var roster Roster
	stock, scores := NewStock(&roster, nil), scoresOf(&roster, nil)
	const offers = 2 * exactTotals
	for n := range offers {
		stock.Put(Offer{Provider: Key{byte(n), byte(n >> 8)}, Name: "-"})
		require.LessOrEqual(t, len(stock.Catalog(scores).segments), 12)
	}
	c := stock.Catalog(scores)
	require.Len(t, c.Find(Query{Limit: 2 * offers}, scores), offers)
	require.InEpsilon(t, offers, c.Totals().Providers, 0.01)
}

func TestWhatIsSpilledAnswersAlikeAndIsFreedOnceReplaced(t *testing.T) {
	var roster Roster
	var spilled atomic.Int64
	stock := NewStock(&roster, func(parts ...[]byte) ([]byte, func()) {
		joined := slices.Concat(parts...)
		spilled.Add(int64(len(joined)))
		return joined, func() { clear(joined); spilled.Add(-int64(len(joined))) }
	})
	const offers = 4000
	offer := func(n int) Offer {
		about := fmt.Sprint("number ", n, " a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee ff", strings.Repeat(".", 2000))
		return Offer{Provider: Key{byte(n), byte(n >> 8)}, Name: "-", About: about, Tags: []string{"a"}, Price: protocol.Msat(n)}
	}
	find := func(q Query) []Match {
		scores := scoresOf(&roster, nil)
		return stock.Catalog(scores).Find(q, scores)
	}
	shrinksTo := func(bytes int64) {
		require.Eventually(t, func() bool { runtime.GC(); return spilled.Load() <= bytes }, time.Minute, time.Millisecond)
	}
	for n := range offers {
		stock.Put(offer(n))
	}
	found := find(Query{Text: "number 77", Limit: 2})
	whole := spilled.Load()
	require.Greater(t, whole, int64(4*crateBytes))

	// Each round leaves a few offers behind in every crate.
	for round := range 5 {
		for n := range offers {
			if n%100 > round {
				stock.Put(offer(n))
			}
		}
		require.Len(t, find(Query{AllTags: []string{"a"}, Limit: 2 * offers}), offers)
	}
	shrinksTo(2 * whole)
	require.Equal(t, offer(100), find(Query{Text: "number 100", Limit: 1})[0].Offer)

	for n := range offers {
		stock.Drop(offer(n))
	}
	require.Empty(t, find(Query{Limit: 1}))
	shrinksTo(0)
	require.Equal(t, []Match{{offer(77), found[0].Place, 0}}, found, "a match outlives its crate")
	runtime.KeepAlive(stock)
}

func TestOnlyANamelessOfferCostsALookAtItsProvidersProfile(t *testing.T) {
	var roster Roster
	stock, scores := NewStock(&roster, nil), scoresOf(&roster, nil)
	var asked []Key
	namesAfter := func(name string, err error) (names []string) {
		require.Equal(t, err, stock.Rename(func(provider Key) (string, error) { asked = append(asked, provider); return name, err }))
		for _, match := range stock.Catalog(scores).Find(Query{Limit: 9}, scores) {
			names = append(names, match.Name)
		}
		return names
	}
	stock.Put(Offer{Provider: Key{1}, Service: "job", Price: 1})
	stock.Put(Offer{Provider: Key{2}, Service: "job", Name: "Own", Price: 2})
	stock.ProfileChanged(Key{2})
	require.Equal(t, []string{"job", "Own"}, namesAfter("", io.EOF))
	require.Equal(t, []string{"Ada", "Own"}, namesAfter("Ada", nil))
	require.Equal(t, []string{"Ada", "Own"}, namesAfter("unasked", nil))
	stock.ProfileChanged(Key{1})
	require.Equal(t, []string{"job", "Own"}, namesAfter("", nil))
	stock.Put(Offer{Provider: Key{1}, Service: "job", Name: "Named", Price: 1})
	stock.ProfileChanged(Key{1})
	require.Equal(t, []string{"Named", "Own"}, namesAfter("unasked", nil))
	require.Equal(t, []Key{{1}, {1}, {1}}, asked)
}
