package store

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/nbd-wtf/go-nostr"
)

// deletedKey leaves out the term's letter, so that a key is the same as an author and as a recipient.
func deletedKey(id [32]byte, owner Term) []byte { return key(deletedSpace, id[:], owner[1:]) }

// wasDeleted reports whether an owner of the event has asked to delete it by id.
func (b *batch) wasDeleted(r Record) bool {
	for owner := range r.owners() {
		if r.Kind() != nostr.KindDeletion && b.read(deletedKey(r.ID(), owner)) != nil {
			return true
		}
	}
	return false
}

// noteNamed marks an absent event as named in a deletion, so that only such events pay for wasDeleted.
func (b *batch) noteNamed(id [32]byte) {
	if stored, named := b.find(id); stored == nil && !named {
		b.set(key(idSpace, id[:]), nil)
	}
}

// honourDeletion removes what a NIP-09 request names and its author owns, and bars it from returning.
// A request too large for one transaction is spread over several, and is stored and acknowledged last.
func (b *batch) honourDeletion(request Record, size int) error {
	event, err := request.Event()
	if err != nil {
		return err
	}
	var steps []deletionStep
	total := size
	for _, tag := range event.Tags {
		var step deletionStep
		switch {
		case len(tag) < 2:
		case tag[0] == "e":
			step = b.deleteByID(request, tag[1])
		case tag[0] == "a":
			step = b.deleteByAddress(request, tag[1])
		}
		if step.bar != nil {
			steps, total = append(steps, step), total+step.size()
		}
	}
	b.reserve(total)
	for _, step := range steps {
		b.reserve(step.size())
		if step.victimSize > 0 {
			b.removeID(step.victim)
		}
		step.bar()
	}
	b.reserve(size)
	return nil
}

// deletionStep is the work for one tag. It does not hold its victim, as there can be thousands.
type deletionStep struct {
	victim     [32]byte
	victimSize int // zero if there is none
	bar        func()
}

func (s deletionStep) size() int { return s.victimSize + 2*keyBytes }

func (b *batch) deleteByID(request Record, text string) (step deletionStep) {
	id, ok := ParseID(text)
	if !ok {
		return step
	}
	bar := deletedKey(id, request.author())
	step.bar = func() {
		b.set(bar, nil)
		b.noteNamed(id)
	}
	if target := b.stored(id).Record; target != nil && target.Kind() != nostr.KindDeletion {
		for owner := range target.owners() {
			if bytes.Equal(deletedKey(id, owner), bar) {
				step.victim, step.victimSize = id, writeSize(target)
			}
		}
	}
	return step
}

func (b *batch) deleteByAddress(request Record, text string) (step deletionStep) {
	kindText, rest, _ := strings.Cut(text, ":")
	pubkey, d, _ := strings.Cut(rest, ":")
	kind, err := strconv.Atoi(kindText)
	if err != nil || !hasAddress(kind) || pubkey != string(request.hexPubKey()) {
		return step
	}
	address, until := addressTerm(kind, pubkey, d), request.position().createdAt()
	state := b.addressState(address)
	state.deletedUntil = max(state.deletedUntil, until)
	step.bar = func() { b.set(key(addressSpace, address[:]), state.encode()) }
	if target := b.holder(state).Record; target != nil && target.position().createdAt() <= until {
		step.victim, step.victimSize = target.ID(), writeSize(target)
	}
	return step
}
