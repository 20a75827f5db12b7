package look

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"strings"
)

// Tone names a colour of the stylesheet by its meaning.
type Tone string

// The tones. Each is also a class for badges, notices and text.
const (
	Good  Tone = "good"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
	Quiet Tone = "quiet"
)

// drawings are html/template templates, so every label in them is escaped.
var drawings = template.Must(template.New("").Funcs(template.FuncMap{
	"percent": func(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*clamp(fraction)) },
	"hundred": func(fraction float64) string { return fmt.Sprintf("%.2f", 100*clamp(fraction)) },
}).ParseFS(templates, "templates/drawings.html"))

func draw(name string, data any) (template.HTML, error) {
	var svg strings.Builder
	err := drawings.ExecuteTemplate(&svg, name, data)
	return template.HTML(svg.String()), err
}

func clamp(fraction float64) float64 {
	if fraction > 0 { // Not true of NaN.
		return min(fraction, 1)
	}
	return 0
}

type filled struct {
	Fraction float64
	Tone     Tone
	Text     string
}

// gauge is a ring, filled to a fraction, around a short text.
func gauge(fraction float64, tone Tone, text string) (template.HTML, error) {
	return draw("gauge", filled{fraction, tone, text})
}

// meter is a bar filled to a fraction. The text is for those who cannot see it.
func meter(fraction float64, tone Tone, text string) (template.HTML, error) {
	return draw("meter", filled{fraction, tone, text})
}

// avatar is a tile whose pattern follows from a key. Pictures that users link
// to are never shown, since loading them would tell their hosts who is looking.
func avatar(key string) (template.HTML, error) {
	sum := sha256.Sum256([]byte(key))
	return draw("avatar", struct{ Hue, Outer, Inner, Corner byte }{sum[0] % 8, sum[1] % 4, sum[2] % 4, sum[3] % 3})
}
