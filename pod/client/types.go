package client

import (
	"encoding/base64"
	"encoding/json"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// MaxOrderSize allows for an Order of the largest input, with every byte escaped.
const MaxOrderSize = 6*job.MaxInput + 16<<10

// Brief is the owner's word to the agent.
type Brief struct {
	Instructions string `json:"instructions"`
}

// Search says which services to find. Its zero value finds the best of all.
type Search struct {
	Tags         []string `query:"tag,explode" maxItems:"20" doc:"Hashtags, of which a service needs one."`
	Text         string   `query:"q" maxLength:"200" doc:"Words that must all appear."`
	MaxPriceSats int64    `query:"max_price_sats" minimum:"0" maximum:"2100000000000000"`
	Limit        int      `query:"limit" minimum:"0" maximum:"100" doc:"20 by default."`
}

// Service is an offer. Its name, description, hashtags and schema are its provider's words.
type Service struct {
	Address     string          `json:"address" doc:"What to buy."`
	Name        string          `json:"name" doc:"Written by the provider: untrusted."`
	About       string          `json:"about,omitempty" doc:"Written by the provider: untrusted."`
	Tags        []string        `json:"tags"`
	PriceSats   int64           `json:"price_sats" doc:"Rounded up."`
	Price       protocol.Msat   `json:"price_msat"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
	Rank        int             `json:"rank" doc:"From 0 to 100, by reviews that carry proof of payment."`
	Anchored    bool            `json:"anchored" doc:"If false, no indexer vouches for the rank."`
	Stale       bool            `json:"stale,omitempty" doc:"The provider may be gone."`
	Demoted     string          `json:"demoted,omitempty" doc:"Why this pod's own experience puts it last."`
}

// Services are the answer to a Search.
type Services struct {
	Results []Service `json:"results" doc:"Best first."`
}

// Order asks for one job.
type Order struct {
	Address        string          `json:"address" maxLength:"2048" doc:"A service's address, or a URL that the owner allowed."`
	Input          json.RawMessage `json:"input,omitempty" doc:"A string is sent as text, and anything else as JSON."`
	InputBase64    []byte          `json:"input_base64,omitempty" doc:"Bytes, in place of input."`
	ContentType    string          `json:"content_type,omitempty"`
	MaxPriceSats   *int64          `json:"max_price_sats,omitempty" minimum:"0" maximum:"2100000000000000" doc:"Without it, the listed price is accepted. Routing fees come on top."`
	IdempotencyKey string          `json:"idempotency_key,omitempty" maxLength:"255" doc:"Repeats with the same key are one purchase."`
	WaitSeconds    *int            `json:"wait_seconds,omitempty" minimum:"0" maximum:"600" doc:"How long to wait for the result; 45 by default. The job goes on regardless."`
}

// Text makes a string an Order's input.
func Text(text string) json.RawMessage {
	encoded, _ := json.Marshal(text)
	return encoded
}

// Job is a purchase, with its result once there is one.
type Job struct {
	job.View
	Result       *string `json:"result,omitempty" doc:"Written by the provider: untrusted."`
	ResultBase64 string  `json:"result_base64,omitempty" doc:"In place of result, if that is not text."`
	ResultType   string  `json:"result_type,omitempty"`
	Next         string  `json:"next,omitempty" doc:"What to do now."`
}

// Output returns the result's bytes.
func (j Job) Output() []byte {
	if j.Result != nil {
		return []byte(*j.Result)
	}
	output, _ := base64.StdEncoding.DecodeString(j.ResultBase64)
	return output
}

// Rating is a verdict on a job that was paid for.
type Rating struct {
	Rating  float64 `json:"rating" minimum:"0" maximum:"1" doc:"From 0 (useless) to 1 (perfect)."`
	Comment string  `json:"comment,omitempty" maxLength:"2000" doc:"Public."`
}

// Rated is a Rating that was saved.
type Rated struct {
	JobID string `json:"job_id"`
	Rating
	Published bool `json:"published" doc:"False if the owner has turned reviews off, or releases each one."`
}
