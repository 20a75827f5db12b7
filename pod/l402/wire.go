package l402

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Headers that pods add to L402.
const (
	// HeaderIdempotencyKey makes a signed request's retries one job.
	HeaderIdempotencyKey = "Idempotency-Key"
	// HeaderPaymentHash offers a hash whose preimage the buyer holds.
	HeaderPaymentHash = "Souk-Payment-Hash"
	// HeaderProof comes with the result and opens the quote's proof_hash.
	HeaderProof = "Souk-Proof"
	// HeaderJob names the job in a reply.
	HeaderJob = "Souk-Job"
)

// TagIdempotencyKey repeats the Idempotency-Key in a NIP-98 event, so that the signature opens no other job.
const TagIdempotencyKey = "idempotency-key"

// JobsPath is followed by a service's name.
const JobsPath = "/v1/jobs/"

// JobURL is where an endpoint takes jobs for a service.
func JobURL(endpoint, service string) string {
	return strings.TrimSuffix(endpoint, "/") + JobsPath + url.PathEscape(service)
}

// Bill is the body of a 402 reply.
type Bill struct {
	JobID    string          `json:"job_id"`
	Amount   protocol.Msat   `json:"amount_msat"`
	Invoice  string          `json:"invoice"`
	Macaroon string          `json:"macaroon"`
	Quote    json.RawMessage `json:"quote,omitempty"` // only for a signed request
}

// Refusal is the body of an error reply. As an error, it is one that a buyer may see.
type Refusal struct {
	Cause   job.Cause `json:"cause"`
	Message string    `json:"message"`
}

func (r Refusal) Error() string { return r.Message }
