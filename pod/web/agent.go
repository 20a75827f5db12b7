package web

import "github.com/souk-market/souk/pod/config"

type agentPage struct{ Instructions, URL, Token, Dir string }

func (d *dashboard) agentPage() agentPage {
	settings := d.pod.Config()
	return agentPage{settings.Instructions, "http://" + settings.APIListen, d.pod.Vault.AgentToken(), d.pod.Dir}
}

func (d *dashboard) showAgent(v *visit) error { return v.show("agent", d.agentPage()) }

func (d *dashboard) instruct(v *visit) error {
	page := d.agentPage()
	page.Instructions = v.text("instructions")
	if err := d.pod.Edit(func(c *config.Config) error { c.Instructions = page.Instructions; return nil }); err != nil {
		return v.showAgain("agent", page, err)
	}
	return v.report("agent", "The instructions are saved.", nil)
}

func (d *dashboard) revoke(v *visit) error {
	return v.report("agent", "The old token is worthless, and the one below is new.", d.pod.Gate.Revoke(v.Context(), d.pod.Vault))
}
