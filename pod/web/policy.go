package web

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
)

// setting is one field of the policy form, named as in rules.Rules.
type setting struct{ Name, Label, Hint string }

var settingGroups = []struct {
	Title    string
	Settings []setting
}{
	{"Amounts", []setting{
		{"per_job", "Most for one job", "Routing fees included."},
		{"per_day", "Most in any 24 hours", ""},
		{"ask_above", "Always ask me above", ""},
		{"lifetime", "Most ever", "Counts what is already spent."},
		{"per_window", "Most in a window", ""},
		{"window", "Length of that window", "Such as 10m or 168h."},
	}},
	{"From whom, and what", []setting{
		{"allow_providers", "Only these providers", "Keys as npub or hex, with commas between."},
		{"deny_providers", "Never these providers", ""},
		{"allow_hashtags", "Only these hashtags", ""},
		{"deny_hashtags", "Never these hashtags", ""},
	}},
	{"When", []setting{
		{"hours", "Working hours", "Such as mon-fri 09:00-18:00."},
		{"time_zone", "Time zone", "Such as Europe/Paris."},
		{"expires", "Stop buying on", "Such as 2030-01-31."},
		{"webhook", "Tell this URL when I am needed", ""},
		{"heartbeat", "Freeze without a heartbeat for", "Such as 24h."},
		{"heartbeat_from", "Whose heartbeat counts", "The word agent, or owner."},
	}},
}

type policyPage struct {
	Groups    any
	Values    map[string]string
	Revision  string
	Problem   string
	Preview   *rules.Preview
	Templates []rules.TemplateInfo
	Tiers     []rules.Tier
	policy.Autonomy
	present rules.Rules
}

func (d *dashboard) policyPage(v *visit) (policyPage, error) {
	settings, err := d.pod.Gate.Settings(v.Context())
	if err != nil {
		return policyPage{}, err
	}
	budget, err := d.pod.Gate.Budget(v.Context())
	page := policyPage{
		Groups: settingGroups, Values: map[string]string{}, Revision: strconv.Itoa(settings.Revision), Problem: settings.Problem,
		Templates: rules.Templates(), Tiers: rules.Tiers[:], Autonomy: budget.Autonomy, present: settings.Rules,
	}
	for name, value := range settings.Rules.Settings() {
		page.Values[name] = fmt.Sprint(value)
		if list, isList := value.([]any); isList {
			entries := make([]string, len(list))
			for i, entry := range list {
				entries[i] = fmt.Sprint(entry)
			}
			page.Values[name] = strings.Join(entries, ", ")
		}
	}
	return page, err
}

func (d *dashboard) showPolicy(v *visit) error {
	page, err := d.policyPage(v)
	if err != nil {
		return err
	}
	return v.show("policy", page)
}

// read lays the form over the page, and returns the rules that it then describes. A field
// that was left alone is not read again, which would split a hashtag with a space in it.
func (page *policyPage) read(v *visit) (_ rules.Rules, err error) {
	var assignments []string
	set := func(name, value string) {
		if value != page.Values[name] {
			page.Values[name], assignments = value, append(assignments, name+"="+value)
		}
	}
	page.Revision = v.text("revision")
	for _, group := range settingGroups {
		for _, setting := range group.Settings {
			set(setting.Name, v.text(setting.Name))
		}
	}
	cedar := v.text("cedar")
	if name := v.text("template"); name != "" {
		if cedar, err = rules.Template(name); err != nil {
			return rules.Rules{}, err
		}
	}
	set("cedar", cedar)
	return page.present.Assign(assignments)
}

// withRules hands the rules of a form to act, or shows the form again with its mistake.
func (d *dashboard) withRules(act func(*visit, policyPage, rules.Rules) error) func(*visit) error {
	return func(v *visit) error {
		page, err := d.policyPage(v)
		if err != nil {
			return err
		}
		next, err := page.read(v)
		if err != nil {
			return v.showAgain("policy", page, err)
		}
		return act(v, page, next)
	}
}

func (d *dashboard) previewPolicy(v *visit, page policyPage, next rules.Rules) error {
	preview, err := d.pod.Gate.Preview(v.Context(), next)
	if err != nil {
		return v.showAgain("policy", page, err)
	}
	page.Preview = &preview
	return v.show("policy", page)
}

func (d *dashboard) applyPolicy(v *visit, page policyPage, next rules.Rules) error {
	seen, err := strconv.Atoi(page.Revision)
	if err == nil {
		err = d.pod.Gate.SetRules(v.Context(), next, seen)
	}
	return v.report("policy", "The new rules are in force.", err)
}

func (d *dashboard) setTier(v *visit) error {
	level, err := strconv.Atoi(v.text("level"))
	if err == nil {
		err = d.pod.Gate.SetTier(v.Context(), level)
	}
	return v.report("policy", fmt.Sprintf("The agent is on tier %d.", level), err)
}
