package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/souk-market/souk/internal/tomlfile"
)

// Config is what an operator may set. Start from DefaultConfig.
type Config struct {
	// Servers are NATS URLs, which may hold a user and password or a token. With none there is no cluster.
	Servers []string `toml:"servers"`
	// Name tells this cluster from others on the same servers.
	Name string `toml:"name"`

	// These four are files: NATS credentials, the authority of the servers' certificates, and the node's own pair.
	Credentials string `toml:"credentials"`
	CA          string `toml:"ca"`
	Cert        string `toml:"cert"`
	Key         string `toml:"key"`

	// Monitors are the servers' monitoring URLs, the only place where a client can learn whether they sync.
	Monitors []string `toml:"monitors"`
	// AssumeSync skips that check.
	AssumeSync bool `toml:"assume_sync"`

	// Replicas and Retention are those of the stream when it is made.
	Replicas     int               `toml:"replicas"`
	Retention    tomlfile.Duration `toml:"retention"`
	WriteTimeout tomlfile.Duration `toml:"write_timeout"`
}

// DefaultConfig suits three NATS servers.
func DefaultConfig() Config {
	return Config{
		Name: "souk", Replicas: 3,
		Retention:    tomlfile.Duration{Duration: 7 * 24 * time.Hour},
		WriteTimeout: tomlfile.Duration{Duration: 15 * time.Second},
	}
}

// Enabled reports whether a cluster is asked for.
func (c Config) Enabled() bool { return len(c.Servers) > 0 }

const (
	monitorPort = "8222"
	// The stream drops a second copy of an entry for duplicateWindow, which outlasts a write and an admin's signature.
	duplicateWindow = 3 * time.Minute
	longestWrite    = time.Minute
)

var nameForm = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)

// Validate names each setting that a node cannot work with. It quotes no URL, as one may hold a password.
func (c Config) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf("cluster."+format, args...))
		}
	}
	for i, server := range c.Servers {
		check(parseURL(server, "nats", "tls") != nil, "servers: number %d must look like nats://HOST:4222 or tls://USER:PASSWORD@HOST:4222, with any special character of the password percent-encoded", i+1)
	}
	for i, monitor := range c.Monitors {
		check(parseURL(monitor, "http", "https") != nil, "monitors: number %d must look like http://HOST:%s", i+1, monitorPort)
	}
	check(nameForm.MatchString(c.Name), "name is %q; it must be 1 to 32 letters, digits, - or _", c.Name)
	check((c.Cert == "") == (c.Key == ""), "cert and cluster.key go together; give both or neither")
	check(c.Replicas == 1 || c.Replicas == 3 || c.Replicas == 5, "replicas is %d; it must be 1, 3 or 5", c.Replicas)
	check(c.Retention.Duration >= duplicateWindow, "retention is %v; it must be at least %v", c.Retention, tomlfile.Duration{Duration: duplicateWindow})
	check(c.WriteTimeout.Duration >= time.Second && c.WriteTimeout.Duration <= longestWrite, "write_timeout is %v; it must be from 1s to 1m", c.WriteTimeout)
	return errors.Join(errs...)
}

// parseURL returns nil unless the text is a URL with a host and one of the schemes.
func parseURL(text string, schemes ...string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) || u.Fragment != "" || u.RawQuery != "" {
		return nil
	}
	return u
}

func (c Config) serverURLs() (urls []*url.URL) {
	for _, server := range c.Servers {
		urls = append(urls, parseURL(server, "nats", "tls"))
	}
	return urls
}

// monitorURLs are those given, or else the usual port on each server's host.
func (c Config) monitorURLs() (urls []*url.URL) {
	for _, monitor := range c.Monitors {
		urls = append(urls, parseURL(monitor, "http", "https"))
	}
	if len(urls) > 0 {
		return urls
	}
	for _, server := range c.serverURLs() {
		urls = append(urls, &url.URL{Scheme: "http", Host: net.JoinHostPort(server.Hostname(), monitorPort)})
	}
	return urls
}
