// Package tomlfile reads configuration files strictly, so that a mistyped key is never ignored.
package tomlfile

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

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
		return fmt.Errorf("%s, line %d: %s", path, line, strings.TrimPrefix(invalid.Error(), "toml: "))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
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
