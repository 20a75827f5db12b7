// Package tomlfile reads configuration files strictly, so that a mistyped key is never ignored.
package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file as an editor shows it, whatever its byte order mark and line ends.
func ReadText(path string) (string, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(saved))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// Load reads the file over the defaults already in config. Errors name the file, line and key.
func Load(path string, config any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(config)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s, line %d: there is no setting %q", path, line, strings.Join(first.Key(), "."))
	}
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := invalid.Position()
		return fmt.Errorf("%s, line %d: %s", path, line, explain(invalid, text))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

var wrongType = regexp.MustCompile(`^cannot decode TOML .* of type (\[\]|string|bool|u?int)`)

var wanted = map[string]string{
	"[]": "a list in square brackets", "string": "text in quotes", "bool": "true or false, without quotes",
	"int": "a whole number, without quotes", "uint": "a whole number, without quotes",
}

// explain rewords what the decoder says of Go's types, and of a character whose first byte alone it has read.
func explain(invalid *toml.DecodeError, text string) string {
	message := strings.TrimPrefix(invalid.Error(), "toml: ")
	if kind := wrongType.FindStringSubmatch(message); kind != nil {
		return fmt.Sprintf("%s takes %s", cmp.Or(strings.Join(invalid.Key(), "."), "this setting"), wanted[kind[1]])
	}
	line, column := invalid.Position()
	if lines := strings.Split(text, "\n"); line <= len(lines) && column <= len(lines[line-1]) && strings.Contains(message, "U+00") {
		if found, size := utf8.DecodeRuneInString(lines[line-1][column-1:]); size > 1 {
			return fmt.Sprintf("%#U cannot stand there; type plain spaces and quotes", found)
		}
	}
	return message
}

// Duration is a length of time written like "25s" or "1h30m". A bare number is refused.
type Duration struct{ time.Duration }

// UnmarshalText reads the duration.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(strings.ToLower(strings.TrimSpace(string(text))))
	if err != nil || d.Duration < 0 {
		return fmt.Errorf(`%q is not a length of time, such as "25s", "10m" or "48h"`, text)
	}
	return nil
}

// String writes "1h" and not "1h0m0s".
func (d Duration) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Duration.String())
}

// MarshalText writes the duration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
