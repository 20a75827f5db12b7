package keys

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr/nip49"
	"github.com/stretchr/testify/require"
	"github.com/zalando/go-keyring"
)

const passphrase = "correct horse battery"

func TestMain(m *testing.M) {
	ScryptLogN = 2
	keyring.MockInit()
	m.Run()
}

func newTestVault(t testing.TB) (*Vault, string) {
	t.Helper()
	dir := t.TempDir()
	vault, err := Create(dir, passphrase)
	require.NoError(t, err)
	return vault, dir
}

func withStdin(t *testing.T, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stdin")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	previous := os.Stdin
	os.Stdin = file
	t.Cleanup(func() { os.Stdin = previous; file.Close() })
}

func TestKeyOpensOnlyWithItsPassphrase(t *testing.T) {
	vault, dir := newTestVault(t)
	require.True(t, Exists(dir))
	again, err := Open(dir, passphrase)
	require.NoError(t, err)
	require.Equal(t, vault.Nsec(), again.Nsec())
	require.Equal(t, vault.AgentToken(), again.AgentToken())
	require.Equal(t, vault.Derive("a"), again.Derive("a"))
	require.NotEqual(t, vault.Derive("a"), vault.Derive("b"))

	_, err = Open(dir, "something else")
	require.ErrorIs(t, err, ErrWrongPassphrase)
	_, err = Open(t.TempDir(), passphrase)
	require.ErrorIs(t, err, ErrNoKey)

	file, err := readKeyFile(dir)
	require.NoError(t, err)
	standard, err := nip49.Decrypt(file.Ncryptsec, passphrase)
	require.NoError(t, err)
	require.Equal(t, vault.SecretKey(), standard)
}

func TestRacingCreatesLeaveOneKey(t *testing.T) {
	dir := t.TempDir()
	created := make(chan *Vault, 8)
	var racers sync.WaitGroup
	for range cap(created) {
		racers.Go(func() {
			if vault, err := Create(dir, passphrase); err == nil {
				created <- vault
			}
		})
	}
	racers.Wait()
	require.Len(t, created, 1)
	pubKey, err := PubKey(dir)
	require.NoError(t, err)
	require.Equal(t, (<-created).PubKey(), pubKey)
	_, err = Create(dir, passphrase)
	require.ErrorIs(t, err, ErrKeyExists)
}

func TestWeakPassphrasesAreRefused(t *testing.T) {
	for _, weak := range []string{"", "short", "two\nlines of it", strings.Repeat("x", MaxPassphrase+1)} {
		dir := t.TempDir()
		_, err := Create(dir, weak)
		require.ErrorContains(t, err, "passphrase")
		require.False(t, Exists(dir))
	}
}

func TestNoSecretIsStoredOrPrintedInTheClear(t *testing.T) {
	vault, dir := newTestVault(t)
	require.NoError(t, vault.Put("lnd", []byte("the macaroon")))
	unlockKey, err := vault.NewUnlockKey(Systemd)
	require.NoError(t, err)
	credential, err := OwnerCredential(dir, passphrase)
	require.NoError(t, err)

	var seen bytes.Buffer
	require.NoError(t, filepath.WalkDir(filepath.Join(dir, "keys"), func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		data, _ := os.ReadFile(path)
		seen.Write(data)
		return nil
	}))
	holder := struct{ vault Vault }{*vault}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		fmt.Fprintf(&seen, verb+verb+verb, vault, *vault, holder)
	}
	slog.New(slog.NewJSONHandler(&seen, nil)).Info("open", "vault", vault, "holder", holder)
	raw := vault.secretKey()
	for _, secret := range []string{
		vault.SecretKey(), vault.Nsec(), string(raw), strings.Trim(fmt.Sprintf("%d", raw), "[]"),
		passphrase, credential, unlockKey, vault.AgentToken(), "the macaroon",
	} {
		require.NotContains(t, seen.String(), secret)
	}
}

func TestSecretsAreBoundToTheirNames(t *testing.T) {
	vault, dir := newTestVault(t)
	_, err := vault.Get("lnd")
	require.ErrorIs(t, err, ErrNoSecret)
	require.Error(t, vault.Put("../escape", nil))
	require.NoError(t, vault.Put("lnd", []byte("macaroon")))
	secret, err := vault.Get("lnd")
	require.NoError(t, err)
	require.Equal(t, "macaroon", string(secret))

	// Were the token's file swapped for another secret's, the pod would hand that secret to the agent.
	require.NoError(t, os.Rename(filepath.Join(dir, "keys", "lnd.secret"), filepath.Join(dir, "keys", "agent-token.secret")))
	require.Empty(t, vault.AgentToken())
	require.False(t, vault.CheckAgentToken(""))
	_, err = Open(dir, passphrase)
	require.NoError(t, err, "a damaged token does not lock the owner out")
}

