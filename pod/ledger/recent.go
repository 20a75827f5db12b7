package ledger

import (
	"bytes"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/souk-market/souk/pod/job"
)

const (
	recentJobs       = 256
	maxRecentPayload = 16 << 10
)

// recent has what this Ledger synced last. Each step of a job reads what the one before it wrote,
// and SQLite empties a reader's cache at every commit.
type recent struct {
	jobs     *lru.Cache[string, job.Job]
	payloads *lru.Cache[payloadKey, job.Payload]
}

type payloadKey struct {
	job  int64
	part Part
}

func newRecent() (r recent) {
	r.jobs, _ = lru.New[string, job.Job](recentJobs)
	r.payloads, _ = lru.New[payloadKey, job.Payload](recentJobs)
	return r
}

// keep takes in a write that has been synced.
func (r recent) keep(tx *Tx) {
	for _, j := range tx.moved {
		if j.State.IsWaiting() {
			continue // the owner's commands move such a job from another process
		}
		r.jobs.Add(j.ID, j.AsStored())
		for _, key := range []payloadKey{{j.Seq, Input}, {j.Seq, Result}} {
			if payload, put := tx.payloads[key]; put && len(payload.Body) <= maxRecentPayload {
				r.payloads.Add(key, job.Payload{ContentType: payload.ContentType, Body: bytes.Clone(payload.Body)})
			}
		}
		for _, part := range unneededParts(&j) {
			r.payloads.Remove(payloadKey{j.Seq, part})
		}
	}
}
