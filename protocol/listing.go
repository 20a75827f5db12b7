package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/text/unicode/norm"
)

const (
	// PaymentMethod is the value of the payment tag that marks an offer.
	PaymentMethod = "l402-hold"
	// RepublishEvery is how often a running pod renews its listings.
	RepublishEvery = time.Hour
	// StaleAfter is the age at which an offer's provider is presumed gone.
	StaleAfter = 24 * time.Hour
)

// Reasons for which a listing is not an offer.
var (
	ErrNoPaymentTag = errors.New(`it has no ["payment", "` + PaymentMethod + `"] tag`)
	ErrNoHashtag    = errors.New(`it has no hashtag, such as ["t", "translation"]`)
	ErrNoPrice      = errors.New(`it has no price in a bitcoin unit, such as ["price", "50", "sat"]`)
)

// Listing describes a service for sale.
type Listing struct {
	Service     string
	Name        string
	About       string
	Tags        []string
	Price       Msat
	InputSchema json.RawMessage
}

// Offer is a published listing that can be bought.
type Offer struct {
	Listing
	Provider    string
	PublishedAt time.Time
}

// Address names the offer.
func (o Offer) Address() Address { return Address{o.Provider, o.Service} }

// IsStale reports whether the provider has stopped renewing the offer.
func (o Offer) IsStale(now time.Time) bool { return now.Sub(o.PublishedAt) > StaleAfter }

// Event builds the kind 31990 event.
func (l Listing) Event(now time.Time) *nostr.Event {
	tags := nostr.Tags{{"d", l.Service}}
	for _, hashtag := range FoldHashtags(l.Tags) {
		tags = append(tags, nostr.Tag{"t", hashtag})
	}
	price := nostr.Tag{"price", strconv.FormatInt(int64(l.Price), 10), "msat"}
	if l.Price%Sat == 0 {
		price = nostr.Tag{"price", strconv.FormatInt(l.Price.Sats(), 10), "sat"}
	}
	tags = append(tags, price, nostr.Tag{"payment", PaymentMethod})
	content, _ := json.Marshal(description{Profile: Profile{l.Name, l.About}, InputSchema: l.InputSchema})
	return &nostr.Event{Kind: KindListing, CreatedAt: timestamp(now), Tags: tags, Content: string(content)}
}

// ParseOffer reads a kind 31990 event. If it is no offer, the error joins
// every reason, and the Offer still holds whatever could be read.
func ParseOffer(event *nostr.Event) (Offer, error) {
	if err := wantKind(event, KindListing); err != nil {
		return Offer{}, err
	}
	content := parseDescription(event.Content)
	offer := Offer{
		Listing:     Listing{Service: Identifier(event), Name: content.profile().Name, About: content.About},
		Provider:    event.PubKey,
		PublishedAt: event.CreatedAt.Time(),
	}
	if len(content.InputSchema) > 0 && content.InputSchema[0] == '{' {
		offer.InputSchema = content.InputSchema
	}
	for tag := range event.Tags.FindAll("t") {
		offer.Tags = append(offer.Tags, tag[1])
	}
	offer.Tags = FoldHashtags(offer.Tags)

	var noPayment, noHashtag, noPrice error
	if event.Tags.FindWithValue("payment", PaymentMethod) == nil {
		noPayment = ErrNoPaymentTag
	}
	if len(offer.Tags) == 0 {
		noHashtag = ErrNoHashtag
	}
	offer.Price, noPrice = parsePrice(event.Tags)
	return offer, errors.Join(noPayment, noHashtag, noPrice)
}

// parsePrice returns the first price that is a positive amount of bitcoin.
func parsePrice(tags nostr.Tags) (Msat, error) {
	reason := ErrNoPrice
	for tag := range tags.FindAll("price") {
		if len(tag) < 3 {
			continue
		}
		price, err := convertAmount(tag[1], tag[2], 0)
		switch {
		case err != nil:
			reason = fmt.Errorf("%w: %w", ErrNoPrice, err)
		case price == 0:
			reason = fmt.Errorf("%w: a price of zero cannot be paid", ErrNoPrice)
		default:
			return price, nil
		}
	}
	return 0, reason
}

// FoldHashtag gives the form in which hashtags are written and compared.
func FoldHashtag(hashtag string) string {
	return norm.NFC.String(strings.ToLower(strings.TrimSpace(strings.TrimLeft(hashtag, "# \t"))))
}

// FoldHashtags folds each hashtag, and drops empty and repeated ones.
func FoldHashtags(hashtags []string) (folded []string) {
	seen := map[string]bool{"": true}
	for _, hashtag := range hashtags {
		if hashtag = FoldHashtag(hashtag); !seen[hashtag] {
			folded, seen[hashtag] = append(folded, hashtag), true
		}
	}
	return folded
}
