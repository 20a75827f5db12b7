// Package config is a pod's settings file. It holds no secret, and nothing
// that decides how much may be spent: that is the gate's, behind the passphrase.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/souk-market/souk/internal/durable"
	"github.com/souk-market/souk/internal/netguard"
	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/protocol"
)

// FileName is the file's name in a pod's folder.
const FileName = "pod.toml"

const version = 1

// ErrMissing says that a folder holds no pod yet.
var ErrMissing = errors.New("no pod is registered")

// Config is the whole file.
type Config struct {
	Version      int               `toml:"version"`
	Name         string            `toml:"name" comment:"The name and description are public."`
	About        string            `toml:"about"`
	Instructions string            `toml:"instructions,multiline" comment:"Given to your agent, and to nobody else."`
	Relays       []string          `toml:"relays" comment:"With three or more, no single relay can hide or promote a provider."`
	APIListen    string            `toml:"api_listen" comment:"The dashboard, the API and MCP. Loopback only."`
	KeepResults  tomlfile.Duration `toml:"keep_results" comment:"How long results are kept, bought or sold."`
	Peers        Peers             `toml:"peers"`
	Buying       buyer.Rules       `toml:"buying"`
	Selling      Selling           `toml:"selling"`
	Services     []Service         `toml:"service,omitempty"`
}

// Peers says which of the addresses that other pods supply may be used.
type Peers struct {
	AllowPrivate bool   `toml:"allow_private_addresses" comment:"Reach providers on this machine or a private network."`
	SOCKSProxy   string `toml:"socks_proxy" comment:"For .onion addresses, such as 127.0.0.1:9050."`
}

// Dialer guards connections to peers.
func (p Peers) Dialer() netguard.Dialer {
	return netguard.Dialer{AllowPrivate: p.AllowPrivate, SOCKSProxy: p.SOCKSProxy}
}

// Selling says where and to whom the services are sold.
type Selling struct {
	Listen        string   `toml:"listen" comment:"Where jobs arrive."`
	PublicURL     string   `toml:"public_url" comment:"How buyers reach it. Told to whoever asks by encrypted message, and never published."`
	BehindProxy   bool     `toml:"behind_proxy" comment:"A tunnel or proxy with its own certificate is in front: serve it plain HTTP, and pin no key."`
	Allow         []string `toml:"allow" comment:"Sell only to these keys. Empty means anyone."`
	BuyerPreimage bool     `toml:"buyer_preimage" comment:"Let buyers hold the preimage if they ask."`
	Hide          []string `toml:"hide" comment:"Kept from agents that are commands, as the pod's folder always is."`
}

// URL is the address that buyers are told.
func (s Selling) URL() string { return cmp.Or(s.PublicURL, "https://"+s.Listen) }

// Allows reports whether to sell to a key, or to a stock client if it is empty.
func (s Selling) Allows(buyer string) bool {
	return len(s.Allow) == 0 || slices.Contains(s.Allow, buyer)
}

// Default is a new pod's settings, but for its name.
func Default() Config {
	return Config{
		Version:     version,
		Relays:      []string{"ws://127.0.0.1:7447"},
		APIListen:   "127.0.0.1:7450",
		KeepResults: tomlfile.Duration{Duration: 7 * 24 * time.Hour},
		Buying:      buyer.DefaultRules(),
		Selling:     Selling{Listen: "127.0.0.1:7451"},
	}
}

// Profile is what the pod publishes of itself.
func (c Config) Profile() protocol.Profile { return protocol.Profile{Name: c.Name, About: c.About} }

// Listings are what the pod publishes of its services.
func (c Config) Listings() (listings []protocol.Listing) {
	for _, service := range c.Services {
		listings = append(listings, service.Listing())
	}
	return listings
}

// Load reads and checks the file in a pod's folder.
func Load(dir string) (Config, error) {
	config, path := Default(), filepath.Join(dir, FileName)
	if err := tomlfile.Load(path, &config); errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%w in %s; run `souk-pod register`, or name another folder with --dir", ErrMissing, dir)
	} else if err != nil {
		return Config{}, err
	}
	if err := config.Check(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Save checks the settings and replaces the file. Comments other than its own are not kept.
func (c Config) Save(dir string) error {
	if err := c.Check(); err != nil {
		return err
	}
	text, err := toml.Marshal(c)
	if err != nil {
		return err
	}
	return durable.Replace(filepath.Join(dir, FileName), text)
}
