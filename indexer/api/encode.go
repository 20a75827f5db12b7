package api

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/segmentio/encoding/json"
)

// Encoding and sending a page cost more than finding it. This encoder is several
// times faster than the standard one, and an answer of known length takes fewer writes.
var jsonFormat = huma.Format{
	Marshal:   func(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) },
	Unmarshal: json.Unmarshal,
}

// wholeAnswer holds an answer back until its length is known.
type wholeAnswer struct {
	http.ResponseWriter
	status int
	body   *bytes.Buffer
}

func (a *wholeAnswer) WriteHeader(status int)      { a.status = status }
func (a *wholeAnswer) Write(p []byte) (int, error) { return a.body.Write(p) }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func serveWhole(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	answer := &wholeAnswer{w, http.StatusOK, bodies.Get().(*bytes.Buffer)}
	answer.body.Reset()
	defer bodies.Put(answer.body)
	handler.ServeHTTP(answer, r)
	w.Header().Set("Content-Length", strconv.Itoa(answer.body.Len()))
	w.WriteHeader(answer.status)
	_, _ = answer.body.WriteTo(w) // The client left.
}
