// Package control lets import, export and backup reach a relay that is running.
//
// Only one process can open a store. That process listens on a loopback port and
// leaves the port and a secret in the data directory, so whoever may read the
// directory may use it, and nobody else.
package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/relay"
)

// Operations are what a relay does for its operator, in this process or another.
type Operations interface {
	Import(context.Context, io.Reader) (relay.ImportReport, error)
	Export(context.Context, io.Writer, nostr.Filter) error
	Backup(context.Context, io.Writer) error
}

// errorTrailer follows every reply, since a stream can fail after it has begun.
const errorTrailer = "Souk-Error"

type contact struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

func contactFile(dir string) string { return filepath.Join(dir, ".control") }

// Serve offers the operations until stop is called, which interrupts those in progress and waits for them.
func Serve(dir string, operations Operations) (stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	own := contact{URL: "http://" + listener.Addr().String(), Secret: rand.Text()}
	saved, _ := json.Marshal(own) // two strings
	if err := os.WriteFile(contactFile(dir), saved, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	mux := http.NewServeMux()
	handle := func(path string, run func(io.Writer, *http.Request) error) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, request *http.Request) {
			if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte(own.Secret)) != 1 {
				http.Error(w, "wrong secret", http.StatusUnauthorized)
				return
			}
			w.Header().Set("Trailer", errorTrailer)
			if err := run(w, request); err != nil {
				w.Header().Set(errorTrailer, err.Error())
			}
		})
	}
	handle("/import", func(w io.Writer, request *http.Request) error {
		report, err := operations.Import(request.Context(), request.Body)
		return errors.Join(err, json.NewEncoder(w).Encode(report))
	})
	handle("/export", func(w io.Writer, request *http.Request) error {
		filter, err := relay.ParseFilter(request.URL.Query().Get("filter"))
		if err != nil {
			return err
		}
		return operations.Export(request.Context(), w, filter)
	})
	handle("/backup", func(w io.Writer, request *http.Request) error { return operations.Backup(request.Context(), w) })

	var running sync.RWMutex
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !running.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer running.RUnlock()
		mux.ServeHTTP(w, request)
	})}
	go func() { _ = server.Serve(listener) }() // it ends with ErrServerClosed
	return func() {
		os.Remove(contactFile(dir))
		server.Close()
		running.Lock()
	}, nil
}

// Dial returns the operations of the relay that is running in dir.
func Dial(dir string) (Operations, error) {
	var running contact
	saved, err := os.ReadFile(contactFile(dir))
	if err == nil {
		err = json.Unmarshal(saved, &running)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is in use by a process that is not a running relay; try again when it has finished: %w", dir, err)
	}
	return running, nil
}

func (c contact) Import(ctx context.Context, input io.Reader) (report relay.ImportReport, err error) {
	var answer bytes.Buffer
	err = c.call(ctx, "/import", io.NopCloser(input), &answer)
	if answer.Len() > 0 {
		err = errors.Join(err, json.Unmarshal(answer.Bytes(), &report))
	}
	return report, err
}

func (c contact) Export(ctx context.Context, output io.Writer, filter nostr.Filter) error {
	if isEmpty(filter.IDs) || isEmpty(filter.Authors) || isEmpty(filter.Kinds) {
		return nil // it matches nothing, and String would leave the condition out
	}
	return c.call(ctx, "/export?filter="+url.QueryEscape(filter.String()), nil, output)
}

func isEmpty[T any](list []T) bool { return list != nil && len(list) == 0 }

func (c contact) Backup(ctx context.Context, output io.Writer) error {
	return c.call(ctx, "/backup", nil, output)
}

func (c contact) call(ctx context.Context, path string, input io.Reader, output io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, input)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", c.Secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("reach the running relay: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the running relay answered %s", response.Status)
	}
	if _, err := io.Copy(output, response.Body); err != nil {
		return fmt.Errorf("copy from the running relay: %w", err)
	}
	if failure := response.Trailer.Get(errorTrailer); failure != "" {
		return errors.New(failure)
	}
	return nil
}
