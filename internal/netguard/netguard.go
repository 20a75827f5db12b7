// Package netguard dials addresses that strangers supply.
//
// The check runs on the IP address about to be connected to, after name
// resolution, so a name that points inward, or changes its answer, gains
// nothing. Proxy settings in the environment are never used.
package netguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/proxy"
)

// ErrForbidden is wrapped by every refusal. Refusals do not repeat the address.
var ErrForbidden = errors.New("address not allowed")

var (
	errPrivate = fmt.Errorf("%w: it is not on the public internet; allow private peers to reach it", ErrForbidden)
	errSpecial = fmt.Errorf("%w: it is a link-local, multicast or reserved address", ErrForbidden)
	errOnion   = fmt.Errorf("%w: it is an onion address; configure a SOCKS5 proxy to reach it", ErrForbidden)
)

// Dialer opens TCP connections. The zero value reaches public addresses only.
type Dialer struct {
	// AllowPrivate also admits loopback and private networks. Link-local
	// addresses, where cloud hosts serve their credentials, stay out of reach.
	AllowPrivate bool
	// SOCKSProxy is the host:port of the SOCKS5 proxy for .onion names.
	SOCKSProxy string
}

// DialContext connects to address, a host and port, if the guard allows it.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, fmt.Errorf("%w: network %q is not TCP", ErrForbidden, network)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if err := d.CheckHost(host); err != nil {
		return nil, err
	}
	if isOnion(host) {
		return d.dialThroughProxy(ctx, address)
	}
	direct := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return errSpecial
		}
		return d.CheckAddr(target.Addr())
	}}
	return direct.DialContext(ctx, network, address)
}

// CheckHost refuses a host that can be ruled out without resolving it.
func (d Dialer) CheckHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		return d.CheckAddr(addr)
	}
	if isOnion(host) && d.SOCKSProxy == "" {
		return errOnion
	}
	return nil
}

// HTTPClient returns a client that connects through d and follows no redirect.
func (d Dialer) HTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:            d.DialContext,
			IdleConnTimeout:        90 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (d Dialer) dialThroughProxy(ctx context.Context, address string) (net.Conn, error) {
	socks, err := proxy.SOCKS5("tcp", d.SOCKSProxy, nil, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

func isOnion(host string) bool {
	return strings.HasSuffix(strings.TrimRight(strings.ToLower(host), "."), ".onion")
}
