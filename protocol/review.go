package protocol

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// ErrNotReview marks other software's kind 7000 events, such as NIP-90 job status.
var ErrNotReview = errors.New("it has no rating")

// Review is a buyer's verdict on one job, with the evidence that it was paid.
type Review struct {
	// Quote names the buyer, the provider and the amount. Its date is the review's age.
	Quote     Quote
	QuoteJSON string
	Preimage  Preimage
	Rating    float64 // from 0 to 1
	Comment   string
}

// Event builds the kind 7000 event, for the buyer to sign.
func (r Review) Event(now time.Time) *nostr.Event {
	return &nostr.Event{
		Kind:      KindReview,
		CreatedAt: timestamp(now),
		Content:   r.Comment,
		Tags: nostr.Tags{
			{"p", r.Quote.Listing.Provider},
			{"a", r.Quote.Listing.String()},
			{"job", r.Quote.Job},
			{"rating", strconv.FormatFloat(r.Rating, 'f', -1, 64)},
			{"quote", r.QuoteJSON},
			{"preimage", r.Preimage.Hex()},
		},
	}
}

// VerifyReview checks a review's evidence; the error says why it counts for nothing.
// One rule needs a clock and is the ranking's to apply: a quote dated in the future does not count.
func VerifyReview(event *nostr.Event, network string) (Review, error) {
	if err := wantKind(event, KindReview); err != nil {
		return Review{}, err
	}
	if event.Tags.Find("rating") == nil {
		return Review{}, ErrNotReview
	}
	tags := &tagReader{tags: event.Tags}
	review := Review{
		Rating:    readTag(tags, "rating", ParseRating),
		QuoteJSON: tags.text("quote"),
		Preimage:  readTag(tags, "preimage", ParsePreimage),
		Comment:   event.Content,
	}
	provider, listing, job := tags.text("p"), tags.text("a"), tags.text("job")
	if tags.err != nil {
		return Review{}, tags.err
	}
	quote, err := VerifyQuote(review.QuoteJSON, network)
	switch {
	case err != nil:
		return Review{}, fmt.Errorf("its quote is invalid: %w", err)
	case quote.Listing.Provider != provider:
		return Review{}, errors.New("its quote is from another provider")
	case quote.Buyer != event.PubKey:
		return Review{}, errors.New("its quote is for another buyer")
	case quote.Listing.String() != listing:
		return Review{}, errors.New("its quote is for another listing")
	case quote.Job != job:
		return Review{}, errors.New("its quote is for another job")
	case quote.Evidence() != review.Preimage.Hash():
		return Review{}, errors.New("its preimage does not prove the quoted payment")
	}
	review.Quote = quote
	return review, nil
}

// ParseRating reads a decimal number from 0 to 1. Anything else is some other scale, and is never clamped.
func ParseRating(text string) (float64, error) {
	rating, err := strconv.ParseFloat(text, 64)
	if err != nil || !plainNumber.MatchString(text) || rating > 1 {
		return 0, fmt.Errorf("%.20q is not a rating from 0 to 1, such as 0.8", text)
	}
	return rating, nil
}
