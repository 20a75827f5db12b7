package mirror

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/client"
	"github.com/souk-market/souk/relay/store"
)

// Config is what an operator may set. Its zero value mirrors nothing.
type Config struct {
	// Relays are the relays to follow.
	Relays []string `toml:"relays"`
	// Kinds narrows what is copied. Empty means every public kind that the relay takes.
	Kinds []int `toml:"kinds"`
	// SOCKSProxy is the host:port through which .onion relays are reached.
	SOCKSProxy string `toml:"socks_proxy"`
}

// Validate names each setting that the mirror cannot work with.
func (c Config) Validate() error {
	var errs []error
	for _, address := range c.Relays {
		if _, err := client.NormalizeURL(address); err != nil {
			errs = append(errs, fmt.Errorf("mirror.relays: %w", err))
		}
	}
	for _, kind := range c.Kinds {
		if !isCopyable(kind) {
			errs = append(errs, fmt.Errorf("mirror.kinds: kind %d cannot be mirrored; gift wraps, ranks and ephemeral events stay where they are", kind))
		}
	}
	if _, _, err := net.SplitHostPort(c.SOCKSProxy); err != nil && c.SOCKSProxy != "" {
		errs = append(errs, fmt.Errorf("mirror.socks_proxy is %q; it must look like 127.0.0.1:9050", c.SOCKSProxy))
	}
	return errors.Join(errs...)
}

func isCopyable(kind int) bool {
	return kind >= 0 && kind <= 65535 && !store.IsGiftWrap(kind) && kind != protocol.KindAssertion && !nostr.IsEphemeralKind(kind)
}

// kinds returns what to copy to a relay that takes these.
func (c Config) kinds(taken []int) ([]int, error) {
	kinds := c.Kinds
	if len(kinds) == 0 {
		kinds = slices.DeleteFunc(slices.Clone(taken), func(kind int) bool { return !isCopyable(kind) })
	}
	if len(kinds) == 0 && len(c.Relays) > 0 {
		return nil, errors.New("mirror: the relay takes no kind that can be mirrored; name some in mirror.kinds")
	}
	return kinds, nil
}
