package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/souk-market/souk/internal/bell"
)

const (
	maxInfoSize  = 1 << 20
	infoLifetime = time.Minute
	// surelyWithinPage is a count that no relay's page limit is expected to be under, unless it says so.
	surelyWithinPage = 20
	// A message of up to surelyFits bytes is sent without waiting to learn the relay's limit.
	surelyFits = 4096
)

// Info is a relay's NIP-11 description of itself. Nothing in it is verified.
type Info struct {
	Name string `json:"name"`
	// Self is the key that the relay itself signs with.
	Self          string `json:"self"`
	SupportedNIPs []any  `json:"supported_nips"`
	Limitation    struct {
		MaxLimit         int `json:"max_limit"`
		MaxMessageLength int `json:"max_message_length"`
	} `json:"limitation"`
	Souk struct {
		// Anchored means that the relay's indexer signs ranks with Self.
		Anchored bool `json:"anchored"`
		// Network is set by every relay that has Souk's indexer.
		Network string `json:"network"`
	} `json:"souk"`
	// Raw is the whole document, for fields not named here.
	Raw json.RawMessage `json:"-"`
}

// Supports reports whether the relay lists nip, as a number or as text.
func (i Info) Supports(nip int) bool {
	return slices.ContainsFunc(i.SupportedNIPs, func(n any) bool { return fmt.Sprint(n) == strconv.Itoa(nip) })
}

// PageSize returns the most events that the relay will send for a filter with limit.
func (i Info) PageSize(limit int) int {
	if i.Limitation.MaxLimit > 0 {
		return min(limit, i.Limitation.MaxLimit)
	}
	return limit
}

// MayBeCut reports whether count events for a filter with limit may be less than all. Many relays do not state their page size.
func (i Info) MayBeCut(count, limit int) bool {
	return count >= min(i.PageSize(limit), surelyWithinPage)
}

// checkSize refuses a message on the relay's behalf. The relay would hang up instead, on every call in progress.
func (r *Relay) checkSize(ctx context.Context, size int) error {
	if size <= surelyFits {
		return nil
	}
	info, _ := r.CachedInfo(ctx)
	if most := info.Limitation.MaxMessageLength; most > 0 && size > most {
		return newRefusal(fmt.Sprintf("invalid: the relay takes messages of at most %d bytes, and this one has %d", most, size))
	}
	return nil
}

// Info fetches the relay's NIP-11 document.
func (r *Relay) Info(ctx context.Context) (Info, error) {
	info, err := r.fetchInfo(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("fetch the relay's NIP-11 document: %w", err)
	}
	return info, nil
}

// description is one fetch of the document, made for CachedInfo.
type description struct {
	started time.Time
	done    chan struct{}
	info    Info
	err     error
}

func (d *description) finished() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// CachedInfo is Info for a busy path. It waits only for the first fetch on each
// connection, and for at most half the timeout; later ones run in the background.
func (r *Relay) CachedInfo(ctx context.Context) (Info, error) {
	d := r.describe()
	if !d.finished() {
		bell.Bell(d.done).Wait(ctx, time.Until(d.started.Add(r.options.Timeout/2)))
	}
	if !d.finished() {
		return Info{}, ErrNoAnswer
	}
	return d.info, d.err
}

// awaitInfo is CachedInfo for a caller with time. A relay without the document offers nothing and states no limit.
func (r *Relay) awaitInfo(ctx context.Context) Info {
	d := r.describe()
	select {
	case <-d.done:
		return d.info
	case <-ctx.Done():
		return Info{}
	}
}

// describe returns the latest finished fetch, or else the one in progress.
func (r *Relay) describe() *description {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latestInfo == nil || time.Since(r.latestInfo.started) > infoLifetime {
		d := &description{started: time.Now(), done: make(chan struct{})}
		r.earlierInfo, r.latestInfo = r.latestInfo, d
		go func() {
			defer close(d.done)
			d.info, d.err = r.Info(r.ctx)
		}()
	}
	if r.earlierInfo != nil && !r.latestInfo.finished() {
		return r.earlierInfo
	}
	return r.latestInfo
}

func (r *Relay) fetchInfo(ctx context.Context) (info Info, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http"+strings.TrimPrefix(r.url, "ws"), nil)
	if err != nil {
		return info, err
	}
	request.Header.Set("Accept", "application/nostr+json")
	response, err := r.http.Do(request)
	if err != nil {
		return info, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return info, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	if info.Raw, err = io.ReadAll(io.LimitReader(response.Body, maxInfoSize)); err != nil {
		return info, err
	}
	err = json.Unmarshal(info.Raw, &info)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return info, nil // the other fields have been read
	}
	return info, err
}
