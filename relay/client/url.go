package client

import (
	"fmt"
	"net/url"
	"strings"
)

// NormalizeURL returns the one spelling of a relay's address under which it is
// compared and stored.
func NormalizeURL(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.User != nil {
		return "", badURL(address)
	}
	u.Host = strings.ToLower(u.Host)
	switch u.Scheme {
	case "ws", "http":
		u.Scheme, u.Host = "ws", strings.TrimSuffix(u.Host, ":80")
	case "wss", "https":
		u.Scheme, u.Host = "wss", strings.TrimSuffix(u.Host, ":443")
	default:
		return "", badURL(address)
	}
	u.Path, u.RawPath, u.Fragment = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/"), ""
	return u.String(), nil
}

func badURL(address string) error {
	return fmt.Errorf("%q is not a relay address; write it as wss://host or ws://host:port", address)
}
