package pod

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/net/netutil"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/seller"
	"github.com/souk-market/souk/protocol"
)

// CertFile, in a seller's folder, is the certificate for stock clients to trust. Pods pin its key instead.
const CertFile = "tls.cert"

const maxJobConnections = 2048

// listenForJobs starts the seller's server unless it runs. The caller holds p.mu, or is Start.
func (p *Pod) listenForJobs() error {
	if p.jobs != nil || p.ctx.Err() != nil {
		return p.ctx.Err()
	}
	selling := p.config.Selling
	certificate, err := p.certificate(selling)
	if err != nil {
		return fmt.Errorf("make the TLS certificate: %w", err)
	}
	if !selling.BehindProxy {
		encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})
		if err := renameio.WriteFile(filepath.Join(p.Dir, CertFile), encoded, 0o644); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", selling.Listen)
	if err != nil {
		return fmt.Errorf("take jobs: %w; set another selling.listen in %s", err, config.FileName)
	}
	listener = netutil.LimitListener(listener, maxJobConnections)
	if !selling.BehindProxy {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	server := &http.Server{
		Handler:           p.Seller,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 5 * time.Minute, IdleTimeout: 90 * time.Second,
		MaxHeaderBytes: 32 << 10,
		// Strangers' failed handshakes are not the owner's concern.
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
	}
	if !selling.BehindProxy {
		server.ConnState = seller.ShareConnections(maxJobConnections / 8)
	}
	p.jobs = server
	p.background.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("the pod has stopped taking jobs", "error", err)
		}
	})
	return nil
}

// certificate is self-signed with a key derived from the pod's own, so the pin never changes and no key lies on disk.
func (p *Pod) certificate(selling config.Selling) (tls.Certificate, error) {
	secret := p.Vault.Derive("tls")
	secret[0] >>= 1 // below the order of the curve
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), secret[:])
	if err != nil {
		return tls.Certificate{}, err
	}
	public, err := url.Parse(selling.URL())
	if err != nil {
		return tls.Certificate{}, err
	}
	// Fixed fields and a deterministic signature give the same certificate at every start.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: public.Hostname()},
		NotBefore: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(public.Hostname()); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{public.Hostname()}
	}
	raw, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(raw)
	return tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: leaf}, err
}

// Endpoint is what buyers are told. It must reach no log and no agent.
func (p *Pod) Endpoint() (protocol.Endpoint, error) {
	selling := p.Config().Selling
	if selling.BehindProxy {
		return protocol.Endpoint{URL: selling.URL()}, nil
	}
	certificate, err := p.certificate(selling)
	if err != nil {
		return protocol.Endpoint{}, err
	}
	return protocol.Endpoint{URL: selling.URL(), Pin: protocol.KeyPin(certificate.Leaf)}, nil
}

func (p *Pod) answerEndpointRequests(ctx context.Context) {
	endpoint, err := p.Endpoint()
	if err == nil {
		err = p.Nostr.ServeEndpoint(ctx, func(requester string) (protocol.Endpoint, bool) {
			p.mu.Lock()
			defer p.mu.Unlock()
			return endpoint, p.jobs != nil && p.config.Selling.Allows(requester)
		})
	}
	if err != nil && ctx.Err() == nil {
		p.log.Error("buyers can no longer learn where to send jobs", "error", err)
	}
}