func TestChangesReachARunningPod(t *testing.T) {
	running, dir := newTestVault(t)
	old := running.AgentToken()
	require.True(t, running.CheckAgentToken(old))
	require.False(t, running.CheckPassphrase(old))
	oldCredential, err := OwnerCredential(dir, passphrase)
	require.NoError(t, err)

	command, err := Open(dir, passphrase)
	require.NoError(t, err)
	token, err := command.RotateAgentToken()
	require.NoError(t, err)
	require.NoError(t, command.SetPassphrase("caf\u00e9 au lait"))

	require.False(t, running.CheckAgentToken(old))
	require.True(t, running.CheckAgentToken(token))
	require.False(t, running.CheckPassphrase(passphrase))
	require.False(t, running.CheckPassphrase(oldCredential))
	require.True(t, running.CheckPassphrase("cafe\u0301 au lait"), "however the keyboard composes accents")
}

func TestGuessingIsSlowAndCannotLockTheOwnerOut(t *testing.T) {
	vault, dir := newTestVault(t)
	const guesses = 6
	var guessers sync.WaitGroup
	started := time.Now()
	for range guesses {
		guessers.Go(func() { vault.CheckPassphrase("a guess") })
	}
	require.True(t, vault.CheckPassphrase(passphrase))
	guessers.Wait()
	require.GreaterOrEqual(t, time.Since(started), guesses*wrongGuessPause)

	// However long the queue, the owner's commands pass it.
	vault.owner.turn <- struct{}{}
	vault.owner.waiting.Store(maxWaitingTurns)
	require.False(t, vault.CheckPassphrase("a guess"))
	for text, right := range map[string]bool{passphrase: true, "a guess": false} {
		credential, err := OwnerCredential(dir, text)
		require.NoError(t, err)
		require.Equal(t, right, vault.CheckPassphrase(credential))
	}
}

func TestUnlock(t *testing.T) {
	vault, dir := newTestVault(t)
	unlocks := func(stdin string) error {
		withStdin(t, stdin)
		opened, err := Unlock(dir)
		if err == nil {
			require.Equal(t, vault.SecretKey(), opened.SecretKey())
			require.True(t, opened.CheckPassphrase(passphrase))
		}
		return err
	}
	t.Setenv("CREDENTIALS_DIRECTORY", "")
	require.NoError(t, unlocks("\ufeff"+passphrase+"\r\nmore"))
	require.ErrorIs(t, unlocks("a guess\n"), ErrWrongPassphrase)
	require.ErrorContains(t, unlocks(""), "souk-pod keys unlock")

	inKeyring, err := vault.NewUnlockKey(Keyring)
	require.NoError(t, err)
	require.NoError(t, unlocks(""))
	require.False(t, vault.CheckPassphrase(inKeyring), "what an agent could read does not make it the owner")
	require.NoError(t, vault.RevokeUnlockKeys())
	require.ErrorIs(t, unlocks(""), ErrNoInput)

	credentials := t.TempDir()
	t.Setenv("CREDENTIALS_DIRECTORY", credentials)
	unlockKey, err := vault.NewUnlockKey(Systemd)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(credentials, CredentialName), []byte(unlockKey+"\n"), 0o600))
	require.NoError(t, unlocks(""))
	_, err = vault.NewUnlockKey(Systemd)
	require.NoError(t, err)
	require.ErrorContains(t, unlocks(""), "not this pod's unlock key")
}

func TestDamagedKeyFilesAreNamed(t *testing.T) {
	for want, damage := range map[string]func(*keyFile){
		"newer souk-pod": func(f *keyFile) { f.Version++ },
		"damaged":        func(f *keyFile) { f.Ncryptsec = "ncryptsec1" + f.Ncryptsec[20:] },
		"keys recover":   func(f *keyFile) { f.OwnerLogN = 40 },
	} {
		_, dir := newTestVault(t)
		file, err := readKeyFile(dir)
		require.NoError(t, err)
		damage(&file)
		data, err := json.Marshal(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(keyPath(dir), data, 0o600))
		_, err = Open(dir, passphrase)
		require.ErrorContains(t, err, want)
	}
}

// The fixture's secret key is the number 1.
func TestVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	shares, err := os.ReadFile(filepath.Join(dir, "shares.txt"))
	require.NoError(t, err)
	withStdin(t, string(shares))
	recovered, err := AskRecovery()
	require.NoError(t, err)

	vault, err := Open(dir, passphrase)
	require.NoError(t, err)
	require.Equal(t, vault.SecretKey(), recovered)
	secret, err := vault.Get("example")
	require.NoError(t, err)
	require.Equal(t, "kept", string(secret))
	credential, err := OwnerCredential(dir, passphrase)
	require.NoError(t, err)
	require.True(t, vault.CheckPassphrase(credential))

	withStdin(t, strings.ToUpper(vault.Nsec())+"\r\n")
	recovered, err = AskRecovery()
	require.NoError(t, err)
	require.Equal(t, vault.SecretKey(), recovered)
}
