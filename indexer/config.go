package indexer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/souk-market/souk/indexer/catalog"
	"github.com/souk-market/souk/protocol"
)

// Config is what an operator decides.
type Config struct {
	// Network is the Bitcoin network whose payments count as evidence.
	Network string `toml:"network"`
	// Anchors are the buyers whose word is trusted, in hex or as npubs.
	Anchors []string `toml:"anchors"`
}

// Validate names a setting that an indexer cannot work with.
func (c Config) Validate() error {
	_, _, err := c.parse()
	return err
}

func (c Config) parse() (network string, anchors []catalog.Key, err error) {
	network = strings.ToLower(strings.TrimSpace(c.Network))
	if !slices.Contains(protocol.Networks, network) {
		return "", nil, fmt.Errorf("the network %q is not one of %s", c.Network, strings.Join(protocol.Networks, ", "))
	}
	for _, text := range c.Anchors {
		anchor, err := ParseKey(text)
		if err != nil {
			return "", nil, fmt.Errorf("anchor: %w", err)
		}
		if !slices.Contains(anchors, anchor) {
			anchors = append(anchors, anchor)
		}
	}
	return network, anchors, nil
}
