//go:build !libsecp256k1

package protocol

import "github.com/nbd-wtf/go-nostr"

func signsItsID(event *nostr.Event) bool {
	valid, _ := event.CheckSignature()
	return valid
}
