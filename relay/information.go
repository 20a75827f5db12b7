package relay

import (
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

const informationType = "application/nostr+json"

// information is the NIP-11 document.
type information struct {
	Name          string         `json:"name"`
	Description   string         `json:"description"`
	Icon          string         `json:"icon,omitzero"`
	PubKey        string         `json:"pubkey,omitzero"`
	Self          string         `json:"self,omitzero"`
	Contact       string         `json:"contact,omitzero"`
	SupportedNIPs []int          `json:"supported_nips"`
	Software      string         `json:"software"`
	Version       string         `json:"version"`
	Limitation    limitation     `json:"limitation"`
	Retention     []retention    `json:"retention"`
	Extra         map[string]any `json:",embed"`
}

type limitation struct {
	MaxMessageLength    Size  `json:"max_message_length"`
	MaxSubscriptions    int   `json:"max_subscriptions"`
	MaxFilters          int   `json:"max_filters"`
	MaxLimit            int   `json:"max_limit"`
	DefaultLimit        int   `json:"default_limit"`
	MaxSubIDLength      int   `json:"max_subid_length"`
	MaxEventTags        int   `json:"max_event_tags"`
	CreatedAtLowerLimit int64 `json:"created_at_lower_limit,omitzero"`
	CreatedAtUpperLimit int64 `json:"created_at_upper_limit"`
	AuthRequired        bool  `json:"auth_required"`
	PaymentRequired     bool  `json:"payment_required"`
	RestrictedWrites    bool  `json:"restricted_writes"`

	// NIP-11 has no names for the rest.
	Kinds             []int `json:"kinds"`
	MaxFilterValues   int   `json:"max_filter_values"`
	MaxSyncEvents     int   `json:"max_sync_events"`
	MaxListingsPerKey int   `json:"max_listings_per_key"`
	MaxConnections    int   `json:"max_connections"`

	MaxConnectionsPerAddress   int `json:"max_connections_per_address,omitzero"`
	EventsPerSecondPerAddress  int `json:"events_per_second_per_address,omitzero"`
	QueriesPerSecondPerAddress int `json:"queries_per_second_per_address,omitzero"`
	EventsPerSecondPerKey      int `json:"events_per_second_per_key,omitzero"`
}

type retention struct {
	Kinds   []int `json:"kinds"`
	Seconds int64 `json:"time"`
}

func (r *Relay) serveInformation(w http.ResponseWriter) {
	config, rates := r.opts.Config, r.opts.Config.RateLimits
	if rates.Disabled {
		rates = RateLimits{}
	}
	setting := func(name, configured string) string {
		if changed, found := r.store.Rule(store.Settings, name); found {
			return changed
		}
		return configured
	}
	document := information{
		Name:          setting("name", config.Name),
		Description:   setting("description", config.Description),
		Icon:          setting("icon", config.Icon),
		Self:          r.opts.Self,
		Contact:       config.Contact,
		SupportedNIPs: sortedSet(append([]int{1, 9, 11, 40, 42, 45, 59, 70, 77, 86}, r.opts.NIPs...)),
		Software:      "https://github.com/souk-market/souk",
		Version:       r.opts.Version,
		Limitation: limitation{
			MaxMessageLength:           r.limits.MessageSize,
			MaxSubscriptions:           r.limits.Subscriptions,
			MaxFilters:                 r.limits.Filters,
			MaxLimit:                   r.limits.Results,
			DefaultLimit:               min(r.limits.DefaultResults, r.limits.Results),
			MaxSubIDLength:             maxSubscriptionID,
			MaxEventTags:               r.limits.Tags,
			CreatedAtLowerLimit:        int64(r.limits.Past.Seconds()),
			CreatedAtUpperLimit:        int64(r.limits.Future.Seconds()),
			RestrictedWrites:           true, // by kind at least
			Kinds:                      r.kinds(),
			MaxFilterValues:            r.limits.FilterValues,
			MaxSyncEvents:              r.limits.SyncEvents,
			MaxListingsPerKey:          r.limits.ListingsPerKey,
			MaxConnections:             r.limits.Connections,
			MaxConnectionsPerAddress:   rates.ConnectionsPerAddress,
			EventsPerSecondPerAddress:  rates.EventsPerAddress,
			QueriesPerSecondPerAddress: rates.QueriesPerAddress,
			EventsPerSecondPerKey:      rates.EventsPerKey,
		},
		Extra:     r.opts.Info,
		Retention: []retention{{[]int{protocol.KindGiftWrap}, int64(config.Storage.GiftWrapLifetime.Seconds())}},
	}
	if len(config.Admins) > 0 {
		document.PubKey, _ = protocol.ParsePubKey(config.Admins[0]) // Validate has checked it
	}
	w.Header().Add("Vary", "Accept")
	writeJSON(w, http.StatusOK, informationType, document)
}

// kinds lists what the relay takes from anyone.
func (r *Relay) kinds() []int {
	kinds := append([]int{}, r.opts.Config.Kinds...)
	for text := range r.store.Rules(store.Kinds) {
		kind, _ := strconv.Atoi(text) // written by Itoa
		kinds = append(kinds, kind)
	}
	return slices.DeleteFunc(sortedSet(kinds), func(kind int) bool { return !r.takesKind(kind) })
}

func sortedSet(numbers []int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, value any) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, json.Deterministic(true)) // fails only if the client has left
}

func serveGreeting(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != "/" {
		http.NotFound(w, request)
		return
	}
	_, _ = io.WriteString(w, "This is a Nostr relay. Connect to it with a Nostr client.\n")
}

func allowAnyOrigin(w http.ResponseWriter) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, *")
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, OPTIONS")
}

// namesType reports whether an Accept or Content-Type header lists a media type.
func namesType(headers []string, mediaType string) bool {
	for item := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		if name, _, _ := strings.Cut(item, ";"); strings.EqualFold(strings.TrimSpace(name), mediaType) {
			return true
		}
	}
	return false
}

// isOwnURL reports whether a signature that names this URL was meant for this relay.
// Only the configuration decides: headers are whatever the client says they are.
func (r *Relay) isOwnURL(text string) bool {
	own, ok := site(r.opts.Config.URL)
	named, _ := site(text)
	return ok && named == own
}

func (r *Relay) isOwnPath(path string) bool {
	own, _ := site(r.opts.Config.URL)
	return path == "/" || strings.TrimRight(path, "/") == own.path
}

type place struct{ host, port, path string }

// site reduces a URL to what tells one relay from another.
func site(text string) (p place, ok bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" {
		return p, false
	}
	p = place{strings.ToLower(u.Hostname()), u.Port(), strings.TrimRight(u.Path, "/")}
	if ip, err := netip.ParseAddr(p.host); p.host == "" || err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		p.host = "localhost"
	}
	if p.port == "80" || p.port == "443" {
		p.port = ""
	}
	return p, true
}
