package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

const (
	managementType     = "application/nostr+json+rpc"
	maxManagementBytes = 16 << 10
)

type managementReply struct {
	Result any    `json:"result"`
	Error  string `json:"error,omitempty"`
}

// serveManagement answers NIP-86.
func (r *Relay) serveManagement(w http.ResponseWriter, request *http.Request) {
	fail := func(status int, err error) { writeJSON(w, status, managementType, managementReply{Error: err.Error()}) }
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxManagementBytes))
	if err != nil {
		fail(http.StatusRequestEntityTooLarge, fmt.Errorf("a request may take at most %d bytes", maxManagementBytes))
		return
	}
	signed, err := r.authorizeAdmin(request, body)
	if err != nil {
		fail(http.StatusUnauthorized, err)
		return
	}
	var call struct {
		Method string `json:"method"`
		Params params `json:"params"`
	}
	if json.Unmarshal(body, &call) != nil {
		fail(http.StatusBadRequest, errors.New(`the body must be JSON with a "method" and a list of "params"`))
		return
	}
	method := r.methods()[call.Method]
	if method == nil {
		fail(http.StatusOK, fmt.Errorf("there is no method %.40q; supportedmethods lists them", call.Method))
		return
	}
	if err := r.claim(signed, call.Method); err != nil {
		fail(http.StatusOK, err)
		return
	}
	// A ban is seen through even if the admin hangs up.
	result, err := method(r.closing, call.Params)
	if err != nil {
		fail(http.StatusOK, err)
		return
	}
	if result == true {
		r.opts.Logger.Info("an admin changed the rules", "admin", signed.PubKey, "method", call.Method, "params", call.Params)
	}
	writeJSON(w, http.StatusOK, managementType, managementReply{Result: result})
}

// authorizeAdmin checks the NIP-98 header, which may name the relay by its websocket or its HTTP address.
func (r *Relay) authorizeAdmin(request *http.Request, body []byte) (*nostr.Event, error) {
	header, now, own := request.Header.Get("Authorization"), r.opts.Now(), r.opts.Config.URL
	signed := protocol.HTTPRequest{Method: request.Method, URL: "http" + strings.TrimPrefix(own, "ws"), Body: body}
	event, err := protocol.VerifyHTTPAuth(header, signed, now)
	if err != nil {
		signed.URL = own
		if event, _ = protocol.VerifyHTTPAuth(header, signed, now); event == nil {
			return nil, err
		}
	}
	isSigner := func(admin string) bool {
		key, _ := protocol.ParsePubKey(admin) // Validate has checked it
		return key == event.PubKey
	}
	switch {
	case !slices.ContainsFunc(r.opts.Config.Admins, isSigner):
		return nil, errors.New("the signer is not an admin of this relay")
	case r.replays.seen(event.Sig, now):
		return nil, errReplayed
	}
	return event, nil
}

var errReplayed = errors.New("this signature has been used before")

// claim keeps a change that one relay of a cluster has made from being replayed at another.
func (r *Relay) claim(signed *nostr.Event, method string) error {
	if r.opts.Cluster == nil || strings.HasPrefix(method, "list") || method == "supportedmethods" {
		return nil
	}
	isNew, err := r.opts.Cluster.Claim(r.closing, signed.Sig)
	if err == nil && !isNew {
		return errReplayed
	}
	return err
}

// replays remembers admins' signatures for as long as they are valid.
type replays struct {
	mu   sync.Mutex
	used map[string]time.Time
}

func (r *replays) seen(signature string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.used, func(_ string, at time.Time) bool { return now.Sub(at) > 2*protocol.HTTPAuthWindow })
	if _, seen := r.used[signature]; seen {
		return true
	}
	if r.used == nil {
		r.used = map[string]time.Time{}
	}
	r.used[signature] = now
	return false
}

type params []any

// text is a parameter as text, or "" if there is none.
func (p params) text(i int) string {
	if i >= len(p) || p[i] == nil {
		return ""
	}
	return fmt.Sprint(p[i])
}

