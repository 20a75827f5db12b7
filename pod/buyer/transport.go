package buyer

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/souk-market/souk/protocol"
)

var errWrongKey = errors.New("the provider's TLS key is not the one it named")

// Transports connects to providers, each over TLS with the key that it named.
type Transports struct {
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	byPin *lru.Cache[string, *http.Transport]
}

// NewTransports connects through dial, and never through a proxy from the environment.
func NewTransports(dial func(ctx context.Context, network, address string) (net.Conn, error)) *Transports {
	byPin, _ := lru.NewWithEvict(256, func(_ string, transport *http.Transport) { transport.CloseIdleConnections() })
	return &Transports{dial, byPin}
}

// For returns the endpoint's transport. Connections made under one pin are never used under another.
func (t *Transports) For(endpoint protocol.Endpoint) http.RoundTripper {
	if transport, found := t.byPin.Get(endpoint.Pin); found {
		return transport
	}
	transport := &http.Transport{
		DialContext:            t.dial,
		TLSClientConfig:        pinned(endpoint.Pin),
		TLSHandshakeTimeout:    15 * time.Second,
		IdleConnTimeout:        time.Minute,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if first, raced, _ := t.byPin.PeekOrAdd(endpoint.Pin, transport); raced {
		return first
	}
	return transport
}

// Close hangs up idle connections.
func (t *Transports) Close() { t.byPin.Purge() }

func pinned(pin string) *tls.Config {
	if pin == "" {
		return nil
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // the pin stands in for an authority
		VerifyConnection: func(state tls.ConnectionState) error {
			if protocol.KeyPin(state.PeerCertificates[0]) != pin {
				return errWrongKey
			}
			return nil
		},
	}
}
