package catalog

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/souk-market/souk/internal/words"
)

// term is the hash of something by which offers are looked up. Its low bits pick
// a bucket, and its top byte is a hint. Terms may collide, so they only narrow
// the candidates and never decide a match.
type term uint32

const hintShift = 24

var wordSeed, tagSeed, providerSeed = maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed()

func tagTerm(tag string) term   { return term(maphash.String(tagSeed, tag)) }
func providerTerm(key Key) term { return term(maphash.Bytes(providerSeed, key[:])) }

// wordTerm puts words with one stem in one bucket. The hint has four bits for
// each of the next two letters, which are zero if the word ends before it.
func wordTerm(word string) term {
	stem, _ := words.Stem(word)
	t, shift := term(maphash.String(wordSeed, stem))%(1<<hintShift), hintShift
	for _, letter := range word[len(stem):] {
		if t, shift = t|term(1+letter%15)<<shift, shift+4; shift == 32 {
			break
		}
	}
	return t
}

func (t term) hint() byte { return byte(t >> hintShift) }

// hintMask selects the bits in which a searched term's hint must equal an offer's.
func (t term) hintMask() (mask byte) {
	for _, half := range [...]byte{0x0f, 0xf0} {
		if t.hint()&half != 0 {
			mask |= half
		}
	}
	return mask
}

// termsIn returns the terms by which an offer is found, given its folded text.
func termsIn(offer Offer, folded string) []term {
	terms := append(make([]term, 0, 64), providerTerm(offer.Provider))
	for _, tag := range offer.Tags {
		terms = append(terms, tagTerm(tag))
	}
	for word := range strings.FieldsSeq(folded) {
		terms = append(terms, wordTerm(word))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}
