package draft

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/souk-market/souk/pod/policy/rules"
)

// writable are the settings that a model may write, under their names in rules.Rules.
var writable = map[string]struct {
	about  string
	isList bool
}{
	"per_job":         {about: "Most for one job, routing fee included. Always set."},
	"per_day":         {about: "Most in any 24 hours. Always set."},
	"per_window":      {about: "Most in any span as long as window. Set both or neither."},
	"window":          {about: `In hours, minutes or seconds, such as "10m", or "168h" for a week.`},
	"lifetime":        {about: "Most ever, counting what is already spent."},
	"ask_above":       {about: "A dearer job needs the owner's approval."},
	"allow_providers": {"If any, only these public keys (hex or npub).", true},
	"deny_providers":  {"Never these public keys.", true},
	"allow_hashtags":  {"If any, only offers with one of these hashtags.", true},
	"deny_hashtags":   {"Never an offer with one of these hashtags.", true},
	"expires":         {about: `Nothing is bought from then on, such as "2030-01-31" or "2030-01-31 18:00".`},
	"time_zone":       {about: `An IANA name, such as "Europe/Paris".`},
	"hours":           {about: `Such as "mon-fri 09:00-18:00". Other times only raise the risk score, unless the policy tests context.in_hours.`},
	"cedar":           {about: "The whole Cedar policy."},
}

// replySchema makes every field required and none nullable, the form that structured outputs handle best.
func replySchema() map[string]any {
	properties := map[string]any{"explanation": map[string]any{"type": "string"}}
	for name, setting := range writable {
		property := map[string]any{"type": "string", "description": setting.about}
		if setting.isList {
			property["type"], property["items"] = "array", map[string]any{"type": "string"}
		}
		properties[name] = property
	}
	return map[string]any{
		"type": "object", "properties": properties, "required": slices.Sorted(maps.Keys(properties)), "additionalProperties": false,
	}
}

func settingsOf(set rules.Rules) map[string]any {
	settings := set.Settings()
	maps.DeleteFunc(settings, func(name string, _ any) bool { return writable[name].about == "" })
	return settings
}

// parseReply lays the writable settings over the present rules.
func parseReply(text string, present rules.Rules) (Draft, error) {
	var reply map[string]any
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return Draft{}, fmt.Errorf("the answer is not a JSON object: %w", err)
	}
	changes := map[string]any{}
	for name := range writable {
		if changes[name] = reply[name]; reply[name] == nil {
			return Draft{}, fmt.Errorf("%s is missing", name)
		}
	}
	next, err := present.With(changes)
	if err != nil {
		return Draft{}, err
	}
	judge, err := rules.Compile(next)
	if err != nil {
		return Draft{}, err
	}
	explanation, _ := reply["explanation"].(string)
	return Draft{Rules: judge.Rules(), Explanation: explanation}, nil
}
