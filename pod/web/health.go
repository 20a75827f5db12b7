package web

import (
	"slices"

	"github.com/souk-market/souk/pod"
)

// component is one of the four things that a deployment consists of.
type component struct {
	Name, Role string
	Health     pod.Health
	Findings   []pod.Finding
	parts      []string
}

func (d *dashboard) components() []component {
	found := d.findings.get()
	if !found.Known() {
		return nil
	}
	components := []component{
		{Name: "Daemon", Role: "Talks to relays and to other pods, and alone moves money."},
		{Name: "Lightning node", Role: "Holds the funds.", parts: []string{"lightning", "liquidity", "outbound", "inbound", "macaroon"}},
		{Name: "Agent", Role: "Does the work, and never sees a key.", parts: []string{"agent", "token"}},
		{Name: "Ledger", Role: "Records every payment and decision.", parts: []string{"ledger", "payment"}},
	}
	buying := pod.Finding{Part: "token", Health: pod.Fine, Detail: "an agent with the token can buy over MCP or HTTP"}
	grades := []pod.Health{pod.Fine, pod.Warning, pod.Broken}
	for _, finding := range slices.Concat(found.Value, []pod.Finding{buying}) {
		c := &components[max(0, slices.IndexFunc(components, func(c component) bool { return slices.Contains(c.parts, finding.Part) }))]
		c.Findings = append(c.Findings, finding)
		c.Health = grades[max(slices.Index(grades, c.Health), slices.Index(grades, finding.Health))]
	}
	return components
}

func (d *dashboard) showHealth(v *visit) error { return v.show("health", d.components()) }

// showDeployed is the last step of the first run.
func (d *dashboard) showDeployed(v *visit) error {
	v.frame.Step = len(steps)
	return d.showHealth(v)
}

func showRecipe(v *visit) error { return v.show("recipe", nil) }
