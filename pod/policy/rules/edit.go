package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/souk-market/souk/internal/tomlfile"
)

// TOML writes the rules as a file that the owner can edit.
func (r Rules) TOML() string {
	text, _ := toml.Marshal(r) // every field has a TOML form
	return string(text)
}

// Settings returns what is set, by name, as text and lists of text.
func (r Rules) Settings() (settings map[string]any) {
	text, _ := json.Marshal(r) // every field has a JSON form
	_ = json.Unmarshal(text, &settings)
	return settings
}

// With returns a copy with some settings changed. The empty text removes one.
func (r Rules) With(changes map[string]any) (changed Rules, err error) {
	settings := r.Settings()
	for name, value := range changes {
		if settings[name] = value; value == "" && name != "per_job" && name != "per_day" {
			settings[name] = nil
		}
	}
	for name, value := range settings {
		text, _ := json.Marshal(map[string]any{name: value})
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&changed); err != nil {
			return Rules{}, fmt.Errorf("%s: %s", name, strings.NewReplacer("json: unknown field", "there is no setting", "json: ", "").Replace(err.Error()))
		}
	}
	return changed, nil
}

// Clone returns a copy that shares nothing with r.
func (r Rules) Clone() Rules {
	clone, _ := r.With(nil) // what Settings writes reads back
	return clone
}

// Assign is With for words like "per_job=500" and "deny_hashtags=a,b".
func (r Rules) Assign(assignments []string) (Rules, error) {
	changes := map[string]any{}
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		name, value = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"), strings.TrimSpace(value)
		if _, twice := changes[name]; !found || twice {
			return Rules{}, fmt.Errorf("%q: give each setting once, like per_job=500 or deny_hashtags=a,b", assignment)
		}
		changes[name] = value
		if strings.HasPrefix(name, "allow_") || strings.HasPrefix(name, "deny_") {
			changes[name] = strings.Fields(strings.ReplaceAll(value, ",", " "))
		}
	}
	return r.With(changes)
}

// Load reads a file. One named *.cedar replaces only the policy of r. Any
// other is TOML, in which a missing policy is r's and any other missing setting a new pod's.
func (r Rules) Load(path string) (Rules, error) {
	text, err := tomlfile.ReadText(path)
	switch {
	case err != nil:
		return Rules{}, err
	case strings.TrimSpace(text) == "":
		return Rules{}, fmt.Errorf("%s is empty", path)
	case strings.EqualFold(filepath.Ext(path), ".cedar"):
		r.Cedar = text
		return r, nil
	}
	loaded := Rules{Limits: Default().Limits, Cedar: r.Cedar}
	err = tomlfile.Load(path, &loaded)
	return loaded, err
}
