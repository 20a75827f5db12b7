package protocol

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Msat is an amount of bitcoin in millisatoshis.
type Msat int64

// Units of bitcoin.
const (
	Sat     Msat = 1000
	Bitcoin Msat = 100_000_000 * Sat
	// MaxAmount is all the bitcoin there will be. Four such amounts still fit an int64.
	MaxAmount Msat = 21_000_000 * Bitcoin
)

// decimalPlaces says how many digits lie between each unit and a millisatoshi.
var decimalPlaces = map[string]int{"msat": 0, "msats": 0, "sat": 3, "sats": 3, "btc": 11}

var (
	plainNumber = regexp.MustCompile(`^(\d+)(?:\.(\d+))?$`)
	typedAmount = regexp.MustCompile(`^((?:\d+|[1-9]\d{0,2}(?:[,_ ]\d{3})+)(?:\.\d+)?) ?(k?) ?([a-z]*)$`)
	// In much of the world "1.000" is a thousand.
	dottedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
)

// Sats rounds up, so that a price is never shown lower than it is.
func (m Msat) Sats() int64 { return int64((m + Sat - 1) / Sat) }

// String writes the amount for people, in a form that ParseAmount reads back exactly.
func (m Msat) String() string {
	switch {
	case m == Sat:
		return "1 sat"
	case m%Sat == 0:
		return humanize.Comma(int64(m/Sat)) + " sats"
	default:
		return humanize.Comma(int64(m)) + " msat"
	}
}

// ParseAmount reads an amount as people type it: "50", "1,000 sats", "10k",
// "1500 msat" or "0.001 BTC". A bare number is in sats.
func ParseAmount(text string) (Msat, error) {
	parts := typedAmount.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf(`%q is not an amount; write it like "50", "1,000 sats", "10k" or "0.001 BTC"`, text)
	}
	number, thousands, unit := parts[1], parts[2] != "", parts[3]
	if unit == "" {
		unit = "sat"
	}
	if unit != "btc" && dottedThousands.MatchString(number) {
		return 0, fmt.Errorf("%q could be read in two ways; write it without the point, in sats or msat", text)
	}
	shift := 0
	if thousands {
		shift = 3
	}
	return convertAmount(strings.NewReplacer(",", "", "_", "", " ", "").Replace(number), unit, shift)
}

// convertAmount turns number×10^shift of a unit into millisatoshis, exactly or not at all.
func convertAmount(number, unit string, shift int) (Msat, error) {
	places, known := decimalPlaces[strings.ToLower(unit)]
	if !known {
		return 0, fmt.Errorf("%.20q is not a bitcoin unit (sat, msat or BTC)", unit)
	}
	parts := plainNumber.FindStringSubmatch(number)
	if parts == nil {
		return 0, fmt.Errorf("%.40q is not a number", number)
	}
	places += shift
	whole, fraction := parts[1], strings.TrimRight(parts[2], "0")
	if len(fraction) > places {
		return 0, fmt.Errorf("%.40s %s is not a whole number of millisatoshis", number, unit)
	}
	amount, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", places-len(fraction)), 10, 64)
	if err != nil || Msat(amount) > MaxAmount {
		return 0, fmt.Errorf("%.40s %s is more bitcoin than exists", number, unit)
	}
	return Msat(amount), nil
}

// Amount is a Msat that people write: in a flag, a file or a form.
// It is a struct so that decoders pass a bare number to UnmarshalText too.
type Amount struct{ Msat }

// UnmarshalText reads the amount with ParseAmount.
func (a *Amount) UnmarshalText(text []byte) error { return a.Set(string(text)) }

// MarshalText writes the amount with its unit.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Set makes an Amount a command-line flag.
func (a *Amount) Set(text string) (err error) {
	a.Msat, err = ParseAmount(text)
	return err
}

// Type names the flag's value in help.
func (Amount) Type() string { return "amount" }
