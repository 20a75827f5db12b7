// Package nip77 guards go-nostr's negentropy code, for the relay and its client alike.
package nip77

import "github.com/nbd-wtf/go-nostr/nip77/negentropy"

// IsWellFormed checks every length in a message, as the library allocates and slices by them unchecked.
func IsWellFormed(message []byte) bool {
	const version1, idSize = 0x61, 32
	if len(message) == 0 || message[0] != version1 {
		return len(message) > 0 // the library deals with other versions
	}
	rest, ok := message[1:], true
	number := func() (n int) {
		for size := 0; size < 7 && size < len(rest); size++ {
			if n = n<<7 | int(rest[size]&0x7f); rest[size] < 0x80 {
				rest = rest[size+1:]
				return n
			}
		}
		ok = false
		return 0
	}
	skip := func(size int) {
		if ok = ok && size <= len(rest); ok {
			rest = rest[size:]
		}
	}
	for ok && len(rest) > 0 {
		number() // the bound's time
		prefix := number()
		skip(prefix)
		ok = ok && prefix <= idSize
		switch mode := number(); mode {
		case int(negentropy.SkipMode):
		case int(negentropy.FingerprintMode):
			skip(negentropy.FingerprintSize)
		case int(negentropy.IdListMode):
			skip(number() * idSize)
		default:
			return false
		}
	}
	return ok
}
