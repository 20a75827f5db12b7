package web

import (
	"encoding/json"
	"html/template"
	"path/filepath"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/look"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/schedule"
	"github.com/souk-market/souk/protocol"
)

var funcs = template.FuncMap{
	"npub":     protocol.Npub,
	"sats":     sats,
	"floor":    func(amount protocol.Msat) protocol.Msat { return amount - amount%protocol.Sat },
	"capital":  capital,
	"sentence": sentence,
	"prose":    prose,
	"service":  serviceOf,
	"tone":     toneOf,
	"rankTone": rankTone,
	"share":    share,
	"diff":     diffLines,
	"clock":    clock,
	"steps":    func() []string { return steps },
	"inc":      func(n int) int { return n + 1 },
	"agentOf":  agentOf,
	"bytes":    func(size int) string { return humanize.IBytes(uint64(size)) },
	"jsonPath": func(path string) (string, error) {
		path, _ = filepath.Abs(path)
		quoted, err := json.Marshal(path)
		return string(quoted), err
	},
}

// sats rounds up to whole sats. Routing fees would otherwise put most sums in msat.
func sats(amount protocol.Msat) string { return (protocol.Msat(amount.Sats()) * protocol.Sat).String() }

// capital leaves alone a first word that is a name, such as a URL or a setting.
func capital(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if text == "" || strings.ContainsAny(word, "_./") {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func sentence(text string) string { return capital(strings.TrimSuffix(text, ".")) + "." }

// span is a run of a message that is either words or code.
type span struct {
	Text string
	Code bool
}

// prose splits a message at the backquotes around its commands.
func prose(text string) (spans []span) {
	for i, part := range strings.Split(text, "`") {
		spans = append(spans, span{part, i%2 == 1})
	}
	return spans
}

func serviceOf(target string) string {
	if address, err := protocol.ParseAddress(target); err == nil {
		return address.Service
	}
	return target
}

var tones = map[any]look.Tone{
	job.Earned: look.Good, job.Delivered: look.Good, job.Undelivered: look.Bad, job.Refused: look.Bad, job.Cancelled: look.Quiet, job.Expired: look.Quiet, job.Lost: look.Quiet,
	job.Run: look.Good, job.Deny: look.Bad,
	pod.Fine: look.Good, pod.Broken: look.Bad,
	schedule.Done: look.Good, schedule.Dead: look.Bad, schedule.Dropped: look.Quiet,
}

// toneOf colours a state, a verdict or a health. Whatever is not decided yet is a warning.
func toneOf(state any) look.Tone {
	if tone, decided := tones[state]; decided {
		return tone
	}
	return look.Warn
}

func rankTone(rank int) look.Tone {
	switch {
	case rank == protocol.UnreviewedRank:
		return look.Quiet
	case rank < protocol.UnreviewedRank:
		return look.Bad
	default:
		return look.Good
	}
}

func share(part, whole any) float64 {
	number := func(n any) float64 { return float64(reflect.ValueOf(n).Int()) }
	return number(part) / number(whole) // drawings clamp what a zero whole gives
}

type diffLine struct {
	Tone look.Tone
	Text string
}

// diffLines keeps the changed lines of a unified diff.
func diffLines(diff string) (lines []diffLine) {
	_, hunks, _ := strings.Cut(diff, "\n@@")
	for line := range strings.Lines(hunks) {
		if tone, changed := map[byte]look.Tone{'+': look.Good, '-': look.Bad}[line[0]]; changed {
			lines = append(lines, diffLine{tone, line})
		}
	}
	return lines
}

// clock writes a time in the machine's zone, with its date unless that is today.
func clock(t, now time.Time) string {
	t, now = t.Local(), now.Local()
	switch {
	case t.Year() != now.Year():
		return t.Format("2 Jan 2006, 15:04")
	case t.YearDay() != now.YearDay():
		return t.Format("2 Jan, 15:04")
	default:
		return t.Format("15:04:05")
	}
}

func agentOf(s config.Service) string { return formOf(s).Agent }
