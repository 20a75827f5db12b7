package indexer

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/reputation"
)

// digestFormat must change with the layout of a digest, and with any rule that
// decides what is in one. The store then digests its events again.
const digestFormat = "2"

// A digest's first byte says what it describes.
const (
	reviewDigest    = 'r'
	offerDigest     = 'o'
	profileDigest   = 'p'
	assertionDigest = 'a'
)

// The catalogue keeps this much of a listing, in characters. The event stays whole.
const (
	longestName    = 200
	longestAbout   = 2000
	longestHashtag = 100
	mostHashtags   = 64
)

// payment names a (provider, buyer, payment hash), of which one review counts.
type payment [16]byte

func paymentOf(quote protocol.Quote) payment {
	sum := sha256.Sum256(append([]byte(quote.Listing.Provider+quote.Buyer), quote.PaymentHash[:]...))
	return payment(sum[:])
}

// evidenced is a verified review.
type evidenced struct {
	reputation.Review
	payment payment
	written int64
}

func encodeReview(review protocol.Review, written int64) []byte {
	quote, paid := review.Quote, paymentOf(review.Quote)
	return append(newDigest(reviewDigest).key(quote.Listing.Provider).key(quote.Buyer).
		number(int64(math.Float64bits(review.Rating))).number(int64(quote.Amount)).number(quote.IssuedAt.Unix()).
		number(written).text(quote.Network), paid[:]...)
}

// decodeReview also reports whether the payment was on a given network.
func decodeReview(id [32]byte, d *digest, network string) (evidenced, bool) {
	review := reputation.Review{
		ID: id, Provider: d.nextKey(), Buyer: d.nextKey(),
		Rating: math.Float64frombits(uint64(d.nextNumber())), Amount: d.nextNumber(), Time: d.nextNumber(),
	}
	written, paidOn := d.nextNumber(), d.nextBytes()
	return evidenced{review, payment(*d), written}, string(paidOn) == network
}

func encodeOffer(offer protocol.Offer) []byte {
	d := newDigest(offerDigest).key(offer.Provider).number(int64(offer.Price)).number(offer.PublishedAt.Unix()).
		text(offer.Service).text(clip(offer.Name, longestName)).text(clip(offer.About, longestAbout))
	tags := slices.DeleteFunc(offer.Tags, func(tag string) bool { return clip(tag, longestHashtag) != tag })
	for _, tag := range tags[:min(len(tags), mostHashtags)] {
		d = d.text(tag)
	}
	return d
}

func decodeOffer(id [32]byte, d *digest) catalog.Offer {
	offer := catalog.Offer{ID: id, Provider: d.nextKey(), Price: protocol.Msat(d.nextNumber()), Published: d.nextNumber()}
	offer.Service, offer.Name, offer.About = d.nextText(), d.nextText(), d.nextText()
	for len(*d) > 0 {
		offer.Tags = append(offer.Tags, d.nextText())
	}
	return offer
}

func encodeProfile(author string) []byte { return newDigest(profileDigest).key(author) }

func encodeAssertion(author string, assertion protocol.Assertion, written int64) []byte {
	return newDigest(assertionDigest).key(author).key(assertion.Provider).number(int64(assertion.Rank)).number(written)
}

func decodeAssertion(d *digest) (author, provider catalog.Key, says asserted) {
	return d.nextKey(), d.nextKey(), asserted{rank: int(d.nextNumber()), written: d.nextNumber()}
}

// clip trims a text, and ends it with an ellipsis if it has too many characters.
func clip(text string, most int) string {
	text = strings.TrimSpace(text)
	for i := range text {
		if most--; most < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// digest is written by appending, and read back in the same order.
type digest []byte

func newDigest(kind byte) digest { return append(make(digest, 0, 128), kind) }

func (d digest) number(n int64) digest { return binary.AppendVarint(d, n) }
func (d digest) text(s string) digest  { return append(d.number(int64(len(s))), s...) }

func (d digest) key(inHex string) digest {
	key := fromHex(inHex)
	return append(d, key[:]...)
}

func (d *digest) next(size int) []byte {
	field := (*d)[:size]
	*d = (*d)[size:]
	return field
}

func (d *digest) nextKey() catalog.Key { return catalog.Key(d.next(len(catalog.Key{}))) }
func (d *digest) nextBytes() []byte    { return d.next(int(d.nextNumber())) }
func (d *digest) nextText() string     { return string(d.nextBytes()) }

func (d *digest) nextNumber() int64 {
	n, size := binary.Varint(*d)
	d.next(size)
	return n
}
