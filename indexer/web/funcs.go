package web

import (
	"fmt"
	"html/template"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/souk-market/souk/internal/look"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

var funcs = template.FuncMap{
	"npub":        protocol.Npub,
	"providerURL": providerURL,
	"buyCommand":  buyCommand,
	"grade":       grade,
	"ratingTone":  ratingTone,
	"rating":      rating,
	"percent":     percent,
	"sentence":    sentence,
	"unix":        func(seconds int64) time.Time { return time.Unix(seconds, 0) },
	"firstTags":   func(tags []string) []string { return tags[:min(len(tags), 5)] },
	"minus":       func(a, b int) int { return a - b },
	"unreviewed":  reputation.Unreviewed,
}

func providerURL(pubKey string) string { return "/providers/" + protocol.Npub(pubKey) }

var safeInShell = regexp.MustCompile(`^[\w.:-]+$`)

// buyCommand is safe to paste whatever the provider called its service. It is
// empty if the name is too long for an naddr.
func buyCommand(address string) string {
	if !safeInShell.MatchString(address) {
		parts, err := protocol.ParseAddress(address)
		if err != nil || parts.String() != address || len(parts.Service) > math.MaxUint8 {
			return ""
		}
		address, _ = nip19.EncodeEntity(parts.Provider, protocol.KindListing, parts.Service, nil) // The key has been checked.
	}
	return `souk-pod buy ` + address + ` "input"`
}

// mark is a score as its gauge shows it.
type mark struct {
	Fraction float64
	Tone     look.Tone
	Text     string
	Proven   bool // some review carried weight
}

func grade(score float64) mark {
	m := mark{score, look.Good, strconv.Itoa(reputation.Score{Value: score}.Rank()), true}
	switch unreviewed := reputation.Unreviewed().Value; {
	case score == unreviewed:
		m.Tone, m.Proven = look.Quiet, false
	case score < unreviewed:
		m.Tone = look.Bad
	case score < 0.6:
		m.Tone = look.Warn
	}
	return m
}

func ratingTone(rating float64) look.Tone {
	switch {
	case rating >= 0.7:
		return look.Good
	case rating >= 0.5:
		return look.Warn
	default:
		return look.Bad
	}
}

// rating writes 1.0, 0.9 or 0.95.
func rating(value float64) string { return strings.TrimSuffix(fmt.Sprintf("%.2f", value), "0") }

func percent(fraction float64) string {
	if fraction > 0 && fraction < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}

// sentence starts an error's text with a capital.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
