package catalog

import (
	"hash/maphash"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// stemLength is how many letters a searched word needs to match the start of a longer one.
const stemLength = 4

// term is the hash of something by which offers are looked up. Terms may
// collide, so they only narrow the candidates and never decide a match.
type term uint32

var wordSeed, tagSeed, providerSeed = maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed()

func tagTerm(tag string) term   { return term(maphash.String(tagSeed, tag)) }
func providerTerm(key Key) term { return term(maphash.Bytes(providerSeed, key[:])) }

func wordTerm(word string) term {
	stem, _ := stemOf(word)
	return term(maphash.String(wordSeed, stem))
}

// stemOf returns the part of a word that is indexed, and whether longer words share it.
func stemOf(word string) (stem string, open bool) {
	letters := 0
	for i, r := range word {
		switch {
		case unicode.IsNumber(r):
			return word, false
		case letters == stemLength:
			return word[:i], true
		}
		letters++
	}
	return word, letters == stemLength
}

// needle is what a search text contains if it has the word.
func needle(word string) string {
	if _, open := stemOf(word); open {
		return " " + word
	}
	return " " + word + " "
}

type runeClass int

const (
	gap runeClass = iota
	letter
	digit
	sign // a word by itself
)

func classOf(r rune) runeClass {
	switch {
	case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.So):
		return sign // These scripts put no spaces between words.
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return letter
	case unicode.IsNumber(r):
		return digit
	default:
		return gap
	}
}

// searchText returns the words of a text without case or accents, with a space
// before and after each. Letters and digits part, so "GPT-4" and "gpt4" are equal.
func searchText(text string) string {
	words := make([]byte, 0, 512)
	previous := gap
	for _, r := range cases.Fold().String(norm.NFKD.String(text)) {
		if r > unicode.MaxLatin1 && unicode.Is(unicode.Inherited, r) { // accents
			continue
		}
		class := classOf(r)
		if class != gap {
			if class != previous || class == sign {
				words = append(words, ' ')
			}
			words = append(words, string(r)...)
		}
		previous = class
	}
	return string(append(words, ' '))
}

// wordsOf returns the words of a search.
func wordsOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Fields(searchText(text))
}
