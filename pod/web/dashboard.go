package web

import (
	"context"
	"net/http"
	"time"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/sdk"
	"github.com/souk-market/souk/protocol"
)

type dashboard struct {
	pod       *pod.Pod
	liquidity recent[lightning.Liquidity]
	standing  recent[sdk.Candidate]
	findings  recent[[]pod.Finding]
}

// Dashboard serves a started pod's pages to its owner.
func Dashboard(p *pod.Pod, door *Door) http.Handler {
	d := &dashboard{pod: p}
	d.liquidity = recent[lightning.Liquidity]{ask: p.Node.Liquidity, maxAge: time.Second}
	d.standing = recent[sdk.Candidate]{ask: d.lookUpSelf, maxAge: 5 * time.Second}
	d.findings = recent[[]pod.Finding]{maxAge: 5 * time.Second, ask: func(ctx context.Context) ([]pod.Finding, error) { return p.Doctor(ctx), nil }}

	all := pages{}
	for section, group := range map[string]pages{
		"overview":  {"GET ": d.showOverview, "POST freeze": d.freeze, "POST unfreeze": d.unfreeze, "POST heartbeat": d.heartbeat},
		"jobs":      {"GET jobs": d.showJobs, "GET job": d.showJob, "POST cancel-sale": d.cancelSale, "POST review": d.review},
		"approvals": {"GET approvals": d.showApprovals, "POST approve": d.approve, "POST reject": d.reject},
		"policy":    {"GET policy": d.showPolicy, "POST policy": d.withRules(d.previewPolicy), "POST apply-policy": d.withRules(d.applyPolicy), "POST tier": d.setTier},
		"schedules": {"GET schedules": d.showSchedules, "POST schedules": d.addSchedule, "POST alter-schedule": d.alterSchedule, "POST retry": d.retryRun},
		"listings":  {"GET listings": d.showListings, "POST listings": d.saveProfile, "GET listing": d.showListing, "POST listing": d.saveListing, "POST withdraw": d.withdraw},
		"agent":     {"GET agent": d.showAgent, "POST agent": d.instruct, "POST revoke": d.revoke},
		"health":    {"GET health": d.showHealth, "GET deployed": d.showDeployed, "GET recipe": showRecipe},
	} {
		for route, page := range group {
			all[route] = func(v *visit) error { v.frame.Section = section; return page(v) }
		}
	}
	routes := door.guard(d, d.prepare, all)
	routes.Handle("GET /claim/", http.RedirectHandler("/", http.StatusSeeOther)) // the first run's link is still in the terminal
	return routes
}

func (d *dashboard) credentialOf(passphrase string) (string, error) {
	if !d.pod.Vault.CheckPassphrase(passphrase) {
		return "", keys.ErrWrongPassphrase
	}
	return keys.OwnerCredential(d.pod.Dir, passphrase)
}

func (d *dashboard) accepts(credential string) bool { return d.pod.Vault.CheckPassphrase(credential) }

func (d *dashboard) entrance() entrance { return entrance{Name: d.pod.Config().Name} }

func (d *dashboard) prepare(v *visit) error {
	v.frame.Section, v.frame.Name, v.frame.PubKey = "none", d.pod.Config().Name, d.pod.Vault.PubKey()
	v.frame.Network, _ = d.pod.Network() // the overview and the health page say what is wrong
	if budget, err := d.pod.Gate.Budget(v.Context()); err == nil {
		v.frame.Frozen = budget.Frozen
	}
	return d.pod.Ledger.View(v.Context(), func(tx *ledger.Tx) error {
		waiting, err := tx.Waiting()
		v.frame.Waiting = len(waiting)
		return err
	})
}

// lookUpSelf sees the pod as a buyer with the same relays would. Any listing will do: the rank is the key's.
func (d *dashboard) lookUpSelf(ctx context.Context) (sdk.Candidate, error) {
	services := d.pod.Config().Services
	if len(services) == 0 {
		return sdk.Candidate{}, sdk.ErrNotFound
	}
	return d.pod.Nostr.Lookup(ctx, protocol.Address{Provider: d.pod.Vault.PubKey(), Service: services[0].ID})
}
