// Package rules judges a purchase against what the pod's owner allowed: hard
// limits, then a Cedar policy, then a risk score that says whether to run it,
// delay it or ask.
//
// It does no I/O and reads no clock. Whatever cannot be judged is denied.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // time zones work in an empty container too

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/protocol"
)

// Day is the span of the daily limit. It rolls, so midnight opens no second budget.
const Day = 24 * time.Hour

const (
	maxListed    = 10_000
	maxSpan      = 366 * Day
	minHeartbeat = time.Second
)

// Limits hold whatever the Cedar policy says. Amounts include routing fees.
type Limits struct {
	PerJob         protocol.Amount    `toml:"per_job" json:"per_job" doc:"Most for one job"`
	PerDay         protocol.Amount    `toml:"per_day" json:"per_day" doc:"Most in any 24 hours"`
	PerWindow      *protocol.Amount   `toml:"per_window,omitempty" json:"per_window,omitempty" doc:"Most in any span as long as window"`
	Window         *tomlfile.Duration `toml:"window,omitempty" json:"window,omitempty" doc:"Such as 10m or 168h"`
	Lifetime       *protocol.Amount   `toml:"lifetime,omitempty" json:"lifetime,omitempty" doc:"Most ever, counting what is already spent"`
	AskAbove       *protocol.Amount   `toml:"ask_above,omitempty" json:"ask_above,omitempty" doc:"A dearer job always needs approval"`
	AllowProviders []string           `toml:"allow_providers,omitempty,multiline" json:"allow_providers,omitempty" doc:"If any, only these keys"`
	DenyProviders  []string           `toml:"deny_providers,omitempty,multiline" json:"deny_providers,omitempty"`
	AllowHashtags  []string           `toml:"allow_hashtags,omitempty" json:"allow_hashtags,omitempty" doc:"If any, only offers with one of these"`
	DenyHashtags   []string           `toml:"deny_hashtags,omitempty" json:"deny_hashtags,omitempty"`
	Expires        string             `toml:"expires,omitempty" json:"expires,omitempty" doc:"Nothing is bought from this date or time on, such as 2030-01-31"`
}

// Rules are all that an owner sets.
type Rules struct {
	Limits
	TimeZone      string             `toml:"time_zone,omitempty" json:"time_zone,omitempty" doc:"Such as Europe/Paris; the machine's if empty"`
	Hours         string             `toml:"hours,omitempty" json:"hours,omitempty" doc:"Such as mon-fri 09:00-18:00; other times raise the risk"`
	Heartbeat     *tomlfile.Duration `toml:"heartbeat,omitempty" json:"heartbeat,omitempty" doc:"Freeze after this long without a heartbeat"`
	HeartbeatFrom string             `toml:"heartbeat_from,omitempty" json:"heartbeat_from,omitempty" doc:"agent (the default) or owner"`
	Webhook       string             `toml:"webhook,omitempty" json:"webhook,omitempty" doc:"A URL that is told when the owner is needed"`
	Cedar         string             `toml:"cedar,multiline" json:"cedar" doc:"The policy; a purchase needs a permit and no forbid"`
}

// Default returns a new pod's rules.
func Default() Rules {
	open, _ := Template("open")
	return Rules{Limits: Limits{PerJob: amount(Tiers[0].PerJob), PerDay: amount(Tiers[0].PerDay)}, Cedar: open}
}

func amount(msat protocol.Msat) protocol.Amount { return protocol.Amount{Msat: msat} }

// Judge is a set of rules, checked and ready for use. It is immutable.
type Judge struct {
	rules   Rules
	zone    *time.Location
	hours   *hours
	expires time.Time
	policy  *cedarPolicy
}

// Compile checks rules. Its error names the setting that is wrong.
func Compile(rules Rules) (*Judge, error) {
	// Cedar ends a comment only at a line feed, so a lone carriage return could hide a forbid.
	rules.Cedar = strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(rules.Cedar), "\n") + "\n"
	judge := &Judge{rules: rules}
	var err error
	if judge.zone, err = ParseZone(rules.TimeZone); err != nil {
		return nil, fmt.Errorf("time_zone: %w", err)
	}
	if judge.hours, err = parseHours(rules.Hours); err != nil {
		return nil, fmt.Errorf("hours: %w", err)
	}
	if judge.expires, err = ParseMoment(rules.Expires, judge.zone); err != nil {
		return nil, fmt.Errorf("expires: %w", err)
	}
	if judge.policy, err = compileCedar(rules.Cedar); err != nil {
		return nil, fmt.Errorf("cedar: %w", err)
	}
	if err := cmp.Or(judge.rules.normalize(), judge.rules.check()); err != nil {
		return nil, err
	}
	if judge.policy.usesHours && judge.hours == nil {
		return nil, errors.New(`cedar: the policy uses context.in_hours, so set hours too, such as "mon-fri 09:00-18:00"`)
	}
	return judge, nil
}

// Rules returns the rules in their usual spelling: keys in hex, hashtags in lower case, lists sorted.
func (j *Judge) Rules() Rules { return j.rules }

// Expires returns when spending ends, or the zero time.
func (j *Judge) Expires() time.Time { return j.expires }

func (r *Rules) normalize() (err error) {
	hashtag := func(text string) (string, error) {
		if folded := protocol.FoldHashtag(text); folded != "" && !strings.Contains(folded, ",") {
			return folded, nil
		}
		return "", fmt.Errorf("%q is not one hashtag", text)
	}
	for _, list := range []struct {
		name    string
		entries *[]string
		parse   func(string) (string, error)
	}{
		{"allow_providers", &r.AllowProviders, protocol.ParsePubKey}, {"deny_providers", &r.DenyProviders, protocol.ParsePubKey},
		{"allow_hashtags", &r.AllowHashtags, hashtag}, {"deny_hashtags", &r.DenyHashtags, hashtag},
	} {
		if len(*list.entries) > maxListed {
			return fmt.Errorf("%s: a list holds at most %d entries", list.name, maxListed)
		}
		entries := slices.Clone(*list.entries)
		for i, entry := range entries {
			if entries[i], err = list.parse(entry); err != nil {
				return fmt.Errorf("%s, entry %d: %w", list.name, i+1, err)
			}
		}
		slices.Sort(entries)
		*list.entries = slices.Compact(entries)
	}
	r.HeartbeatFrom = strings.ToLower(strings.TrimSpace(r.HeartbeatFrom))
	return nil
}

func (r *Rules) check() error {
	webhook, err := url.Parse(r.Webhook)
	switch {
	case (r.PerWindow == nil) != (r.Window == nil):
		return errors.New(`per_window and window go together, such as "2,000 sats" and "1h"`)
	case r.Window != nil && (r.Window.Duration < time.Second || r.Window.Duration > maxSpan):
		return errors.New("window: it lasts from a second to a year")
	case r.Heartbeat != nil && (r.Heartbeat.Duration < minHeartbeat || r.Heartbeat.Duration > maxSpan):
		return errors.New("heartbeat: it lasts from a second to a year; leave it out to turn the switch off")
	case !slices.Contains([]string{"", ByAgent, ByOwner}, r.HeartbeatFrom):
		return fmt.Errorf("heartbeat_from: %q is neither agent nor owner", r.HeartbeatFrom)
	case r.Webhook != "" && (err != nil || webhook.Host == "" || webhook.Scheme != "http" && webhook.Scheme != "https"):
		return errors.New("webhook: it must be an http or https URL")
	}
	return nil
}
