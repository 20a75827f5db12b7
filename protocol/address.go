package protocol

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
)

// Address names a listing across its versions.
type Address struct {
	Provider string // public key in hex
	Service  string // the listing's d tag
}

var addressPrefix = strconv.Itoa(KindListing) + ":"

func (a Address) String() string { return addressPrefix + a.Provider + ":" + a.Service }

// AddressOf names the listing of which a kind 31990 event is a version.
func AddressOf(listing *nostr.Event) Address { return Address{listing.PubKey, Identifier(listing)} }

// ParseAddress reads "31990:<key>:<service>", with the key in hex or as an npub, or an naddr.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "nostr:")
	if strings.HasPrefix(text, "naddr1") {
		if pointer := decodeNaddr(text); pointer.Kind == KindListing {
			text = Address{pointer.PublicKey, pointer.Identifier}.String()
		}
	}
	address, err := splitAddress(text)
	if err != nil {
		return Address{}, err
	}
	address.Provider, err = ParsePubKey(address.Provider)
	return address, err
}

// decodeNaddr returns the zero pointer for a malformed naddr.
func decodeNaddr(text string) (pointer nostr.EntityPointer) {
	defer func() { _ = recover() }() // go-nostr believes the lengths inside one
	if _, value, err := nip19.Decode(text); err == nil {
		pointer, _ = value.(nostr.EntityPointer)
	}
	return pointer
}

// exactAddress reads an address as it stands in a tag.
func exactAddress(text string) (Address, error) {
	address, err := splitAddress(text)
	if err != nil {
		return Address{}, err
	}
	_, err = exactPubKey(address.Provider)
	return address, err
}

func splitAddress(text string) (Address, error) {
	rest, isListing := strings.CutPrefix(text, addressPrefix)
	provider, service, complete := strings.Cut(rest, ":")
	if !isListing || !complete {
		return Address{}, fmt.Errorf("%.20q… is not a listing's address, which reads %s<provider>:<service>", text, addressPrefix)
	}
	return Address{provider, service}, nil
}
