//go:build libsecp256k1

package protocol

/*
// go-nostr compiles libsecp256k1 into the program under this tag. These are from its public headers.
#include <stddef.h>
typedef struct secp256k1_context_struct secp256k1_context;
typedef struct { unsigned char data[64]; } secp256k1_xonly_pubkey;
extern const secp256k1_context *secp256k1_context_static;
int secp256k1_xonly_pubkey_parse(const secp256k1_context *, secp256k1_xonly_pubkey *, const unsigned char *key32);
int secp256k1_schnorrsig_verify(const secp256k1_context *, const unsigned char *sig64, const unsigned char *message, size_t, const secp256k1_xonly_pubkey *);

#cgo noescape secp256k1_xonly_pubkey_parse
#cgo nocallback secp256k1_xonly_pubkey_parse
#cgo noescape secp256k1_schnorrsig_verify
#cgo nocallback secp256k1_schnorrsig_verify
*/
import "C"

import (
	"encoding/binary"
	"encoding/hex"
	"sync"

	"github.com/nbd-wtf/go-nostr"
)

// signsItsID is go-nostr's CheckSignature without the two costs that make up a seventh of it:
// hashing the event a second time, and finding the point of a key that it has seen before.
func signsItsID(event *nostr.Event) bool {
	var id, key [32]byte
	var signature [64]byte
	// CheckEvent has seen that these are hex of the right lengths.
	_, _ = hex.Decode(id[:], []byte(event.ID))
	_, _ = hex.Decode(key[:], []byte(event.PubKey))
	_, _ = hex.Decode(signature[:], []byte(event.Sig))
	point, onCurve := pointOf(key)
	return onCurve && C.secp256k1_schnorrsig_verify(C.secp256k1_context_static, (*C.uchar)(&signature[0]), (*C.uchar)(&id[0]), C.size_t(len(id)), &point) == 1
}

// recentKeys has, in 3 MiB, the last key seen with each value of its first bits.
var recentKeys [1 << 15]struct {
	sync.Mutex
	filled bool
	key    [32]byte
	point  C.secp256k1_xonly_pubkey
}

func pointOf(key [32]byte) (point C.secp256k1_xonly_pubkey, onCurve bool) {
	recent := &recentKeys[int(binary.BigEndian.Uint16(key[:]))%len(recentKeys)]
	recent.Lock()
	defer recent.Unlock()
	if recent.filled && recent.key == key {
		return recent.point, true
	}
	if C.secp256k1_xonly_pubkey_parse(C.secp256k1_context_static, &point, (*C.uchar)(&key[0])) != 1 {
		return point, false
	}
	recent.filled, recent.key, recent.point = true, key, point
	return point, true
}
