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
	if tx.payloads == nil {
		tx.payloads = map[payloadKey]job.Payload{}
	}
	tx.payloads[payloadKey{j.Seq, part}] = payload
	return tx.Exec("INSERT INTO payloads VALUES (?, ?, ?, coalesce(?, x''))", j.Seq, part, payload.ContentType, payload.Body)
}

// Payload returns a payload, or ErrNotFound. Its body may be shared, so it must not be changed.
func (l *Ledger) Payload(ctx context.Context, j *job.Job, part Part) (payload job.Payload, err error) {
	if payload, known := l.recent.payloads.Get(payloadKey{j.Seq, part}); known {
		return payload, nil
	}
	err = l.withReader(ctx, func(tx *Tx) error {
		return tx.Get([]any{&payload.ContentType, &payload.Body},
			"SELECT content_type, body FROM payloads WHERE job = ? AND part = ?", j.Seq, part)
	})
	return payload, err
}

// unneededParts leaves an ended job only its result, and that only if it was paid for.
func unneededParts(j *job.Job) []Part {
	switch {
	case !j.State.IsFinal():
		return nil
	case j.State.Status() == job.StatusSettled:
		return []Part{Input}
	default:
		return []Part{Input, Result}
	}
}

func (tx *Tx) dropUnneededPayloads(j *job.Job) error {
	for _, part := range unneededParts(j) {
		if err := tx.Exec("DELETE FROM payloads WHERE job = ? AND part = ?", j.Seq, part); err != nil {
			return err
		}
	}
	return nil
}

// Prune forgets results older than keep, and messages that can no longer be replayed.
func (l *Ledger) Prune(ctx context.Context, keep time.Duration) error {
	defer l.recent.payloads.Purge()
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
