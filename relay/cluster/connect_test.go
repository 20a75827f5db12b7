package cluster_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/internal/natsnet"
	"github.com/souk-market/souk/relay/cluster"
)

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// selfSigned returns the files of a certificate that serves as authority, server and client.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

func TestTLSAndAPassword(t *testing.T) {
	cert, key := selfSigned(t)
	w := newWorld(t, natsnet.Options{Settings: fmt.Sprintf(`
		tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 60 }
		authorization { user: souk, password: "right,@-secret", timeout: 60 }`, cert, key)})
	a := w.alone()
	a.options.Servers = []string{"tls://souk:right%2C%40-secret@" + w.nats.Address}
	a.options.CA, _ = selfSigned(t)
	a.options.Cert, a.options.Key = cert, key
	require.ErrorContains(t, a.refusal(), "certificate")

	a.options.CA = cert
	a.join().dial().Publish(review("over TLS"))

	a.options.Servers = []string{"tls://souk:wrong-secret@" + w.nats.Address}
	err := a.refusal()
	require.ErrorContains(t, err, "Authorization Violation")
	require.NotContains(t, err.Error()+a.log.String(), "-secret")
}

func TestAnNKeySeed(t *testing.T) {
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, err := user.PublicKey()
	require.NoError(t, err)
	seed, err := user.Seed()
	require.NoError(t, err)
	a := newWorld(t, natsnet.Options{Settings: fmt.Sprintf("authorization { users: [{nkey: %s}], timeout: 60 }", public)}).alone()
	require.ErrorContains(t, a.refusal(), "Authorization Violation")
	a.options.Credentials = save(t, seed)
	a.join().dial().Publish(review("signed in"))
}

// An operator signs an account, which signs a user that may use only the subjects that docs/cluster.md names.
func TestACredentialsFileWithAJWT(t *testing.T) {
	must := func(text string, err error) string {
		require.NoError(t, err)
		return text
	}
	pair := func(prefix nkeys.PrefixByte) (nkeys.KeyPair, string) {
		keys, err := nkeys.CreatePair(prefix)
		require.NoError(t, err)
		return keys, must(keys.PublicKey())
	}
	operator, operatorKey := pair(nkeys.PrefixByteOperator)
	account, accountKey := pair(nkeys.PrefixByteAccount)
	_, systemKey := pair(nkeys.PrefixByteAccount)
	claims := jwt.NewAccountClaims(accountKey)
	claims.Limits.DiskStorage, claims.Limits.Streams = jwt.NoLimit, jwt.NoLimit
	w := newWorld(t, natsnet.Options{Settings: fmt.Sprintf(
		"operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }\nauthorization { timeout: 60 }",
		must(jwt.NewOperatorClaims(operatorKey).Encode(operator)), systemKey,
		must(jwt.NewAccountClaims(systemKey).Encode(operator)), accountKey, must(claims.Encode(operator)))})

	credentials := func(expires time.Time) string {
		user, userKey := pair(nkeys.PrefixByteUser)
		claims := jwt.NewUserClaims(userKey)
		claims.Pub.Allow, claims.Sub.Allow = []string{"souk.souk.>", "$JS.API.>"}, []string{"souk.souk.>", "_INBOX.>"}
		claims.Expires = expires.Unix()
		seed, err := user.Seed()
		require.NoError(t, err)
		file, err := jwt.FormatUserConfig(must(claims.Encode(account)), seed)
		require.NoError(t, err)
		return string(file)
	}
	a, b := w.alone(), w.alone()
	a.options.Credentials = save(t, []byte(credentials(time.Now().Add(-time.Hour))))
	err := a.refusal()
	require.ErrorContains(t, err, "check the credentials")
	require.NotContains(t, err.Error()+a.log.String(), "SUA", "a seed")

	valid := credentials(time.Now().Add(time.Hour))
	a.options.Credentials = save(t, []byte(valid))
	b.options.Credentials = save(t, []byte("\ufeff"+strings.ReplaceAll(valid, "\n", "\r\n")))
	a.join().dial().Publish(review("signed in"))
	require.Equal(t, a.export(), b.join().export())
	eventually(t, func(c *assert.CollectT) { assert.NotEqual(c, a.Signs(), b.Signs()) })
	require.NotContains(t, a.log.String(), "Permissions Violation")
}

func TestBadSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	require.NoError(t, cluster.DefaultConfig().Validate())
	err := cluster.Config{Servers: []string{"http://user:secret@host"}, Monitors: []string{"host:8222"}, Name: "a.b", Cert: "cert.pem", Replicas: 2}.Validate()
	for _, setting := range []string{"servers", "monitors", "name", "cert", "replicas", "retention", "write_timeout"} {
		require.ErrorContains(t, err, "cluster."+setting)
	}
	require.NotContains(t, err.Error(), "secret")
}
