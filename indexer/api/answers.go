package api

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/segmentio/encoding/json"
)

// Encoding and sending a page cost more than finding it. This encoder is several
// times faster than the standard one, and an answer of known length takes fewer writes.
var jsonFormat = huma.Format{
	Marshal:   func(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) },
	Unmarshal: json.Unmarshal,
}

// wholeAnswer holds an answer back until it is complete.
type wholeAnswer struct {
	http.ResponseWriter
	status int
	body   *bytes.Buffer
}

func (a *wholeAnswer) WriteHeader(status int)      { a.status = status }
func (a *wholeAnswer) Write(p []byte) (int, error) { return a.body.Write(p) }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const (
	keptAnswers = 2048
	largestKept = 16 << 10 // bytes, with its query
)

// answers sends each answer whole, and repeats a page of offers for as long as the catalogue stays the same.
type answers struct {
	next    http.Handler
	edition func() uint64
	kept    *lru.Cache[string, keptAnswer] // by query
}

type keptAnswer struct {
	edition uint64
	body    []byte
}

func newAnswers(next http.Handler, edition func() uint64) *answers {
	kept, _ := lru.New[string, keptAnswer](keptAnswers) // Only a size under 1 fails.
	return &answers{next, edition, kept}
}

func (a *answers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query, edition := r.URL.RawQuery, a.edition()
	// A viewer's ranking is renewed on a schedule of its own.
	repeatable := r.Method == http.MethodGet && r.URL.Path == Prefix+"providers" && !strings.Contains(query, "viewer")
	if kept, ok := a.kept.Get(query); ok && repeatable && kept.edition == edition {
		w.Header().Set("Content-Type", "application/json")
		send(w, http.StatusOK, kept.body)
		return
	}

	answer := &wholeAnswer{w, http.StatusOK, bodies.Get().(*bytes.Buffer)}
	answer.body.Reset()
	defer bodies.Put(answer.body)
	a.next.ServeHTTP(answer, r)
	if repeatable && answer.status == http.StatusOK && len(query)+answer.body.Len() <= largestKept {
		a.kept.Add(query, keptAnswer{edition, bytes.Clone(answer.body.Bytes())})
	}
	send(w, answer.status, answer.body.Bytes())
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client left.
}
