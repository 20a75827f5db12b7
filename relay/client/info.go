package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const maxInfoSize = 1 << 20

// Info is a relay's NIP-11 description of itself. Nothing in it is verified.
type Info struct {
	Name string `json:"name"`
	// Self is the key that the relay itself signs with.
	Self          string `json:"self"`
	SupportedNIPs []any  `json:"supported_nips"`
	Limitation    struct {
		MaxLimit int `json:"max_limit"`
	} `json:"limitation"`
	// Raw is the whole document, for fields not named here.
	Raw json.RawMessage `json:"-"`
}

// Supports reports whether the relay lists nip, as a number or as text.
func (i Info) Supports(nip int) bool {
	return slices.ContainsFunc(i.SupportedNIPs, func(n any) bool { return fmt.Sprint(n) == strconv.Itoa(nip) })
}

// Info fetches the relay's NIP-11 document.
func (r *Relay) Info(ctx context.Context) (Info, error) {
	info, err := r.fetchInfo(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("fetch the relay's NIP-11 document: %w", err)
	}
	return info, nil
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
	return info, err
}
