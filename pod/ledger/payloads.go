package ledger

import (
	"context"
	"time"

	"github.com/souk-market/souk/pod/job"
)

// Part is one of a job's two payloads.
type Part string

// The input is kept until the job ends, and the result until it is pruned.
const (
	Input  Part = "input"
	Result Part = "result"
)

// PutPayload saves a payload of a job that is already saved.
func (tx *Tx) PutPayload(j *job.Job, part Part, payload job.Payload) error {
	return tx.Exec("INSERT INTO payloads VALUES (?, ?, ?, coalesce(?, x''))", j.Seq, part, payload.ContentType, payload.Body)
}

// Payload returns a payload, or ErrNotFound.
func (l *Ledger) Payload(ctx context.Context, j *job.Job, part Part) (payload job.Payload, err error) {
	err = l.withReader(ctx, func(tx *Tx) error {
		return tx.Get([]any{&payload.ContentType, &payload.Body},
			"SELECT content_type, body FROM payloads WHERE job = ? AND part = ?", j.Seq, part)
	})
	return payload, err
}

// dropUnneededPayloads keeps only the result of an ended job, and that only if it was paid for.
func (tx *Tx) dropUnneededPayloads(j *job.Job) error {
	return tx.Exec("DELETE FROM payloads WHERE job = ? AND (part = ? OR ?)", j.Seq, Input, j.State.Status() != job.StatusSettled)
}

// Prune forgets results older than keep, and messages that can no longer be replayed.
func (l *Ledger) Prune(ctx context.Context, keep time.Duration) error {
	// Small steps, so that payments never wait behind a large deletion.
	for deleted := int64(1); deleted > 0; {
		err := l.Update(ctx, func(tx *Tx) error {
			result, err := tx.exec(`DELETE FROM payloads WHERE rowid IN (
				SELECT oldest.rowid FROM (SELECT rowid, job FROM payloads WHERE part = ? ORDER BY rowid LIMIT 200) AS oldest
				JOIN jobs ON jobs.seq = oldest.job WHERE final = 1 AND updated_at < ?)`, Result, tx.now.Add(-keep).UnixMilli())
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return l.Update(ctx, func(tx *Tx) error { return tx.Exec("DELETE FROM seen_messages WHERE until < ?", tx.now.UnixMilli()) })
}
