package keys

import (
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/bech32"
	"github.com/stretchr/testify/require"
)

func TestAnyThreeSharesRecoverTheKey(t *testing.T) {
	vault, _ := newTestVault(t)
	shares, err := vault.Shares()
	require.NoError(t, err)
	require.Len(t, shares, 5)
	for a := range shares {
		for b := range a {
			_, err := Combine([]string{shares[a], shares[b], shares[a]})
			require.ErrorIs(t, err, ErrTooFewShares)
			require.ErrorContains(t, err, "2 different ones given, and 3 of the 5 are needed")
			for c := range b {
				key, err := Combine([]string{strings.ToUpper(shares[a]), " " + shares[b][:20] + " - " + shares[b][20:] + "\r", shares[c]})
				require.NoError(t, err)
				require.Equal(t, vault.SecretKey(), key)
			}
		}
	}
}

func TestBadSharesGiveAnErrorAndNeverAKey(t *testing.T) {
	vault, _ := newTestVault(t)
	shares, err := vault.Shares()
	require.NoError(t, err)
	for i := len(sharePrefix) + 1; i < len(shares[1]); i++ {
		typo := "q"
		if shares[1][i] == 'q' {
			typo = "p"
		}
		for _, slip := range []string{typo, ""} {
			_, err := Combine([]string{shares[0], shares[1][:i] + slip + shares[1][i+1:], shares[2]})
			require.ErrorContains(t, err, "share 2 of those given is mistyped")
		}
	}

	other, err := vault.Shares()
	require.NoError(t, err)
	_, err = Combine([]string{shares[0], shares[1], other[2]})
	require.ErrorContains(t, err, "another backup")

	_, words, err := bech32.DecodeNoLimit(shares[2])
	require.NoError(t, err)
	words[50] ^= 1
	forged, err := bech32.EncodeM(sharePrefix, words)
	require.NoError(t, err)
	_, err = Combine([]string{shares[0], shares[1], forged})
	require.ErrorContains(t, err, "altered")
}

func TestRestoreReplacesAForgottenPassphraseAndKeepsSecrets(t *testing.T) {
	vault, dir := newTestVault(t)
	require.NoError(t, vault.Put("lnd", []byte("macaroon")))
	stranger, _ := newTestVault(t)
	_, err := Restore(dir, stranger.SecretKey(), "a new passphrase")
	require.ErrorIs(t, err, ErrKeyExists)

	for _, target := range []string{t.TempDir(), dir} {
		_, err = Restore(target, vault.SecretKey(), "a new passphrase")
		require.NoError(t, err)
		restored, err := Open(target, "a new passphrase")
		require.NoError(t, err)
		require.Equal(t, vault.Derive("l402"), restored.Derive("l402"))
	}
	secret, err := vault.Get("lnd")
	require.NoError(t, err)
	require.Equal(t, "macaroon", string(secret))
}

func FuzzCombine(f *testing.F) {
	vault, _ := newTestVault(f)
	shares, err := vault.Shares()
	require.NoError(f, err)
	_, words, err := bech32.DecodeNoLimit(shares[2])
	require.NoError(f, err)
	f.Add(words)
	f.Fuzz(func(t *testing.T, words []byte) {
		share, _ := bech32.EncodeM(sharePrefix, words)
		if key, err := Combine([]string{shares[0], shares[1], share}); err == nil {
			require.Equal(t, vault.SecretKey(), key)
		}
	})
}
