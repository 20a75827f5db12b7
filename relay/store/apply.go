package store

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

// add is the one way into the store, for events that are published, imported, mirrored or unbanned.
func (b *batch) add(p Prepared) error {
	r := p.Record
	id := r.ID()
	switch {
	case b.store.rules.bans(r):
		return ErrBanned
	case r.expired(b.now):
		return ErrExpired
	case b.read(key(idSpace, id[:])) != nil:
		return ErrDuplicate
	case b.wasDeleted(r):
		return ErrDeleted
	case b.freeDisk < b.store.opts.MinFreeDisk:
		return ErrDiskFull
	}
	size := writeSize(r) + len(r) + len(p.digest)
	var replaced Record
	var err error
	switch {
	case r.Kind() == nostr.KindDeletion:
		err = b.honourDeletion(r, size)
	case hasAddress(r.Kind()):
		replaced, err = b.takeAddress(r, size)
	default:
		b.reserve(size)
	}
	if err != nil {
		return err
	}
	b.insert(p)
	if replaced != nil { // second, so that the follower never finds the address empty
		b.remove(replaced)
	}
	return nil
}

// writeSize bounds the bytes of all the keys that a record has.
func writeSize(r Record) int { return (r.termCount() + 9) * (keyBytes + termSize) }

func (b *batch) wasDeleted(r Record) bool {
	if r.Kind() == nostr.KindDeletion {
		return false
	}
	for owner := range r.owners() {
		if b.read(deletedKey(r.ID(), owner)) != nil {
			return true
		}
	}
	return hasAddress(r.Kind()) && b.deletedUntil(r.address()) >= r.position().createdAt()
}

// deletedKey leaves out the term's letter, so that a key is the same as an author and as a recipient.
func deletedKey(id [32]byte, owner Term) []byte { return key(deletedSpace, id[:], owner[1:]) }

func (b *batch) deletedUntil(address Term) nostr.Timestamp {
	if until := b.read(key(deletedAddressSpace, address[:])); until != nil {
		return nostr.Timestamp(bigEndian.Uint64(until))
	}
	return -1
}

// holder returns the newest position that an address has had, and the record there if it is still stored.
func (b *batch) holder(address, author Term, kind uint16) (*position, Record) {
	newest := b.read(key(addressSpace, address[:]))
	if newest == nil {
		return nil, nil
	}
	record, err := b.at(newList(author, kind), (*position)(newest))
	b.fail(err)
	return (*position)(newest), record
}

// takeAddress returns the version that r replaces. An address remembers its newest
// version even when that is gone, so deleting a listing cannot bring back an old price.
func (b *batch) takeAddress(r Record, size int) (Record, error) {
	address := r.address()
	newest, old := b.holder(address, r.author(), r.kind())
	opts := &b.store.opts
	switch {
	case newest != nil && newest.compare(r.position()) < 0:
		return nil, ErrSuperseded
	case old != nil:
		b.reserve(size + writeSize(old))
	case opts.MaxAddresses > 0 && b.addressCount(r) >= uint64(opts.MaxAddresses) && string(r.hexPubKey()) != opts.Unlimited:
		return nil, Refusal(fmt.Sprintf("blocked: a key may keep %d events of kind %d here; delete one first", opts.MaxAddresses, r.Kind()))
	default:
		b.reserve(size)
	}
	b.set(key(addressSpace, address[:]), r.position()[:])
	return old, nil
}

func countKey(r Record) []byte {
	home := r.home()
	return key(countSpace, home[:])
}

func (b *batch) addressCount(r Record) uint64 {
	if nostr.IsAddressableKind(r.Kind()) {
		if count := b.read(countKey(r)); count != nil {
			return bigEndian.Uint64(count)
		}
	}
	return 0
}

func (b *batch) countAddress(r Record, delta int) {
	if nostr.IsAddressableKind(r.Kind()) {
		b.set(countKey(r), bigEndian.AppendUint64(nil, b.addressCount(r)+uint64(delta)))
	}
}

