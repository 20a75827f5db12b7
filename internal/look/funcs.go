package look

import (
	"fmt"
	"html/template"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"
)

// commonFuncs may be called from every page.
var commonFuncs = template.FuncMap{
	"asset":  func(name string) string { return assetURLs[name] },
	"comma":  comma,
	"count":  count,
	"ago":    func(then, now time.Time) string { return humanize.RelTime(then, now, "ago", "from now") },
	"date":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	"moment": func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
	"short":  short,
	"avatar": avatar,
	"gauge":  gauge,
	"meter":  meter,
}

// comma writes a signed integer of any type with thousands separators.
func comma(number any) string { return humanize.Comma(reflect.ValueOf(number).Int()) }

// count writes "1 offer" or "1,200 offers".
func count(number any, noun string) string {
	if reflect.ValueOf(number).Int() != 1 {
		noun += "s"
	}
	return comma(number) + " " + noun
}

// short keeps both ends of a long key or id.
func short(id string) string {
	runes := []rune(id)
	if len(runes) <= 20 {
		return id
	}
	return fmt.Sprintf("%s…%s", string(runes[:10]), string(runes[len(runes)-6:]))
}
