// Package words decides which offers a text search matches. The indexer and
// the pod, which checks what relays send, must agree on that.
package words

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/souk-market/souk/protocol"
)

// stemLength is how many letters a searched word needs to match the start of a longer one.
const stemLength = 4

// OfferText returns the text in which a listing is searched for each word's Needle.
func OfferText(listing protocol.Listing) string {
	return fold(listing.Name + " " + listing.Service + " " + strings.Join(listing.Tags, " ") + " " + listing.About)
}

// Stem returns the part of a word that is indexed, and whether longer words share it.
func Stem(word string) (stem string, open bool) {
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

// Needle is what an offer's text contains if it has the word.
func Needle(word string) string {
	if _, open := Stem(word); open {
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

// fold returns the words of a text without case or accents, with a space
// before and after each. Letters and digits part, so "GPT-4" and "gpt4" are equal.
func fold(text string) string {
	words := make([]byte, 0, 512)
	previous := gap
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		text = cases.Fold().String(norm.NFKD.String(text))
	} else {
		text = strings.ToLower(text) // the same, and several times quicker
	}
	for _, r := range text {
		if r > unicode.MaxLatin1 && unicode.Is(unicode.Inherited, r) { // accents
			continue
		}
		class := classOf(r)
		if class != gap {
			if class != previous || class == sign {
				words = append(words, ' ')
			}
			words = utf8.AppendRune(words, r)
		}
		previous = class
	}
	return string(append(words, ' '))
}

// Of returns the words of a search.
func Of(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Fields(fold(text))
}
