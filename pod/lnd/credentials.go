package lnd

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

const (
	defaultPort = "10009"
	// A routing node's channel list outgrows gRPC's 4 MiB.
	maxReplySize = 64 << 20
)

// Credentials say where a node is and prove the right to use it.
type Credentials struct {
	Address  string // of the gRPC service, as host or host:port
	Cert     []byte // lnd's tls.cert, in PEM; empty if a public authority signed it
	Macaroon []byte // the contents of a .macaroon file
}

// String leaves the macaroon out, so that printing credentials leaks nothing.
func (c Credentials) String() string { return "lnd at " + c.Address }

// LogValue keeps the macaroon out of structured logs.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

// Connect returns a plain gRPC connection, for calls that Node does not make.
// It connects on first use, and again whenever the node comes back.
func (c Credentials) Connect() (*grpc.ClientConn, error) {
	address, err := withPort(c.Address)
	if err != nil {
		return nil, err
	}
	if _, err := Inspect(c.Macaroon); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(c.Cert) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(c.Cert, []byte("\ufeff"))) {
			return nil, errors.New("the lnd certificate is not in PEM form; use tls.cert from lnd's directory")
		}
	}
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithPerRPCCredentials(macaroonHeader(hex.EncodeToString(c.Macaroon))),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}),
		// Without pings, a wait on a node that lost power would never end.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.WithIdleTimeout(0),
		// A window that adapts would cost a ping for most replies.
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplySize)),
	)
}

type macaroonHeader string

func (m macaroonHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"macaroon": string(m)}, nil
}

func (macaroonHeader) RequireTransportSecurity() bool { return true }

// withPort completes an address. Its error does not quote it, as it may be a pasted secret.
func withPort(address string) (string, error) {
	address = strings.TrimSpace(address)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), defaultPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	isName := host != "" && !strings.ContainsAny(host, ":/?#@%[] \t\r\n")
	if err != nil || number == 0 || !isName && net.ParseIP(host) == nil {
		return "", fmt.Errorf("the lnd address is not a host and port; write it like 127.0.0.1:%s", defaultPort)
	}
	return net.JoinHostPort(host, port), nil
}

// ParseConnectURI reads an lndconnect:// URI. Its errors never quote the URI, which is a secret.
func ParseConnectURI(text string) (Credentials, error) {
	// A URI this long is often wrapped over several lines on its way here.
	text = strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), "")
	uri, err := url.Parse(text)
	if err != nil || uri.Scheme != "lndconnect" {
		return Credentials{}, errors.New("not an lndconnect URI; it looks like lndconnect://host:10009?cert=…&macaroon=…")
	}
	var c Credentials
	if c.Address, err = withPort(uri.Host); err != nil {
		return Credentials{}, err
	}
	if c.Macaroon, err = uriField(uri, "macaroon"); err != nil {
		return Credentials{}, err
	}
	if _, err := Inspect(c.Macaroon); err != nil {
		return Credentials{}, errors.New("the lndconnect URI has no whole macaroon; copy all of it again")
	}
	cert, err := uriField(uri, "cert")
	if err != nil {
		return Credentials{}, err
	}
	if len(cert) > 0 {
		if _, err := x509.ParseCertificate(cert); err != nil {
			return Credentials{}, fmt.Errorf("the certificate in the lndconnect URI is damaged; copy all of it again: %w", err)
		}
		c.Cert = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	}
	return c, nil
}

func uriField(uri *url.URL, name string) ([]byte, error) {
	value, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(uri.Query().Get(name), "="))
	if err != nil {
		return nil, fmt.Errorf("the %s in the lndconnect URI is not base64url; copy all of it again", name)
	}
	return value, nil
}
