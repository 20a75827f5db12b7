package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/look"
	"github.com/souk-market/souk/protocol"
)

const (
	// The chart draws the reviews of more buyers than the page lists.
	buyersCharted = indexer.MaxLimit
	buyersShown   = 8
)

type providerPage struct {
	frame
	Provider *indexer.Provider
	Chart    look.TimeChart
}

func (d *directory) serveProvider(w http.ResponseWriter, r *http.Request) {
	var page providerPage
	var err error
	if page.frame, err = d.frame(r); err == nil {
		page.Provider, err = d.indexer.Provider(r.Context(), indexer.ProviderRequest{PubKey: r.PathValue("key"), Limit: buyersCharted})
	}
	if err != nil {
		d.fail(w, r, err)
		return
	}
	page.Chart = ratingsChart(page.Provider)
	for _, group := range []*indexer.Buyers{&page.Provider.Counted, &page.Provider.PassedOver} {
		group.Listed = group.Listed[:min(len(group.Listed), buyersShown)]
	}
	site.Render(w, http.StatusOK, "provider", page)
}

// ratingsChart has a dot for each review, and a line for the trend of those that carried weight.
func ratingsChart(provider *indexer.Provider) look.TimeChart {
	// Each review keeps this much of its pull on the line for every later one.
	const memory = 0.88
	var reviews []indexer.Review
	var heaviest float64
	for _, buyer := range slices.Concat(provider.PassedOver.Listed, provider.Counted.Listed) {
		for _, review := range buyer.Latest {
			reviews, heaviest = append(reviews, review), max(heaviest, review.Weight)
		}
	}
	slices.SortStableFunc(reviews, func(a, b indexer.Review) int { return cmp.Compare(a.Time, b.Time) })

	chart := look.TimeChart{
		Label: fmt.Sprintf("The ratings of %d reviews over time", len(reviews)),
		Axis:  look.Axis{Max: 1, Format: rating},
	}
	var sum, total float64
	for _, review := range reviews {
		at := time.Unix(review.Time, 0)
		dot := look.Point{At: at, Value: review.Rating, Tone: look.Quiet, Title: fmt.Sprintf("Rated %s, for a job of %s on %s",
			rating(review.Rating), protocol.Msat(review.AmountSats)*protocol.Sat, at.UTC().Format("2 Jan 2006"))}
		if review.Weight > 0 {
			dot.Tone, dot.Size = ratingTone(review.Rating), review.Weight/heaviest
			// A review's own weight has faded with age, which would hide how things stood at the time.
			pull := math.Sqrt(dot.Size)
			sum, total = memory*sum+pull*review.Rating, memory*total+pull
			chart.Line = append(chart.Line, look.Point{At: at, Value: sum / total})
		}
		chart.Dots = append(chart.Dots, dot)
	}
	return chart
}
