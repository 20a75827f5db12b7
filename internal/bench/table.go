package bench

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/cli"
)

// Missing stands in a table for a figure that was not measured.
const Missing = "-"

// Table is a titled table of results. Its first row is the heading.
type Table struct {
	Title string
	Rows  [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Write prints the table and a blank line.
func (t *Table) Write(out io.Writer) {
	fmt.Fprintf(out, "%s\n\n", t.Title)
	cli.Table(out, t.Rows)
	fmt.Fprintln(out)
}

// Number writes three significant digits, which is more than a rerun repeats.
func Number(value float64) string {
	if value <= 0 {
		return Missing
	}
	decimals := 2 - int(math.Floor(math.Log10(value)))
	if decimals > 0 {
		return fmt.Sprintf("%.*f", decimals, value)
	}
	unit := math.Pow10(-decimals)
	return humanize.Comma(int64(math.Round(value/unit) * unit))
}

// Duration writes a time in the unit that suits it.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return Number(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return Number(d.Seconds()*1e3) + " ms"
	default:
		return withUnit(d.Seconds()*1e6, " µs")
	}
}

// MiB writes a number of bytes.
func MiB(bytes uint64) string { return withUnit(float64(bytes)/(1<<20), " MiB") }

// Ratio writes how many times b goes into a.
func Ratio(a, b float64) string {
	if b == 0 {
		return Missing
	}
	return withUnit(a/b, "×")
}

func withUnit(value float64, unit string) string {
	if value <= 0 {
		return Missing
	}
	return Number(value) + unit
}