type method func(context.Context, params) (any, error)

// subject reads a method's first parameter into the form in which rules are kept.
type subject func(string) (string, error)

func (r *Relay) methods() map[string]method {
	change := func(read subject, apply func(ctx context.Context, subject, reason string) error) method {
		return func(ctx context.Context, p params) (any, error) {
			subject, err := read(p.text(0))
			if err != nil {
				return nil, err
			}
			return true, apply(ctx, subject, p.text(1))
		}
	}
	add := func(set store.RuleSet, read subject) method {
		return change(read, func(ctx context.Context, subject, reason string) error {
			return r.store.SetRule(ctx, set, subject, reason)
		})
	}
	remove := func(set store.RuleSet, read subject) method {
		return change(read, func(ctx context.Context, subject, _ string) error { return r.store.ClearRule(ctx, set, subject) })
	}
	list := func(set store.RuleSet, field string) method {
		return func(context.Context, params) (any, error) {
			rules, rows := r.store.Rules(set), []map[string]string{}
			for _, subject := range slices.Sorted(maps.Keys(rules)) {
				rows = append(rows, map[string]string{field: subject, "reason": rules[subject]})
			}
			return rows, nil
		}
	}
	markKind := func(note string) method {
		return change(readKind, func(ctx context.Context, kind, _ string) error { return r.store.SetRule(ctx, store.Kinds, kind, note) })
	}
	setting := func(name string) method {
		return func(ctx context.Context, p params) (any, error) {
			if len(p) == 0 {
				return nil, fmt.Errorf("give the new %s as the first parameter", name)
			}
			return true, r.store.SetRule(ctx, store.Settings, name, p.text(0))
		}
	}
	methods := map[string]method{
		"banpubkey":         add(store.BannedKeys, protocol.ParsePubKey),
		"unbanpubkey":       remove(store.BannedKeys, protocol.ParsePubKey),
		"listbannedpubkeys": list(store.BannedKeys, "pubkey"),
		"allowpubkey": change(protocol.ParsePubKey, func(ctx context.Context, key, reason string) error {
			// Clients older than unbanpubkey lift a ban this way.
			return errors.Join(r.store.SetRule(ctx, store.AllowedKeys, key, reason), r.store.ClearRule(ctx, store.BannedKeys, key))
		}),
		"unallowpubkey":          remove(store.AllowedKeys, protocol.ParsePubKey),
		"listallowedpubkeys":     list(store.AllowedKeys, "pubkey"),
		"banevent":               add(store.BannedEvents, readEventID),
		"allowevent":             remove(store.BannedEvents, readEventID),
		"listbannedevents":       list(store.BannedEvents, "id"),
		"blockip":                add(store.BlockedIPs, readIP),
		"unblockip":              remove(store.BlockedIPs, readIP),
		"listblockedips":         list(store.BlockedIPs, "ip"),
		"allowkind":              markKind(kindAllowed),
		"disallowkind":           markKind(kindDisallowed),
		"listallowedkinds":       func(context.Context, params) (any, error) { return r.kinds(), nil },
		"changerelayname":        setting("name"),
		"changerelaydescription": setting("description"),
		"changerelayicon":        setting("icon"),
	}
	names := slices.Sorted(maps.Keys(methods))
	methods["supportedmethods"] = func(context.Context, params) (any, error) { return names, nil }
	return methods
}

func readEventID(text string) (string, error) {
	if id := strings.ToLower(strings.TrimSpace(text)); protocol.IsHex(id, 32) {
		return id, nil
	}
	return "", fmt.Errorf("%.70q is not an event id; give 64 hex digits", text)
}

func readIP(text string) (string, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("%.70q is not an IP address", text)
	}
	return address.Unmap().WithZone("").String(), nil
}

func readKind(text string) (string, error) {
	kind, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return "", fmt.Errorf("%.70q is not a kind; give a number from 0 to %d", text, math.MaxUint16)
	}
	return strconv.Itoa(int(kind)), nil
}
