package catalog

import (
	"hash/maphash"

	"github.com/souk-market/souk/internal/words"
)

// term is the hash of something by which offers are looked up. Terms may
// collide, so they only narrow the candidates and never decide a match.
type term uint32

var wordSeed, tagSeed, providerSeed = maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed()

func tagTerm(tag string) term   { return term(maphash.String(tagSeed, tag)) }
func providerTerm(key Key) term { return term(maphash.Bytes(providerSeed, key[:])) }

func wordTerm(word string) term {
	stem, _ := words.Stem(word)
	return term(maphash.String(wordSeed, stem))
}