// honourDeletion removes what a NIP-09 request names and its author owns, and bars it from returning.
// A request too large for one transaction is spread over several, and is stored and acknowledged last.
func (b *batch) honourDeletion(request Record, size int) error {
	event, err := request.Event()
	if err != nil {
		return err
	}
	bars := map[string][]byte{}
	victims := map[[32]byte]int{} // the bytes that removing each one takes
	for _, tag := range event.Tags {
		var victim Record
		switch {
		case len(tag) < 2:
		case tag[0] == "e":
			victim = b.nameByID(request, tag[1], bars)
		case tag[0] == "a":
			victim = b.nameByAddress(request, tag[1], bars)
		}
		if victim != nil {
			victims[victim.ID()] = writeSize(victim)
		}
	}
	size += len(bars) * (keyBytes + timeSize)
	total := size
	for _, bytes := range victims {
		total += bytes
	}
	b.reserve(total)
	for id := range victims {
		b.removeID(id)
	}
	b.reserve(size)
	for key, value := range bars {
		b.set([]byte(key), value)
	}
	return nil
}

func (b *batch) nameByID(request Record, text string, bars map[string][]byte) Record {
	id, ok := ParseID(text)
	if !ok {
		return nil
	}
	bar := deletedKey(id, request.author())
	bars[string(bar)] = nil
	target, err := b.byID(id)
	if b.fail(err); target == nil || target.Kind() == nostr.KindDeletion {
		return nil
	}
	for owner := range target.owners() {
		if bytes.Equal(deletedKey(id, owner), bar) {
			return target
		}
	}
	return nil
}

func (b *batch) nameByAddress(request Record, text string, bars map[string][]byte) Record {
	kindText, rest, _ := strings.Cut(text, ":")
	pubkey, d, _ := strings.Cut(rest, ":")
	kind, err := strconv.Atoi(kindText)
	if err != nil || !hasAddress(kind) || pubkey != string(request.hexPubKey()) {
		return nil
	}
	address, until := addressTerm(kind, pubkey, d), request.position().createdAt()
	if until > b.deletedUntil(address) {
		bars[string(key(deletedAddressSpace, address[:]))] = timeBytes(until)
	}
	if _, target := b.holder(address, request.author(), uint16(kind)); target != nil && target.position().createdAt() <= until {
		return target
	}
	return nil
}

func (b *batch) insert(p Prepared) {
	r := p.Record
	id, home := r.ID(), r.home()
	var flags byte
	if r.expires() != 0 {
		flags = mayExpire
		b.set(expiryKey(r), nil)
	}
	for l := range r.lists() {
		e := &badger.Entry{Key: key(listSpace, l[:], r.position()[:]), Value: home[:termSize], UserMeta: flags}
		if l == home {
			e.Value, e.UserMeta = r, flags|holdsRecord
		}
		b.setEntry(e)
	}
	b.set(key(idSpace, id[:]), append(home[:], r[:timeSize]...))
	if p.digest != nil {
		b.set(key(digestSpace, id[:]), p.digest)
	}
	b.countAddress(r, +1)
	b.noteKind(r.kind())
	b.markDigests()
	b.changes = append(b.changes, change{record: r, digest: p.digest})
}

// remove is the one way out of the store. The caller has reserved its writeSize.
func (b *batch) remove(r Record) {
	id := r.ID()
	for l := range r.lists() {
		b.delete(key(listSpace, l[:], r.position()[:]))
	}
	b.delete(key(idSpace, id[:]))
	if r.expires() != 0 {
		b.delete(expiryKey(r))
	}
	digest := b.read(key(digestSpace, id[:]))
	if digest != nil {
		b.delete(key(digestSpace, id[:]))
	}
	b.countAddress(r, -1)
	b.changes = append(b.changes, change{record: r, digest: digest, removed: true})
}

// removeID removes the event if it is stored.
func (b *batch) removeID(id [32]byte) {
	r, err := b.byID(id)
	if b.fail(err); r != nil {
		b.reserve(writeSize(r))
		b.remove(r)
	}
}

func expiryKey(r Record) []byte {
	return key(expirySpace, r[expiresAt:addressAt], r[timeSize:positionSize])
}
