package store

import (
	"cmp"
	"fmt"

	"github.com/dgraph-io/badger/v4"
	"github.com/nbd-wtf/go-nostr"
)

// add is the one way into the store, for events that are published, imported, mirrored or unbanned.
func (b *batch) add(p Prepared) error {
	r := p.Record
	switch stored, named := b.find(r.ID()); {
	case b.store.rules.bans(r):
		return ErrBanned
	case r.expired(cmp.Or(b.logTime, b.now)):
		return ErrExpired
	case stored != nil:
		return ErrDuplicate
	case named && b.wasDeleted(r):
		return ErrDeleted
	case b.freeDisk < b.store.opts.MinFreeDisk:
		return ErrDiskFull
	}
	size := writeSize(r) + len(p.digest)
	var replaced placed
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
	if replaced.Record != nil { // second, so that the follower never finds the address empty
		b.remove(replaced)
	}
	return nil
}

// writeSize bounds the bytes of all the keys that a record has.
func writeSize(r Record) int { return (r.termCount() + 9) * keyBytes }

// placed is a stored record and where it lies.
type placed struct {
	Record
	at pointer
}

// find is locate, with an error left to fail the batch.
func (b *batch) find(id [32]byte) (_ *pointer, named bool) {
	p, named, err := b.locate(id)
	b.fail(err)
	return p, named
}

// stored returns a nil Record for an event that is absent.
func (b *batch) stored(id [32]byte) placed {
	if p, _ := b.find(id); p != nil {
		return placed{b.fetch(*p), *p}
	}
	return placed{}
}

// addressState is what an address remembers even when no version is stored,
// so that deleting a listing cannot bring back an old price.
type addressState struct {
	newest       position // of any version ever stored, or noPosition
	deletedUntil nostr.Timestamp
}

// noPosition sorts after every event.
var noPosition = position{0xff}

func (b *batch) addressState(address Term) addressState {
	value := b.read(key(addressSpace, address[:]))
	if value == nil {
		return addressState{noPosition, -1}
	}
	return addressState{position(value), nostr.Timestamp(bigEndian.Uint64(value[positionSize:]))}
}

func (a addressState) encode() []byte {
	return bigEndian.AppendUint64(a.newest[:], uint64(a.deletedUntil))
}

func (b *batch) holder(a addressState) placed {
	if a.newest == noPosition {
		return placed{}
	}
	return b.stored(a.newest.id())
}

// takeAddress returns the version that r replaces.
func (b *batch) takeAddress(r Record, size int) (old placed, err error) {
	address := r.address()
	state := b.addressState(address)
	switch {
	case r.position().createdAt() <= state.deletedUntil:
		return old, ErrDeleted
	case state.newest.compare(r.position()) < 0:
		return old, ErrSuperseded
	}
	if old = b.holder(state); old.Record != nil {
		size += writeSize(old.Record)
	} else if b.maxAddresses > 0 && b.addressCount(r) >= b.maxAddresses && string(r.hexPubKey()) != b.store.opts.Unlimited {
		return old, Refusal(fmt.Sprintf("blocked: a key may keep %d events of kind %d here; delete one first", b.maxAddresses, r.Kind()))
	}
	b.reserve(size)
	state.newest = *r.position()
	b.set(key(addressSpace, address[:]), state.encode())
	return old, nil
}

// addressCount is how many addressable events of r's kind its author has.
func (b *batch) addressCount(r Record) int {
	if !nostr.IsAddressableKind(r.Kind()) {
		return 0
	}
	authors := newList(r.author(), r.kind())
	count, known := b.counts[authors]
	if !known {
		if value := b.read(key(countSpace, authors[:])); value != nil {
			count = int(bigEndian.Uint64(value))
		}
		b.counts[authors] = count
	}
	return count
}

func (b *batch) countAddress(r Record, delta int) {
	if nostr.IsAddressableKind(r.Kind()) {
		authors, count := newList(r.author(), r.kind()), b.addressCount(r)+delta
		b.counts[authors] = count
		b.set(key(countSpace, authors[:]), bigEndian.AppendUint64(nil, uint64(count)))
	}
}

// place writes a record to the journal and points its id and its lists there.
func (b *batch) place(r Record) pointer {
	id, at := r.ID(), b.append(r)
	value := append(at[:], r[:timeSize]...)
	b.set(key(idSpace, id[:]), value)
	var flags byte
	if r.expires() != 0 {
		flags = mayExpire
	}
	for l := range r.lists() {
		b.setEntry(&badger.Entry{Key: key(listSpace, l[:], r.position()[:]), Value: value[:len(at)], UserMeta: flags})
	}
	return at
}

func (b *batch) insert(p Prepared) {
	r := p.Record
	at := b.place(r)
	if r.expires() != 0 {
		b.set(expiryKey(r), nil)
	}
	if id := r.ID(); p.digest != nil {
		b.set(key(digestSpace, id[:]), p.digest)
	}
	b.countAddress(r, +1)
	b.markDigests()
	b.noteKind(r.kind())
	b.changes = append(b.changes, change{what: added, record: r, at: at, digest: p.digest})
}

// remove is the one way out of the store. The caller has reserved its writeSize.
func (b *batch) remove(old placed) {
	r, id := old.Record, old.ID()
	for l := range r.lists() {
		b.delete(key(listSpace, l[:], r.position()[:]))
	}
	b.delete(key(idSpace, id[:]))
	b.bury(old.at)
	if r.expires() != 0 {
		b.delete(expiryKey(r))
	}
	digest := b.read(key(digestSpace, id[:]))
	if digest != nil {
		b.delete(key(digestSpace, id[:]))
	}
	b.countAddress(r, -1)
	b.changes = append(b.changes, change{what: removed, record: r, digest: digest})
}

// removeID removes the event if it is stored.
func (b *batch) removeID(id [32]byte) {
	if old := b.stored(id); old.Record != nil {
		b.reserve(writeSize(old.Record))
		b.remove(old)
	}
}

func expiryKey(r Record) []byte {
	return key(expirySpace, r[expiresAt:addressAt], r[timeSize:positionSize])
}
