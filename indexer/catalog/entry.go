package catalog

import (
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"github.com/souk-market/souk/internal/words"
	"github.com/souk-market/souk/protocol"
)

var native = binary.NativeEndian

// entry is an offer prepared for searching, as bytes that can lie outside the heap: its id, its provider,
// the number of fields, where each field ends, and the fields. The hashtags come first, then the others.
type entry []byte

const (
	providerAt   = 32
	fieldCountAt = providerAt + len(Key{})
	endsAt       = fieldCountAt + 4
)

// The fields after the hashtags, counted from the back.
const (
	termsField = iota + 1
	wordsField
	aboutField
	nameField
	serviceField
)

func newEntry(offer Offer) entry {
	folded := words.OfferText(protocol.Listing{Service: offer.Service, Name: offer.Name, About: offer.About, Tags: offer.Tags})
	fields := append(slices.Clip(offer.Tags), offer.Service, offer.Name, offer.About, folded, string(encodeTerms(offer, folded)))

	e := append(append(make(entry, 0, 1024), offer.ID[:]...), offer.Provider[:]...)
	e = native.AppendUint32(e, uint32(len(fields)))
	end := endsAt + 4*len(fields)
	for _, field := range fields {
		end += len(field)
		e = native.AppendUint32(e, uint32(end))
	}
	for _, field := range fields {
		e = append(e, field...)
	}
	return e
}

func encodeTerms(offer Offer, folded string) []byte {
	terms := append(make([]term, 0, 64), providerTerm(offer.Provider))
	for _, tag := range offer.Tags {
		terms = append(terms, tagTerm(tag))
	}
	for word := range strings.FieldsSeq(folded) {
		terms = append(terms, wordTerm(word))
	}
	slices.Sort(terms)
	encoded := make([]byte, 0, termSize*len(terms))
	for _, t := range slices.Compact(terms) {
		encoded = native.AppendUint32(encoded, uint32(t))
	}
	return encoded
}

func (e entry) fieldCount() int { return int(native.Uint32(e[fieldCountAt:])) }

// start is where a field begins, and the one before it ends.
func (e entry) start(field int) int {
	if field == 0 {
		return endsAt + 4*e.fieldCount()
	}
	return int(native.Uint32(e[endsAt+4*(field-1):]))
}

func (e entry) size() int { return e.start(e.fieldCount()) }

// text lends a field for as long as the entry's segment is reachable.
func (e entry) text(field int) string {
	text := e[e.start(field):e.start(field+1)]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// words is the text that words.OfferText gives.
func (e entry) words() string { return e.text(e.fieldCount() - wordsField) }

func (e entry) terms(yield func(term) bool) {
	for at, end := e.start(e.fieldCount()-termsField), e.size(); at < end && yield(term(native.Uint32(e[at:]))); {
		at += termSize
	}
}

// lendOffer fills an offer with texts that are only lent.
func (e entry) lendOffer(r *row, o *Offer) {
	fields := e.fieldCount()
	o.ID, o.Provider, o.Price, o.Published = [32]byte(e), Key(e[providerAt:]), r.price, r.published
	o.Service, o.Name, o.About = e.text(fields-serviceField), e.text(fields-nameField), e.text(fields-aboutField)
	o.Tags = o.Tags[:0]
	for tag := range fields - serviceField {
		o.Tags = append(o.Tags, e.text(tag))
	}
}

func (e entry) copyOffer(r *row) Offer {
	fields := e.fieldCount()
	offer := Offer{Tags: make([]string, 0, fields-serviceField)}
	slices.Clone(e[:e.start(fields-wordsField)]).lendOffer(r, &offer)
	return offer
}
