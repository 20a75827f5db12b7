package relay

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/store"
)

// Config is what an operator may set. Start from DefaultConfig.
type Config struct {
	// URL is where clients reach the relay. NIP-42 and NIP-86 signatures must name it.
	URL         string `toml:"url"`
	Name        string `toml:"name"`
	Description string `toml:"description"`
	Contact     string `toml:"contact"`
	Icon        string `toml:"icon"`

	// Admins may use NIP-86. The first is NIP-11's pubkey.
	Admins []string `toml:"admins"`
	// AllowedKeysOnly takes events only from the keys that an admin has allowed.
	AllowedKeysOnly bool  `toml:"allowed_keys_only"`
	Kinds           []int `toml:"kinds"`
	// TrustedProxies are the addresses and ranges whose X-Forwarded-For is believed.
	TrustedProxies []string `toml:"trusted_proxies"`

	Limits     Limits     `toml:"limits"`
	RateLimits RateLimits `toml:"rate_limits"`
	Storage    Storage    `toml:"storage"`
}

// Limits bound what one client can ask for. NIP-11 states them.
type Limits struct {
	MessageSize    Size              `toml:"message_size"`
	Tags           int               `toml:"tags"`
	Filters        int               `toml:"filters"`
	FilterValues   int               `toml:"filter_values"`
	Subscriptions  int               `toml:"subscriptions"`
	DefaultResults int               `toml:"default_results"`
	Results        int               `toml:"results"`
	SyncEvents     int               `toml:"sync_events"`
	Connections    int               `toml:"connections"`
	ListingsPerKey int               `toml:"listings_per_key"`
	Future         tomlfile.Duration `toml:"future"`
	Past           tomlfile.Duration `toml:"past"` // zero for any age
	// Backlog is how far a reader may fall behind before it is dropped.
	Backlog Size `toml:"backlog"`
	// These two are for all connections together.
	TotalBacklog      Size `toml:"total_backlog"`
	TotalFilterValues int  `toml:"total_filter_values"`
}

// RateLimits are per second, and each allows a burst of five seconds' worth.
type RateLimits struct {
	Disabled          bool `toml:"disabled"`
	EventsPerAddress  int  `toml:"events_per_address"`
	QueriesPerAddress int  `toml:"queries_per_address"`
	EventsPerKey      int  `toml:"events_per_key"`
	// ConnectionsPerAddress counts those open at once.
	ConnectionsPerAddress int `toml:"connections_per_address"`
}

// Storage tunes the store.
type Storage struct {
	GiftWrapLifetime tomlfile.Duration `toml:"gift_wrap_lifetime"`
	Cache            Size              `toml:"cache"`
	MinFreeDisk      Size              `toml:"min_free_disk"`
}

// DefaultConfig suits a public marketplace relay.
func DefaultConfig() Config {
	return Config{
		Name:        "Souk",
		Description: "A marketplace relay for AI agents",
		Kinds: []int{
			protocol.KindProfile, protocol.KindContacts, protocol.KindDeletion, protocol.KindGiftWrap,
			protocol.KindReview, protocol.KindRelayList, protocol.KindInboxList, protocol.KindListing,
		},
		Limits: Limits{
			MessageSize:    256 << 10,
			Tags:           2000,
			Filters:        20,
			FilterValues:   2000,
			Subscriptions:  500,
			DefaultResults: 500,
			Results:        5000,
			SyncEvents:     2_000_000,
			Connections:    16_000,
			ListingsPerKey: 500,
			Future:         tomlfile.Duration{Duration: 15 * time.Minute},
			Backlog:        4 << 20,

			TotalBacklog:      256 << 20,
			TotalFilterValues: 2_000_000,
		},
		RateLimits: RateLimits{EventsPerAddress: 200, QueriesPerAddress: 500, EventsPerKey: 100, ConnectionsPerAddress: 256},
		Storage: Storage{
			GiftWrapLifetime: tomlfile.Duration{Duration: 72 * time.Hour},
			Cache:            32 << 20,
			MinFreeDisk:      256 << 20,
		},
	}
}

// Validate names each setting that the relay cannot work with.
func (c Config) Validate() error {
	var errs []error
	within := func(name string, value, least, most int) {
		switch {
		case value < least:
			errs = append(errs, fmt.Errorf("%s is %d; it must be at least %d", name, value, least))
		case value > most:
			errs = append(errs, fmt.Errorf("%s is %d; it must be at most %d", name, value, most))
		}
	}
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Host == "") {
		errs = append(errs, fmt.Errorf("url is %q; it must look like wss://relay.example.com", c.URL))
	}
	for _, admin := range c.Admins {
		if _, err := protocol.ParsePubKey(admin); err != nil {
			errs = append(errs, fmt.Errorf("admins: %w", err))
		}
	}
	for _, kind := range c.Kinds {
		within("one of kinds", kind, 0, math.MaxUint16)
	}
	if _, err := parseProxies(c.TrustedProxies); err != nil {
		errs = append(errs, err)
	}
	within("limits.message_size", int(c.Limits.MessageSize), 1024, store.MaxEventBytes)
	within("limits.tags", c.Limits.Tags, 1, store.MaxTags)
	within("limits.filters", c.Limits.Filters, 1, math.MaxInt)
	within("limits.filter_values", c.Limits.FilterValues, 1, maxValuesPerConnection)
	within("limits.subscriptions", c.Limits.Subscriptions, 1, math.MaxInt)
	within("limits.results", c.Limits.Results, 1, math.MaxInt32)
	within("limits.default_results", c.Limits.DefaultResults, 1, math.MaxInt32)
	within("limits.sync_events", c.Limits.SyncEvents, 1, math.MaxInt32)
	within("limits.connections", c.Limits.Connections, 1, math.MaxInt)
	within("limits.listings_per_key", c.Limits.ListingsPerKey, 1, math.MaxInt)
	within("limits.backlog", int(c.Limits.Backlog), 2*int(c.Limits.MessageSize), math.MaxInt)
	within("limits.total_backlog", int(c.Limits.TotalBacklog), 2*int(c.Limits.MessageSize), math.MaxInt)
	within("limits.total_filter_values", c.Limits.TotalFilterValues, 1, math.MaxInt)
	within("rate_limits.events_per_address", c.RateLimits.EventsPerAddress, 1, math.MaxInt32)
	within("rate_limits.queries_per_address", c.RateLimits.QueriesPerAddress, 1, math.MaxInt32)
	within("rate_limits.events_per_key", c.RateLimits.EventsPerKey, 1, math.MaxInt32)
	within("rate_limits.connections_per_address", c.RateLimits.ConnectionsPerAddress, 1, math.MaxInt)
	within("storage.gift_wrap_lifetime, in seconds,", int(c.Storage.GiftWrapLifetime.Seconds()), 1, math.MaxInt)
	return errors.Join(errs...)
}

// Size is a number of bytes, written like "256 KiB" or "1 GB".
type Size int

// UnmarshalText reads the size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	if err != nil || bytes > math.MaxInt {
		return fmt.Errorf(`%q is not a size, such as "256 KiB" or "1 GiB"`, text)
	}
	*s = Size(bytes)
	return nil
}
