package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/cluster"
	"github.com/souk-market/souk/relay/store"
)

// attachCluster sets options for a relay to be a node of the cluster. It returns nil if there is none.
func (c config) attachCluster(options *relay.Options, ranker *indexer.Indexer) *cluster.Node {
	if !c.Cluster.Enabled() {
		return nil
	}
	var anchors []string
	for _, anchor := range c.Ranking.Anchors {
		key, _ := protocol.ParsePubKey(anchor) // Validate has checked it
		anchors = append(anchors, key)
	}
	slices.Sort(anchors)
	ranking := strings.Join(append([]string{ranker.Network()}, slices.Compact(anchors)...), " ")
	node := cluster.New(cluster.Options{Config: c.Cluster, Self: options.Self, Ranking: ranking, Metrics: options.Metrics})
	options.Cluster = node
	ranker.SignOnlyWhile(node.Signs)
	return node
}

// joinCluster starts the node. Without one, it makes sure that the data is not a cluster's.
func joinCluster(node *cluster.Node, rl *relay.Relay) error {
	if node != nil {
		return node.Start(rl)
	}
	place, err := rl.Store().Place()
	if place.Log != "" {
		return errors.New("this data belongs to a cluster; give --cluster, or run `souk leave-cluster` to serve it alone")
	}
	return err
}

func leaveClusterCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:   "leave-cluster",
		Short: "Take a stopped node's data out of its cluster",
		Long: `Take a stopped node's data out of its cluster, keeping all of it. It can then be served alone,
or found a new cluster. To join the old one again takes a backup from one of its nodes.`,
		Example: "  souk leave-cluster --data souk-data",
		Args:    cobra.NoArgs,
	}, func(command *cobra.Command, settings config, _ []string) error {
		if err := settings.requireData(); err != nil {
			return err
		}
		rl, err := relay.Open(settings.relayOptions())
		if errors.Is(err, store.ErrInUse) {
			return fmt.Errorf("%w; stop the node first", err)
		}
		if err != nil {
			return err
		}
		if err := errors.Join(rl.Store().Join(command.Context(), ""), rl.Close()); err != nil {
			return err
		}
		return cli.Print(command, map[string]string{"data": settings.Data}, func(out io.Writer) {
			fmt.Fprintln(out, cli.Line(settings.Data), "belongs to no cluster")
		})
	}, "data")
}
