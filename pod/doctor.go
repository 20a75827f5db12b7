package pod

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/l402"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/protocol"
)

// Health grades a Finding.
type Health string

// A pod with only warnings can do its work.
const (
	Fine    Health = "ok"
	Warning Health = "warning"
	Broken  Health = "broken"
)

// Finding is the state of one part of a pod. It may name addresses, so it is for the owner alone.
type Finding struct {
	Part   string `json:"part"`
	Health Health `json:"health" enum:"ok,warning,broken"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Doctor examines every part that the pod depends on.
func (p *Pod) Doctor(ctx context.Context) []Finding {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	checks := []func(context.Context) []Finding{p.examineLedger, p.examineNode, p.examineRelays, p.examineAgents, p.examineReachability}
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = check(ctx) })
	}
	running.Wait()
	return slices.Concat(slices.Insert(findings, 2, p.findings)...)
}

func (p *Pod) examineLedger(ctx context.Context) []Finding {
	open, err := ledger.Read(ctx, p.Ledger, func(tx *ledger.Tx) ([]job.Job, error) { return tx.OpenJobs(job.Outgoing) })
	if err != nil {
		return []Finding{{"ledger", Broken, err.Error(), "check the disk, or restore a backup"}}
	}
	findings := []Finding{{Part: "ledger", Health: Fine, Detail: "it is in use, with " + english.Plural(len(open), "open purchase", "")}}
	for _, j := range open {
		switch {
		case !j.IsOverdue(p.Ledger.Now()):
		case j.State == job.Paying:
			findings = append(findings, Finding{"payment", Warning, fmt.Sprintf("job %s: %v is held past the provider's deadline", j.ID, j.Amount),
				"it stays reserved until the provider gives it back or its time lock ends; keep the node running, and restart lnd if the channel is closed"})
		default:
			findings = append(findings, Finding{"payment", Warning, fmt.Sprintf("job %s: %v was paid, and no result has come", j.ID, j.Amount),
				"the pod keeps asking for a week; the job can be reviewed meanwhile"})
		}
	}
	return findings
}

func (p *Pod) examineNode(ctx context.Context) []Finding {
	info, err := p.Node.Info(ctx)
	if err != nil {
		return []Finding{{"lightning", Broken, err.Error(), "start and unlock lnd, or give new credentials to `souk-pod deploy`"}}
	}
	node := Finding{Part: "lightning", Health: Fine, Detail: fmt.Sprintf("synced with %s at block %d", info.Network, info.Height)}
	if !info.Synced {
		node = Finding{"lightning", Broken, fmt.Sprintf("the node is at block %d and not synced with the chain", info.Height),
			"wait for it; if the height does not rise, check lnd's connection to its Bitcoin backend"}
	}
	liquidity, err := p.Node.Liquidity(ctx)
	if err != nil {
		return []Finding{node, {"liquidity", Broken, err.Error(), "give new credentials to `souk-pod deploy`"}}
	}
	outbound := Finding{Part: "outbound", Health: Fine, Detail: fmt.Sprintf("the node can send %v", liquidity.Outbound/protocol.Sat*protocol.Sat)}
	if liquidity.Outbound <= p.Config().Buying.BaseFee.Msat {
		outbound.Health, outbound.Remedy = Warning, "to buy, fund the node and open a channel: `lncli newaddress p2tr`, then `lncli openchannel`"
	}
	inbound := Finding{Part: "inbound", Health: Fine, Detail: fmt.Sprintf("the node can receive %v", liquidity.Inbound/protocol.Sat*protocol.Sat)}
	for _, service := range p.Config().Services {
		if service.Price.Msat > liquidity.Inbound {
			inbound.Health = Broken
			inbound.Remedy = fmt.Sprintf("%s costs more than that: get a channel opened to this node, or spend from one of its channels", service.ID)
		}
	}
	findings := []Finding{node, outbound, inbound}
	if liquidity.Down > 0 {
		findings = append(findings, Finding{"liquidity", Warning, english.Plural(liquidity.Down, "channel is", "channels are") + " not active",
			"wait for the peer; if lnd's log repeats `unable to settle htlc`, force-close that channel"})
	}
	return findings
}

func (p *Pod) examineRelays(ctx context.Context) (findings []Finding) {
	statuses := p.Nostr.Check(ctx)
	answering := 0
	for _, status := range statuses {
		finding := Finding{Part: "relay", Health: Fine, Detail: status.URL + " answers, and has no vote on ranks"}
		switch {
		case status.Err != nil:
			finding = Finding{"relay", Warning, fmt.Sprintf("%s: %v", status.URL, status.Err), "start it, or correct relays in " + config.FileName}
		case status.KeyChanged:
			finding = Finding{"relay", Warning, status.URL + " signs ranks with a new key, so they are ignored",
				"if its operator confirms the change, run `souk-pod doctor --trust-new-key " + status.URL + "` and restart the pod"}
		case status.Votes:
			finding.Detail = status.URL + " answers, and votes on ranks"
		}
		if status.Err == nil {
			answering++
		}
		findings = append(findings, finding)
	}
	if answering == 0 {
		findings = append(findings, Finding{"relays", Broken, "no relay answers, so the pod can neither find nor be found", "see each relay above"})
	}
	return findings
}

func (p *Pod) examineAgents(ctx context.Context) (findings []Finding) {
	settings := p.Config()
	for _, service := range settings.Services {
		built, err := settings.Build(service, p.Dir)
		if err == nil {
			err = built.CheckAgent(ctx)
		}
		finding := Finding{Part: "agent", Health: Fine, Detail: service.ID + " can take jobs"}
		if err != nil {
			finding = Finding{"agent", Broken, fmt.Sprintf("%s: %v", service.ID, err), "start the agent, or correct the service in " + config.FileName}
		}
		findings = append(findings, finding)
	}
	return findings
}

// examineReachability calls the pod at its public address, as a buyer would.
func (p *Pod) examineReachability(ctx context.Context) []Finding {
	settings := p.Config()
	if len(settings.Services) == 0 {
		return nil
	}
	address := settings.Selling.URL()
	if err := p.callSelf(ctx, settings); err != nil {
		return []Finding{{"address", Broken, fmt.Sprintf("%s: %v", address, err),
			"start the pod with `souk-pod run`, and check selling.public_url, the firewall and any tunnel"}}
	}
	public, _ := url.Parse(address)
	if ip, _ := netip.ParseAddr(public.Hostname()); config.IsLoopbackHost(public.Hostname()) || ip.IsPrivate() {
		return []Finding{{"address", Warning, address + " answers, but only buyers who allow private addresses will use it",
			"to sell to anyone, set selling.listen and selling.public_url in " + config.FileName}}
	}
	return []Finding{{Part: "address", Health: Fine, Detail: address + " answers from this machine"}}
}

func (p *Pod) callSelf(ctx context.Context, settings config.Config) error {
	endpoint, err := p.Endpoint()
	if err != nil {
		return err
	}
	transports := buyer.NewTransports(netguard.Dialer{AllowPrivate: true, SOCKSProxy: settings.Peers.SOCKSProxy}.DialContext)
	defer transports.Close()
	// A GET makes no job, and a pod says which method it wants instead.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l402.JobURL(endpoint.URL, settings.Services[0].ID), nil)
	if err != nil {
		return err
	}
	response, err := transports.For(endpoint).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusMethodNotAllowed {
		return errors.New("something other than a pod answers there, with " + response.Status)
	}
	return nil
}
