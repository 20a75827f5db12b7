package protocol

import (
	"errors"

	"github.com/nbd-wtf/go-nostr"
)

// Reasons for which CheckEvent refuses an event.
var (
	ErrMalformed    = errors.New("id, pubkey and sig must be lower-case hex of the right length")
	ErrWrongID      = errors.New("the id is not the hash of the event")
	ErrBadSignature = errors.New("the signature is wrong")
)

// CheckEvent verifies an event's id and signature.
func CheckEvent(event *nostr.Event) error {
	// The signature check takes the lengths on trust, so the shape comes first.
	if !IsHex(event.ID, 32) || !IsHex(event.PubKey, 32) || !IsHex(event.Sig, 64) {
		return ErrMalformed
	}
	if !event.CheckID() {
		return ErrWrongID
	}
	if !signsItsID(event) {
		return ErrBadSignature
	}
	return nil
}

// Sign sets an event's author, id and signature.
func Sign(event *nostr.Event, secretKey string) error {
	// go-nostr's own errors quote the key.
	if !IsHex(secretKey, 32) || event.Sign(secretKey) != nil {
		return errors.New("the secret key is not a valid key in lower-case hex")
	}
	return nil
}
