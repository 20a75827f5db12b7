package cluster

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout is how long one request to NATS is waited for before it is sent again.
	requestTimeout = 3 * time.Second
	retryPause     = 100 * time.Millisecond
)

func (n *Node) connect() error {
	secure, err := n.opts.tlsConfig()
	if err != nil {
		return err
	}
	n.monitors = newMonitors(n.opts.monitorURLs(), secure)
	options := []nats.Option{
		nats.Name("souk"), nats.NoEcho(), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500 * time.Millisecond), nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3),
		nats.Timeout(2 * requestTimeout), nats.FlusherTimeout(requestTimeout),
		nats.ReconnectBufSize(-1), // a write that has been refused must not be sent much later
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { n.log.Warn("NATS reports an error", "error", err) }),
	}
	if secure != nil {
		options = append(options, nats.Secure(secure))
	}
	if n.opts.Credentials != "" {
		signIn, err := credentials(n.opts.Credentials)
		if err != nil {
			return fmt.Errorf("cluster.credentials: %w", err)
		}
		options = append(options, signIn)
	}
	options = append(options, func(o *nats.Options) error { // Connect would split a list at a password's comma too
		for _, server := range n.opts.serverURLs() {
			o.Servers = append(o.Servers, server.String())
		}
		return nil
	})
	n.conn, err = nats.Connect("", options...)
	if isOutage(err) {
		n.conn, err = nats.Connect("", append(options, nats.RetryOnFailedConnect(true))...)
	}
	if err != nil {
		return fmt.Errorf("connect to NATS: %w; check the credentials and certificates given for --cluster", err)
	}
	n.js, err = jetstream.New(n.conn)
	return err
}

// credentials reads either file that NATS's tools make: a user's JWT with its seed, or a seed alone.
func credentials(file string) (nats.Option, error) {
	content, err := os.ReadFile(file)
	if err != nil || bytes.Contains(content, []byte("USER JWT")) {
		return nats.UserCredentials(file), err
	}
	return nats.NkeyOptionFromSeed(file)
}

// isOutage tells a server that cannot be reached from one that turns the node down.
func isOutage(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "remote error" // a TLS alert
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded)
}

// tlsConfig is nil if no file is given. A tls:// URL then uses the system's authorities.
func (c Config) tlsConfig() (*tls.Config, error) {
	if c.CA == "" && c.Cert == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		authorities, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, fmt.Errorf("cluster.ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("cluster.ca: %s holds no certificate in PEM", c.CA)
		}
	}
	if c.Cert != "" {
		// Read at each handshake, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("cluster.cert and cluster.key: %w", err)
		}
	}
	return config, nil
}
