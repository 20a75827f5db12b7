package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/server"
	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/cluster"
	"github.com/souk-market/souk/relay/mirror"
)

// config is every setting. souk.toml documents them, with their defaults.
type config struct {
	Data        string     `toml:"data"`
	Listen      string     `toml:"listen"`
	AdminListen string     `toml:"admin_listen"`
	LogLevel    slog.Level `toml:"log_level"`
	relay.Config
	Ranking indexer.Config `toml:"ranking"`
	Mirror  mirror.Config  `toml:"mirror"`
	Cluster cluster.Config `toml:"cluster"`
}

//go:embed souk.toml
var exampleConfig string

func defaultConfig() config {
	return config{
		Data: "souk-data", Listen: "127.0.0.1:7447", AdminListen: "127.0.0.1:7448",
		Config: relay.DefaultConfig(), Ranking: indexer.Config{Network: "mainnet"}, Cluster: cluster.DefaultConfig(),
	}
}

// flags returns every flag, bound to the settings.
func (c *config) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("souk", pflag.ContinueOnError)
	flags.StringVar(&c.Data, "data", c.Data, "keep events and keys in `DIR`")
	flags.StringVar(&c.Listen, "listen", c.Listen, "serve the relay, the API and the directory at `ADDR`")
	flags.StringVar(&c.AdminListen, "admin-listen", c.AdminListen, "serve metrics and profiles at `ADDR`; empty for none")
	flags.StringVar(&c.URL, "url", c.URL, "the `URL` at which clients reach the relay (default ws:// and --listen)")
	flags.StringVar(&c.Ranking.Network, "network", c.Ranking.Network, "count payments on this Bitcoin `NETWORK`: "+strings.Join(protocol.Networks, ", "))
	flags.StringSliceVar(&c.Ranking.Anchors, "anchor", c.Ranking.Anchors, "rank from the reviews of the buyer `KEY`, in hex or as an npub; repeatable")
	flags.StringSliceVar(&c.Admins, "admin", c.Admins, "let `KEY`, in hex or as an npub, manage the relay by NIP-86; repeatable")
	flags.StringSliceVar(&c.TrustedProxies, "trusted-proxy", c.TrustedProxies, "believe X-Forwarded-For from this address or `RANGE`; repeatable")
	flags.StringSliceVar(&c.Mirror.Relays, "mirror", c.Mirror.Relays, "copy and follow the public events of the relay at `URL`; repeatable")
	flags.StringSliceVar(&c.Cluster.Servers, "cluster", c.Cluster.Servers, "be a node of the cluster on the NATS server at `URL`; repeatable")
	flags.StringVar(&c.Cluster.Name, "cluster-name", c.Cluster.Name, "the `NAME` of the cluster's stream")
	flags.StringSliceVar(&c.Cluster.Monitors, "cluster-monitor", c.Cluster.Monitors, "check at this monitoring `URL` that a NATS server syncs; repeatable (default port 8222 on each)")
	flags.StringVar(&c.Cluster.Credentials, "cluster-credentials", c.Cluster.Credentials, "sign in to NATS with this credentials `FILE`")
	flags.StringVar(&c.Cluster.CA, "cluster-ca", c.Cluster.CA, "reach NATS by TLS, trusting the authority in `FILE`")
	flags.StringVar(&c.Cluster.Cert, "cluster-cert", c.Cluster.Cert, "show NATS the certificate in `FILE`")
	flags.StringVar(&c.Cluster.Key, "cluster-key", c.Cluster.Key, "the `FILE` with that certificate's key")
	flags.BoolVar(&c.RateLimits.Disabled, "no-rate-limit", c.RateLimits.Disabled, "lift the limits per address and per key")
	flags.TextVar(&c.LogLevel, "log-level", c.LogLevel, "log from this `LEVEL` up: debug, info, warn or error")
	return flags
}

// configured gives a command --config and the named flags, or all of them, and runs it with the resulting settings.
func configured(command *cobra.Command, run func(*cobra.Command, config, []string) error, names ...string) *cobra.Command {
	file := command.Flags().String("config", "", "read settings from `FILE`")
	shown := new(defaultConfig()).flags()
	if len(names) == 0 {
		command.Flags().AddFlagSet(shown)
	}
	for _, name := range names {
		command.Flags().AddFlag(shown.Lookup(name))
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if !command.Flags().Changed("config") {
			*file = os.Getenv("SOUK_CONFIG")
		}
		settings, err := loadConfig(*file, command.Flags())
		if err != nil {
			return cli.WithExitCode(cli.ExitUsage, err)
		}
		slog.SetDefault(cli.Logger(command, settings.LogLevel))
		return run(command, settings, args)
	}
	return command
}

var passwords = regexp.MustCompile(`//.*@`)

// loadConfig lays the file over the defaults, the environment over that, and the given flags over all.
func loadConfig(file string, given *pflag.FlagSet) (config, error) {
	settings := defaultConfig()
	if file != "" {
		if err := tomlfile.Load(file, &settings); err != nil {
			return settings, err
		}
	}
	var errs []error
	settings.flags().VisitAll(func(flag *pflag.Flag) {
		variable := "SOUK_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if given.Changed(flag.Name) {
			errs = append(errs, copyFlag(flag.Value, given.Lookup(flag.Name).Value))
		} else if text := os.Getenv(variable); text != "" {
			if err := flag.Value.Set(text); err != nil {
				errs = append(errs, fmt.Errorf("%s: %q will not do for --%s: %w", variable, passwords.ReplaceAllString(text, "//…@"), flag.Name, err))
			}
		}
	})
	if settings.Data == "" || settings.Listen == "" {
		errs = append(errs, errors.New("data and listen must not be empty"))
	}
	return settings, errors.Join(append(errs, settings.Validate(), settings.Ranking.Validate(), settings.Mirror.Validate(), settings.Cluster.Validate())...)
}

func copyFlag(to, from pflag.Value) error {
	if list, ok := from.(pflag.SliceValue); ok {
		return to.(pflag.SliceValue).Replace(list.GetSlice())
	}
	return to.Set(from.String())
}

func (c config) relayOptions() relay.Options {
	return relay.Options{Dir: c.Data, Config: c.Config, Version: cli.Version}
}

// attachIndexer makes an indexer with the data directory's key, and sets options for a relay to feed and serve it.
func (c config) attachIndexer(options *relay.Options) (*indexer.Indexer, error) {
	key, err := server.OwnKey(c.Data)
	if err != nil {
		return nil, err
	}
	return server.Attach(options, c.Ranking, key)
}

func configCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "config",
		Short:   "Print a configuration file with every setting at its default",
		Example: "  souk config > souk.toml\n  souk serve --config souk.toml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var settings map[string]any
			if err := toml.Unmarshal([]byte(exampleConfig), &settings); err != nil {
				return err
			}
			return cli.Print(command, settings, func(out io.Writer) { fmt.Fprint(out, exampleConfig) })
		},
	}
}
