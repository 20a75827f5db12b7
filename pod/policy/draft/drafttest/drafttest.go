// Package drafttest stands in for Anthropic's Messages API on loopback, with
// its request checks, replies and errors in their documented form.
package drafttest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
)

// Key is the only API key that the stand-in accepts.
const Key = "stand-in-key"

// Reply is one scripted answer: an error if it has a Status, else a message.
type Reply struct {
	Status           int
	ErrorType        string
	Text, StopReason string
}

// Rules returns a well-formed answer: the default limits with some settings changed.
func Rules(changes map[string]any) Reply {
	answer := map[string]any{
		"explanation": "As asked.", "per_job": "1,000 sats", "per_day": "10,000 sats", "cedar": "permit (principal, action, resource);",
		"per_window": "", "window": "", "lifetime": "", "ask_above": "", "expires": "", "time_zone": "", "hours": "",
		"allow_providers": []string{}, "deny_providers": []string{}, "allow_hashtags": []string{}, "deny_hashtags": []string{},
	}
	maps.Copy(answer, changes)
	text, _ := json.Marshal(answer)
	return Reply{Text: string(text), StopReason: "end_turn"}
}

// Server gives its replies in order, and then repeats the last.
type Server struct {
	*httptest.Server
	mu       sync.Mutex
	replies  []Reply
	requests []string
}

// Start starts a stand-in. The caller closes it.
func Start(replies ...Reply) *Server {
	server := &Server{replies: replies}
	server.Server = httptest.NewServer(http.HandlerFunc(server.answer))
	return server
}

// Requests returns the bodies of the requests that were accepted.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Messages  []struct{ Role string }
	}
	var reply Reply
	switch err := json.Unmarshal(body, &request); {
	case r.Method != http.MethodPost || r.URL.Path != "/v1/messages":
		reply = Reply{Status: http.StatusNotFound, ErrorType: "not_found_error"}
	case r.Header.Get("X-Api-Key") != Key && r.Header.Get("Authorization") != "Bearer "+Key:
		reply = Reply{Status: http.StatusUnauthorized, ErrorType: "authentication_error", Text: "invalid API key"}
	case err != nil || r.Header.Get("Anthropic-Version") == "" || request.Model == "" || request.MaxTokens < 1 ||
		len(request.Messages) == 0 || request.Messages[len(request.Messages)-1].Role != "user":
		reply = Reply{Status: http.StatusBadRequest, ErrorType: "invalid_request_error", Text: "malformed request"}
	default:
		s.mu.Lock()
		reply = s.replies[min(len(s.requests), len(s.replies)-1)]
		s.requests = append(s.requests, string(body))
		s.mu.Unlock()
	}
	w.Header().Set("Content-Type", "application/json")
	if reply.Status != 0 {
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(map[string]any{
			"type": "error", "error": map[string]any{"type": reply.ErrorType, "message": reply.Text}, "request_id": "req_1",
		})
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "stop_reason": reply.StopReason, "stop_sequence": nil,
		"content": []any{
			map[string]any{"type": "thinking", "thinking": "Limits first.", "signature": "c2ln"},
			map[string]any{"type": "text", "text": reply.Text},
		},
		"usage": map[string]any{"input_tokens": 1, "output_tokens": 1},
	})
}
