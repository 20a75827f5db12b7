package protocol

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip44"
)

const (
	// MaxBackdating is how far NIP-59 moves a wrap's date into the past, to hide when it was sent.
	MaxBackdating = 48 * time.Hour
	// wrapLifetime counts from the false date, so the expiry gives nothing away.
	wrapLifetime = MaxBackdating + 24*time.Hour
)

// Wrap encrypts an unsigned event from secretKey's owner to recipient, as a NIP-59 gift wrap.
func Wrap(rumor *nostr.Event, secretKey, recipient string) (*nostr.Event, error) {
	sender, err := nostr.GetPublicKey(secretKey)
	if err != nil {
		return nil, errors.New("the secret key is not valid")
	}
	inner := *rumor
	inner.PubKey = sender
	inner.ID = inner.GetID()

	seal := &nostr.Event{Kind: KindSeal, CreatedAt: backdate(rumor.CreatedAt), Tags: nostr.Tags{}}
	if err := encryptInto(seal, &inner, secretKey, recipient); err != nil {
		return nil, err
	}
	wrap := &nostr.Event{Kind: KindGiftWrap, CreatedAt: backdate(rumor.CreatedAt)}
	expiry := wrap.CreatedAt.Time().Add(wrapLifetime).Unix()
	wrap.Tags = nostr.Tags{{"p", recipient}, {"expiration", strconv.FormatInt(expiry, 10)}}
	if err := encryptInto(wrap, seal, nostr.GeneratePrivateKey(), recipient); err != nil {
		return nil, err
	}
	return wrap, nil
}

// Unwrap opens a gift wrap. The PubKey of the event it returns is the proven sender.
func Unwrap(wrap *nostr.Event, secretKey string) (*nostr.Event, error) {
	seal, err := decryptFrom(wrap, KindGiftWrap, secretKey)
	if err != nil {
		return nil, fmt.Errorf("open the wrap: %w", err)
	}
	if err := CheckEvent(seal); err != nil {
		return nil, fmt.Errorf("check the seal: %w", err)
	}
	rumor, err := decryptFrom(seal, KindSeal, secretKey)
	if err != nil {
		return nil, fmt.Errorf("open the seal: %w", err)
	}
	if rumor.PubKey != seal.PubKey {
		return nil, errors.New("the message names a sender who did not seal it")
	}
	rumor.ID = rumor.GetID()
	return rumor, nil
}

func encryptInto(outer, inner *nostr.Event, secretKey, recipient string) error {
	key, err := nip44.GenerateConversationKey(recipient, secretKey)
	if err != nil {
		return errors.New("the recipient's key or our own is not valid")
	}
	if outer.Content, err = nip44.Encrypt(inner.String(), key); err != nil {
		return fmt.Errorf("encrypt the message: %w", err)
	}
	return Sign(outer, secretKey)
}

func decryptFrom(outer *nostr.Event, kind int, secretKey string) (*nostr.Event, error) {
	if err := wantKind(outer, kind); err != nil {
		return nil, err
	}
	// Go's base64 skips line ends, and nip44.Decrypt panics if that leaves nothing.
	if strings.ContainsAny(outer.Content, "\r\n") {
		return nil, errors.New("its content is not base64")
	}
	key, err := nip44.GenerateConversationKey(outer.PubKey, secretKey)
	if err != nil {
		return nil, errors.New("the sender's key or our own is not valid")
	}
	plain, err := nip44.Decrypt(outer.Content, key)
	if err != nil {
		return nil, err
	}
	inner, err := DecodeEvent([]byte(plain))
	if err != nil {
		return nil, errors.New("it holds no Nostr event")
	}
	return inner, nil
}

func backdate(date nostr.Timestamp) nostr.Timestamp {
	seconds, _ := rand.Int(rand.Reader, big.NewInt(int64(MaxBackdating/time.Second)))
	return date - nostr.Timestamp(seconds.Int64())
}
