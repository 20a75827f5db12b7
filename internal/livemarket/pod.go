package livemarket

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/souk-market/souk/deploy/regtest"
	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
	"github.com/souk-market/souk/pod/policy/rules"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/protocol"
)

// Passphrase is every pod's. It guards play money only.
const Passphrase = "play money only"

// Pod is one pod's folder and, once started, its `souk-pod run`.
type Pod struct {
	process
	// These may be changed before Register.
	Config config.Config
	Node   *regtest.Node
	// NodeAddress, if set, is a proxy through which the pod calls its node.
	NodeAddress string
	// Run is the command line of the next start.
	Run []string

	// These are set by Register or Open.
	Vault        *keys.Vault
	URL          string // of the API, the dashboard and MCP
	Agent, Owner *client.Client
}

// NewPod reserves a folder and addresses for a pod on all the market's relays. It writes nothing yet.
func (m *Market) NewPod(name string, services ...config.Service) (*Pod, error) {
	p := &Pod{process: process{market: m, Name: name}, Config: config.Default(), Node: m.Lightning.Node(name)}
	p.Config.Name, p.Config.Services, p.Config.Relays, p.Config.Peers.AllowPrivate = name, services, nil, true
	for _, relay := range m.Relays {
		p.Config.Relays = append(p.Config.Relays, relay.URL)
	}
	p.Run = []string{m.soukPod, "--dir", p.Dir(), "run"}
	return p, m.reserve(&p.Config.APIListen, &p.Config.Selling.Listen)
}

// Register makes the pod's key and connects it to its node. No relay need be up.
func (p *Pod) Register(ctx context.Context) error {
	if p.Node == nil {
		return fmt.Errorf("the pod %s has no Lightning node", p.Name)
	}
	vault, err := setup.Create(p.Dir(), p.Config, Passphrase)
	if err != nil {
		return err
	}
	deployment, err := setup.ReadCredentials(cmp.Or(p.NodeAddress, p.Node.GRPCAddress), p.Node.CertPath, p.Node.MacaroonPath)
	if err != nil {
		return err
	}
	if _, err := setup.Deploy(ctx, p.Dir(), vault, deployment); err != nil {
		return err
	}
	return p.use(vault)
}

// Open takes the place of Register for a pod that was registered through Command.
func (p *Pod) Open() error {
	vault, err := keys.Open(p.Dir(), Passphrase)
	if err != nil {
		return err
	}
	return p.use(vault)
}

func (p *Pod) use(vault *keys.Vault) error {
	credential, err := keys.OwnerCredential(p.Dir(), Passphrase)
	p.Vault, p.URL = vault, "http://"+p.Config.APIListen
	p.Agent, p.Owner = client.New(p.URL, vault.AgentToken()), client.New(p.URL, credential)
	return err
}

// Start runs a registered pod, and returns once it is ready and the relays have its listings.
func (p *Pod) Start(ctx context.Context) error {
	delivery, err := setup.Announce(ctx, p.Dir(), p.Vault)
	if err != nil {
		return err
	}
	if delivery.Accepted() == 0 {
		return fmt.Errorf("announce %s: %w", p.Name, delivery.Err())
	}
	return p.Restart(ctx)
}

// Restart kills the pod if it runs, and returns once it is ready again. Its node must be up.
func (p *Pod) Restart(ctx context.Context) error {
	command := exec.Command(p.Run[0], p.Run[1:]...)
	command.Stdin = strings.NewReader(Passphrase + "\n")
	return p.restart(ctx, command, p.URL+"/readyz")
}

// Command is a souk-pod command line for this pod, with the passphrase on its input.
func (p *Pod) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, p.market.soukPod, append([]string{"--dir", p.Dir()}, args...)...)
	command.Stdin = strings.NewReader(Passphrase + "\n")
	return command
}

// Address is the listing of one of the pod's services.
func (p *Pod) Address(service string) string {
	return protocol.Address{Provider: p.Vault.PubKey(), Service: service}.String()
}

// CertPath is the certificate with which a stock client reaches the pod's services.
func (p *Pod) CertPath() string { return filepath.Join(p.Dir(), pod.CertFile) }

// OpenLedger works whether or not the pod runs. The caller closes it.
func (p *Pod) OpenLedger() (*ledger.Ledger, error) {
	return ledger.Open(filepath.Join(p.Dir(), ledger.FileName), ledger.Options{})
}

// ChangeRules changes the owner's rules, whether or not the pod runs.
func (p *Pod) ChangeRules(ctx context.Context, change func(*rules.Rules)) error {
	book, err := p.OpenLedger()
	if err != nil {
		return err
	}
	defer book.Close()
	gate, err := policy.Open(ctx, book, policy.Options{})
	if err != nil {
		return err
	}
	return gate.Change(ctx, change)
}

// NoLimits is a change of rules that takes the amount out of every verdict.
func NoLimits(r *rules.Rules) { r.PerJob.Msat, r.PerDay.Msat = protocol.Bitcoin, protocol.Bitcoin }
