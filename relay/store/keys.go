package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/nbd-wtf/go-nostr"
)

var bigEndian = binary.BigEndian

// The first byte of a key says what follows, and what the value is.
const (
	addressSpace    = 'A' // address term → addressState
	countSpace      = 'C' // author's list → number of addressable events in it
	digestSpace     = 'D' // id → the follower's digest
	expirySpace     = 'E' // time, id → nothing
	idSpace         = 'I' // id → pointer and time, or nothing if the event is absent and someone has asked to delete it
	kindSpace       = 'K' // kind → nothing
	listSpace       = 'L' // list, position → pointer
	metaSpace       = 'M'
	quarantineSpace = 'Q' // id → a banned Record
	ruleSpace       = 'R' // rule set, subject → note
	segmentSpace    = 'S' // segment → usage
	deletedSpace    = 'X' // id, hash of the key that asked → nothing
)

var (
	formatKey        = key(metaSpace, []byte("format"))
	digestVersionKey = key(metaSpace, []byte("digest-version"))
)

// mayExpire flags the list entries of events that have an expiry.
const mayExpire = 1

func key(space byte, parts ...[]byte) []byte {
	size := 1
	for _, part := range parts {
		size += len(part)
	}
	joined := append(make([]byte, 0, size), space)
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}

// Term is something that events are looked up by: a tag's letter, or one of
// the marks below, then 120 bits of the value's SHA-256. Its fixed size means
// that values of any length are indexed and none is a prefix of another.
type Term [termSize]byte

const (
	termSize = 16

	authorMark  = '@'
	addressMark = '='
	idMark      = '#'
	kindMark    = '$'
)

func newTerm(letter byte, value string) (term Term) {
	var short [128]byte // spares most values an allocation
	sum := sha256.Sum256(append(short[:0], value...))
	term[0] = letter
	copy(term[1:], sum[:])
	return term
}

func addressTerm(kind int, pubkey, d string) Term {
	return newTerm(addressMark, strconv.Itoa(kind)+":"+pubkey+":"+d)
}

func idTerm(id [32]byte) Term {
	id[0] = idMark
	return Term(id[:termSize])
}

func kindTerm(kind uint16) Term { return Term{kindMark, byte(kind >> 8), byte(kind)} }

func compareTerms(a, b Term) int { return bytes.Compare(a[:], b[:]) }

func sortedTerms(terms []Term) []Term {
	slices.SortFunc(terms, compareTerms)
	return slices.Compact(terms)
}

// list names the events of one kind that have one term. The zero Term's list holds the whole kind.
type list [termSize + 2]byte

func newList(term Term, kind uint16) (l list) {
	copy(l[:], term[:])
	bigEndian.PutUint16(l[termSize:], kind)
	return l
}

// position is an event's inverted time and its id, so that byte order is
// NIP-01's order: newest first, and the lowest id first among equals.
type position [positionSize]byte

const (
	timeSize     = 8
	positionSize = timeSize + 32
)

func newPosition(createdAt nostr.Timestamp, id [32]byte) (p position) {
	bigEndian.PutUint64(p[:], uint64(math.MaxInt64-createdAt))
	copy(p[timeSize:], id[:])
	return p
}

func (p *position) createdAt() nostr.Timestamp {
	return math.MaxInt64 - nostr.Timestamp(bigEndian.Uint64(p[:]))
}

func (p *position) id() [32]byte { return [32]byte(p[timeSize:]) }

func (p *position) compare(other *position) int { return bytes.Compare(p[:], other[:]) }

func timeBytes(t nostr.Timestamp) []byte { return bigEndian.AppendUint64(nil, uint64(t)) }
