package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/souk-market/souk/pod/buyer"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
)

const (
	maxName         = 100
	maxAbout        = 2000
	maxInstructions = 16_000
	maxServices     = 100
	// A shorter retention could take a result away before a buyer who paid has fetched it.
	minKeepResults = time.Hour
	minTimeLock    = 144
	maxTimeLock    = 2016 // lnd's own
)

// Check names the first mistake, and puts keys and relays in their usual form.
func (c *Config) Check() error {
	switch {
	case c.Version != version:
		return fmt.Errorf("version is %d, but this program knows only version %d", c.Version, version)
	case strings.TrimSpace(c.Name) == "":
		return errors.New("name is empty")
	case len(c.Instructions) > maxInstructions:
		return fmt.Errorf("instructions are longer than %d bytes", maxInstructions)
	case !IsLoopback(c.APIListen):
		return fmt.Errorf("api_listen is %q, but must be a loopback address and port, such as 127.0.0.1:7450", c.APIListen)
	case c.KeepResults.Duration < minKeepResults:
		return fmt.Errorf("keep_results must be at least %v", minKeepResults)
	}
	return errors.Join(checkDescription(c.Name, c.About), c.checkRelays(), c.checkBuying(), c.Selling.check(), c.checkServices())
}

// IsLoopback reports whether a host and port can be reached only from this machine.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && IsLoopbackHost(host)
}

// IsLoopbackHost is IsLoopback for a host alone.
func IsLoopbackHost(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback()
}

func checkDescription(name, about string) error {
	if utf8.RuneCountInString(name) > maxName || utf8.RuneCountInString(about) > maxAbout {
		return fmt.Errorf("name may have %d characters, and about %d", maxName, maxAbout)
	}
	return nil
}

func (c *Config) checkRelays() error {
	var relays []string
	for _, typed := range c.Relays {
		relay, err := client.NormalizeURL(typed)
		if err != nil {
			return fmt.Errorf("relays: %w", err)
		}
		if !slices.Contains(relays, relay) {
			relays = append(relays, relay)
		}
	}
	if c.Relays = relays; len(relays) == 0 {
		return errors.New("relays is empty; name at least one, such as ws://127.0.0.1:7447")
	}
	return nil
}

func (c *Config) checkBuying() error {
	c.Buying.Reviews = buyer.ReviewRule(strings.ToLower(string(c.Buying.Reviews)))
	if !slices.Contains([]buyer.ReviewRule{buyer.ReviewsOn, buyer.ReviewsAsk, buyer.ReviewsOff}, c.Buying.Reviews) {
		return fmt.Errorf(`buying.reviews is %q, but must be "on", "ask" or "off"`, c.Buying.Reviews)
	}
	if lock := c.Buying.MaxTimeLock; lock < minTimeLock || lock > maxTimeLock {
		return fmt.Errorf("buying.max_time_lock must be from %d to %d blocks", minTimeLock, maxTimeLock)
	}
	for _, entry := range c.Buying.AllowedURLs {
		allowed, err := url.Parse(entry)
		if err != nil || allowed.Host == "" || allowed.RawQuery != "" || allowed.User != nil {
			return fmt.Errorf("buying.allowed_urls: %q is not a URL without a query or a user name", entry)
		}
		if allowed.Scheme != "https" && (allowed.Scheme != "http" || !IsLoopbackHost(allowed.Hostname())) {
			return fmt.Errorf("buying.allowed_urls: %q must use https, or anyone on the way could swap the invoice", entry)
		}
	}
	if _, _, err := net.SplitHostPort(c.Peers.SOCKSProxy); err != nil && c.Peers.SOCKSProxy != "" {
		return errors.New("peers.socks_proxy must be a host and port, such as 127.0.0.1:9050")
	}
	return nil
}

func (s *Selling) check() error {
	host, _, err := net.SplitHostPort(s.Listen)
	if err != nil {
		return fmt.Errorf("selling.listen is %q, but must be a host and port, such as 0.0.0.0:7451", s.Listen)
	}
	if ip, _ := netip.ParseAddr(host); s.PublicURL == "" && (host == "" || ip.IsUnspecified() || s.BehindProxy) {
		return errors.New("selling.public_url must say how buyers reach the pod, such as https://example.com:7451")
	}
	if err := protocol.CheckEndpointURL(s.URL()); err != nil {
		return fmt.Errorf("selling.public_url: %w", err)
	}
	s.Allow = slices.Clone(s.Allow)
	for i, typed := range s.Allow {
		if s.Allow[i], err = protocol.ParsePubKey(typed); err != nil {
			return fmt.Errorf("selling.allow: %w", err)
		}
	}
	return nil
}

func (c *Config) checkServices() error {
	if len(c.Services) > maxServices {
		return fmt.Errorf("a pod can have %d services", maxServices)
	}
	for i, service := range c.Services {
		if err := service.check(); err != nil {
			return fmt.Errorf("service %q: %w", service.ID, err)
		}
		if slices.ContainsFunc(c.Services[:i], func(other Service) bool { return other.ID == service.ID }) {
			return fmt.Errorf("two services have the id %q", service.ID)
		}
	}
	return nil
}
