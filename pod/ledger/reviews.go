package ledger

import (
	"time"

	"github.com/souk-market/souk/pod/job"
)

// Review is this pod's verdict on one purchase.
type Review struct {
	JobID     string    `json:"job_id"`
	Rating    float64   `json:"rating"`
	Comment   string    `json:"comment,omitempty"`
	Published bool      `json:"published"`
	At        time.Time `json:"at"`
}

const selectReviews = "SELECT job_id, rating, comment, published, at FROM reviews JOIN jobs ON jobs.seq = reviews.job "

func (r *Review) fields() []any {
	return []any{&r.JobID, &r.Rating, &r.Comment, &r.Published, Millis{&r.At}}
}

// PutReview replaces the review of a purchase. Published or not, it counts in the provider's History.
func (tx *Tx) PutReview(j *job.Job, review Review) error {
	err := tx.Exec("INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)", j.Seq, review.Rating, review.Comment, review.Published, Millis{&review.At})
	if err != nil {
		return err
	}
	err = tx.Exec("INSERT INTO peers (direction, pubkey, rating) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET rating = ?3",
		j.Direction, j.Counterparty, review.Rating)
	if err != nil {
		return err
	}
	return tx.Record(j, "reviewed", map[string]any{"rating": review.Rating, "published": review.Published})
}

// Review returns the review of a purchase, or ErrNotFound.
func (tx *Tx) Review(j *job.Job) (review Review, err error) {
	err = tx.Get(review.fields(), selectReviews+"WHERE job = ?", j.Seq)
	return review, err
}

// UnpublishedReviews returns up to limit reviews that the owner has not released, newest first.
func (tx *Tx) UnpublishedReviews(limit int) (reviews []Review, err error) {
	var review Review
	err = tx.Each(review.fields(), func() error { reviews = append(reviews, review); return nil },
		selectReviews+"WHERE published = 0 ORDER BY job DESC LIMIT ?", limit)
	return reviews, err
}
