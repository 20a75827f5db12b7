package keys

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/souk-market/souk/internal/durable"
)

const agentTokenName = "agent-token"

var secretName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// Put stores a secret under a name of lower-case letters, digits, dots and dashes.
func (v *Vault) Put(name string, secret []byte) error { return v.put(name, secret, durable.Replace) }

func (v *Vault) put(name string, secret []byte, write func(path string, data []byte) error) error {
	path, err := v.secretPath(name)
	if err != nil {
		return err
	}
	if err := write(path, seal(v.Derive("secret/"+name), secret)); err != nil {
		return fmt.Errorf("save the secret %s: %w", name, err)
	}
	return nil
}

// Get returns a stored secret, or ErrNoSecret.
func (v *Vault) Get(name string) ([]byte, error) {
	path, err := v.secretPath(name)
	if err != nil {
		return nil, err
	}
	secret, err := readSealed(v.Derive("secret/"+name), path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name, ErrNoSecret)
	}
	return secret, err
}

func (v *Vault) secretPath(name string) (string, error) {
	if !secretName.MatchString(name) {
		return "", fmt.Errorf("%q cannot name a secret", name)
	}
	return filepath.Join(v.dir, "keys", name+".secret"), nil
}

// AgentToken returns the token that lets an agent find, buy and review.
// It is empty if its file is unreadable, which RotateAgentToken mends.
func (v *Vault) AgentToken() string {
	token, _ := v.Get(agentTokenName)
	return string(token)
}

// CheckAgentToken reports whether token is the present agent token.
func (v *Vault) CheckAgentToken(token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(v.AgentToken())) == 1
}

// RotateAgentToken revokes the agent token, at once also for a running pod, and returns a new one.
func (v *Vault) RotateAgentToken() (string, error) {
	token := newAgentToken()
	if err := v.Put(agentTokenName, []byte(token)); err != nil {
		return "", err
	}
	return token, v.copyAgentToken()
}

// ensureAgentToken leaves a damaged token alone: it must not lock the owner out.
func (v *Vault) ensureAgentToken() error {
	if _, err := v.Get(agentTokenName); errors.Is(err, ErrNoSecret) {
		if err := v.put(agentTokenName, []byte(newAgentToken()), durable.Create); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if copied, _ := ReadAgentToken(v.dir); copied != v.AgentToken() {
		_ = v.copyAgentToken() // nor must a full disk
	}
	return nil
}

// AgentTokenFile is a readable copy of the agent token in the pod's folder, so
// that finding and buying need no passphrase. Changing it changes no token.
const AgentTokenFile = "agent.token"

// ReadAgentToken returns the copy of the agent token in dir.
func ReadAgentToken(dir string) (string, error) {
	token, err := os.ReadFile(filepath.Join(dir, AgentTokenFile))
	return strings.TrimSpace(string(token)), err
}

func (v *Vault) copyAgentToken() error {
	return durable.Replace(filepath.Join(v.dir, AgentTokenFile), []byte(v.AgentToken()+"\n"))
}

func newAgentToken() string { return "souk-agent-" + rand.Text() }

// A sealed file is a version byte, a nonce and XChaCha20-Poly1305 ciphertext.
const sealedHeader = 1 + chacha20poly1305.NonceSizeX

func seal(key [32]byte, secret []byte) []byte {
	header := make([]byte, sealedHeader)
	header[0] = formatVersion
	rand.Read(header[1:])
	aead, _ := chacha20poly1305.NewX(key[:]) // fails only on another key size
	return aead.Seal(header, header[1:], secret, nil)
}

func readSealed(key [32]byte, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) >= sealedHeader {
		if data[0] > formatVersion {
			return nil, errNewer(path)
		}
		aead, _ := chacha20poly1305.NewX(key[:])
		if secret, err := aead.Open(nil, data[1:sealedHeader], data[sealedHeader:], nil); err == nil {
			return secret, nil
		}
	}
	return nil, fmt.Errorf("%s is damaged or belongs to another key", path)
}
