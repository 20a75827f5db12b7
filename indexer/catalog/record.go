package catalog

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/souk-market/souk/internal/words"
	"github.com/souk-market/souk/protocol"
)

var native = binary.NativeEndian

// record is an offer prepared for searching, as bytes that can lie outside the heap: its id, provider, price and
// date, the number of fields, where each field ends, and the fields. The hashtags come first, then the others.
type record []byte

const (
	providerAt   = 32
	priceAt      = providerAt + len(Key{})
	publishedAt  = priceAt + 8
	fieldCountAt = publishedAt + 8
	endsAt       = fieldCountAt + 4
)

// The fields after the hashtags, counted from the back.
const (
	wordsField = iota + 1
	aboutField
	nameField
	serviceField
)

func newRecord(offer Offer) record {
	folded := words.OfferText(protocol.Listing{Service: offer.Service, Name: offer.Name, About: offer.About, Tags: offer.Tags})
	fields := append(slices.Clip(offer.Tags), offer.Service, offer.Name, offer.About, folded)

	r := append(append(make(record, 0, 1024), offer.ID[:]...), offer.Provider[:]...)
	r = native.AppendUint64(native.AppendUint64(r, uint64(offer.Price)), uint64(offer.Published))
	r = native.AppendUint32(r, uint32(len(fields)))
	end := endsAt + 4*len(fields)
	for _, field := range fields {
		end += len(field)
		r = native.AppendUint32(r, uint32(end))
	}
	for _, field := range fields {
		r = append(r, field...)
	}
	return r
}

func (r record) fieldCount() int { return int(native.Uint32(r[fieldCountAt:])) }

// start is where a field begins, and the one before it ends.
func (r record) start(field int) int {
	if field == 0 {
		return endsAt + 4*r.fieldCount()
	}
	return int(native.Uint32(r[endsAt+4*(field-1):]))
}

// text lends a field for as long as the record lasts.
func (r record) text(field int) string {
	text := r[r.start(field):r.start(field+1)]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// words is the text that words.OfferText gives.
func (r record) words() string { return r.text(r.fieldCount() - wordsField) }

func (r record) id() [32]byte { return [32]byte(r) }

// lendOffer fills an offer with texts that are only lent.
func (r record) lendOffer(o *Offer) {
	fields := r.fieldCount()
	o.ID, o.Provider, o.Price, o.Published = r.id(), Key(r[providerAt:]), protocol.Msat(native.Uint64(r[priceAt:])), int64(native.Uint64(r[publishedAt:]))
	o.Service, o.Name, o.About = r.text(fields-serviceField), r.text(fields-nameField), r.text(fields-aboutField)
	o.Tags = o.Tags[:0]
	for tag := range fields - serviceField {
		o.Tags = append(o.Tags, r.text(tag))
	}
}

func (r record) copyOffer() Offer {
	fields := r.fieldCount()
	offer := Offer{Tags: make([]string, 0, fields-serviceField)}
	slices.Clone(r[:r.start(fields-wordsField)]).lendOffer(&offer)
	return offer
}
