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
}

func (d *dashboard) policyPage(v *visit) (policyPage, error) {
	settings, err := d.pod.Gate.Settings(v.Context())
	if err != nil {
		return policyPage{}, err
	}
	budget, err := d.pod.Gate.Budget(v.Context())
	page := policyPage{
		Groups: settingGroups, Values: map[string]string{}, Revision: strconv.Itoa(settings.Revision), Problem: settings.Problem,
		Templates: rules.Templates(), Tiers: rules.Tiers[:], Autonomy: budget.Autonomy,
	}
	for name, value := range settings.Rules.Settings() {
		page.Values[name] = fmt.Sprint(value)
		if list, isList := value.([]any); isList {
			page.Values[name] = strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ", ")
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

// read lays the form over the page, and returns the rules that it then describes.
func (page *policyPage) read(v *visit) (_ rules.Rules, err error) {
	page.Revision, page.Values["cedar"] = v.text("revision"), v.text("cedar")
	for _, group := range settingGroups {
		for _, setting := range group.Settings {
			page.Values[setting.Name] = v.text(setting.Name)
		}
	}
	if name := v.text("template"); name != "" {
		if page.Values["cedar"], err = rules.Template(name); err != nil {
			return rules.Rules{}, err
		}
	}
	var assignments []string
	for name, value := range page.Values {
		assignments = append(assignments, name+"="+value)
	}
	return rules.Default().Assign(assignments)
}

func (d *dashboard) previewPolicy(v *visit) error {
	page, err := d.policyPage(v)
	if err != nil {
		return err
	}
	next, err := page.read(v)
	if err != nil {
		return v.showAgain("policy", page, err)
	}
	preview, err := d.pod.Gate.Preview(v.Context(), next)
	if err != nil {
		return v.showAgain("policy", page, err)
	}
	page.Preview = &preview
	return v.show("policy", page)
}

func (d *dashboard) applyPolicy(v *visit) error {
	page, err := d.policyPage(v)
	if err != nil {
		return err
	}
	next, err := page.read(v)
	if err != nil {
		return v.showAgain("policy", page, err)
	}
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
