package keys

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcutil/bech32"
	"github.com/cloudflare/circl/group"
	"github.com/cloudflare/circl/secretsharing"
)

// A backup is ShareCount shares, of which any SharesNeeded recover the key.
const (
	ShareCount   = 5
	SharesNeeded = 3
)

// ErrTooFewShares says that the shares are sound, but more are needed.
var ErrTooFewShares = errors.New("too few shares")

// A share is bech32m of: version, backup id, share number, value. The shared
// secret is a P-384 scalar, which has room for a digest beside the key.
const (
	sharePrefix = "soukshare"
	backupIDEnd = 1 + 4
	scalarSize  = 48
	shareSize   = backupIDEnd + 1 + scalarSize
	keyOffset   = scalarSize - 32
)

var field = group.P384

// Shares splits the Nostr key anew. Shares from different calls do not combine.
func (v *Vault) Shares() ([]string, error) {
	secret := field.NewScalar()
	if err := secret.UnmarshalBinary(withDigest(v.secretKey())); err != nil {
		return nil, err
	}
	header := make([]byte, backupIDEnd)
	rand.Read(header)
	header[0] = formatVersion
	texts := make([]string, ShareCount)
	for i, share := range secretsharing.New(rand.Reader, SharesNeeded-1, secret).Share(ShareCount) {
		value, err := share.Value.MarshalBinary()
		if err != nil {
			return nil, err
		}
		words, err := bech32.ConvertBits(slices.Concat(header, []byte{byte(i + 1)}, value), 8, 5, true)
		if err != nil {
			return nil, err
		}
		if texts[i], err = bech32.EncodeM(sharePrefix, words); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// withDigest starts with a zero byte to stay below the order of the field.
func withDigest(key []byte) []byte {
	digest := sha256.Sum256(key)
	return slices.Concat([]byte{0}, digest[:keyOffset-1], key)
}

// Combine returns the secret key (hex) that the shares hold. Letter case,
// spaces and dashes do not matter. It never returns a wrong key.
func Combine(texts []string) (string, error) {
	var shares []secretsharing.Share
	var backupID []byte
	for i, text := range texts {
		id, share, err := parseShare(text)
		switch {
		case err != nil:
			return "", fmt.Errorf("share %d of those given %w", i+1, err)
		case backupID != nil && !bytes.Equal(id, backupID):
			return "", fmt.Errorf("share %d of those given is from another backup than the first", i+1)
		case !slices.ContainsFunc(shares, func(seen secretsharing.Share) bool { return seen.ID.IsEqual(share.ID) }):
			backupID, shares = id, append(shares, share)
		}
	}
	if len(shares) < SharesNeeded {
		return "", fmt.Errorf("%w: %d different ones given, and %d of the %d are needed", ErrTooFewShares, len(shares), SharesNeeded, ShareCount)
	}
	secret, err := secretsharing.Recover(SharesNeeded-1, shares)
	if err != nil {
		return "", err
	}
	value, err := secret.MarshalBinary()
	if err != nil || !bytes.Equal(value, withDigest(value[keyOffset:])) {
		return "", errors.New("the shares do not fit together, so one was altered; try another three")
	}
	return hex.EncodeToString(value[keyOffset:]), nil
}

func parseShare(text string) (backupID []byte, share secretsharing.Share, err error) {
	text = strings.ReplaceAll(strings.Join(strings.Fields(strings.ToLower(text)), ""), "-", "")
	if !strings.HasPrefix(text, sharePrefix+"1") {
		return nil, share, fmt.Errorf("does not start with %s1; recovery takes %d shares", sharePrefix, SharesNeeded)
	}
	mistyped := errors.New("is mistyped; compare it with the original, character by character")
	_, words, err := bech32.DecodeNoLimit(text)
	if err != nil { // its text would quote part of the share
		return nil, share, mistyped
	}
	data, err := bech32.ConvertBits(words, 5, 8, false)
	if err == nil && len(data) > 0 && data[0] > formatVersion {
		return nil, share, errors.New("was made by a newer souk-pod; upgrade to use it")
	}
	if err != nil || len(data) != shareSize || data[backupIDEnd] == 0 {
		return nil, share, mistyped
	}
	share = secretsharing.Share{ID: field.NewScalar().SetUint64(uint64(data[backupIDEnd])), Value: field.NewScalar()}
	if share.Value.UnmarshalBinary(data[backupIDEnd+1:]) != nil {
		return nil, share, mistyped
	}
	return data[:backupIDEnd], share, nil
}
