package demo

import (
	"bytes"
	"io"
	"net/http"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/protocol"
)

const hashtag = "text"

// stall is one seller of the demo.
type stall struct {
	service, about string
	price          protocol.Msat
	// work is nil for a stall that always fails.
	work func(input []byte) []byte
}

var (
	upper  = stall{"upper", "Your text in capitals", 50 * protocol.Sat, bytes.ToUpper}
	sloppy = stall{"sloppy", "Capitals, cheap", 20 * protocol.Sat, upperFirstHalf}
	broken = stall{"broken", "Always fails, and so never earns", 30 * protocol.Sat, nil}
	stalls = []stall{upper, sloppy, broken}
)

func upperFirstHalf(input []byte) []byte {
	half := len(input) / 2
	return append(bytes.ToUpper(input[:half]), input[half:]...)
}

func (s stall) config(agentsURL string) config.Service {
	return config.Service{
		ID: s.service, About: s.about, Tags: []string{hashtag}, Price: protocol.Amount{Msat: s.price}, URL: agentsURL + "/" + s.service,
	}
}

// agents serves every stall's agent.
func agents() http.Handler {
	routes := http.NewServeMux()
	for _, s := range stalls {
		routes.HandleFunc("POST /"+s.service, func(w http.ResponseWriter, r *http.Request) {
			input, err := io.ReadAll(r.Body)
			if err != nil || s.work == nil {
				http.Error(w, "out of order", http.StatusInternalServerError)
				return
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = w.Write(s.work(input))
		})
	}
	return routes
}
