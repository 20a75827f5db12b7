package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/relay/store"
)

// The stream's metadata says what a store must be to follow it.
const (
	logKey     = "souk.log"     // a random name, so that a stream made anew is not taken for the old one
	indexerKey = "souk.indexer" // the indexer's public key
	blankKey   = "souk.blank"   // whether the first entry applies to a blank store
)

const restoreAdvice = "run `souk backup` on a healthy node, and `souk restore` into a new data directory here"

// join finds the stream or makes it, and checks that the store may follow it.
func (n *Node) join(ctx context.Context) error {
	stream, err := n.js.Stream(ctx, n.opts.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = n.found(ctx)
	}
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	if err := n.checkStream(config); err != nil {
		return err
	}
	place, blank, err := n.standing()
	switch id := config.Metadata[logKey]; {
	case err != nil:
		return err
	case place.Log == id:
	case place.Entry > 0:
		return fatalf("this data comes from another cluster than %q, or its stream has been made anew; %s", n.opts.Name, restoreAdvice)
	case !blank:
		// Nothing has been applied, so the store is as it was, and may serve alone again.
		return fatal{errors.Join(fmt.Errorf("the cluster %q was founded without this node's data; "+
			"bring it in with `souk export` and `souk import`, or found another cluster with --cluster-name", n.opts.Name), n.store.Join(ctx, ""))}
	case config.Metadata[blankKey] != "true":
		return fatalf("the cluster %q was founded on data that its stream does not hold; %s", n.opts.Name, restoreAdvice)
	default:
		if err := n.store.Join(ctx, id); err != nil {
			return err
		}
	}
	if config.MaxAge != n.opts.Retention.Duration {
		n.log.Warn("the stream keeps the retention that it has; change that with NATS's own tools",
			"retention", tomlfile.Duration{Duration: config.MaxAge}, "configured", n.opts.Retention)
	}
	if err := n.listen(config.Metadata[logKey]); err != nil {
		return err
	}
	n.stream, n.logID = stream, config.Metadata[logKey]
	close(n.joined)
	n.log.Info("joined the cluster", "name", n.opts.Name, "entry", place.Entry, "retention", tomlfile.Duration{Duration: config.MaxAge})
	return nil
}

func (n *Node) standing() (place store.Place, blank bool, err error) {
	if place, err = n.store.Place(); err == nil {
		blank, err = n.store.IsBlank()
	}
	return place, blank, err
}

var errStreamLost = errors.New("NATS no longer has the cluster's stream; if it is lost for good, " +
	"run `souk leave-cluster` on the node that came furthest and found the cluster again from it")

// found makes the stream, on top of whatever the store holds.
func (n *Node) found(ctx context.Context) (jetstream.Stream, error) {
	place, blank, err := n.standing()
	if err != nil {
		return nil, err
	}
	if place.Entry > 0 {
		return nil, errStreamLost
	}
	id := rand.Text()
	if !blank { // first, or a crash could leave a stream that no store fits
		id = cmp.Or(place.Log, id)
		if err := n.store.Join(ctx, id); err != nil {
			return nil, err
		}
	}
	stream, err := n.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: n.opts.Name, Description: "Souk's log", Subjects: []string{n.subject(id + ".log")},
		Storage: jetstream.FileStorage, Replicas: n.opts.Replicas, MaxAge: n.opts.Retention.Duration,
		Duplicates: duplicateWindow, Discard: jetstream.DiscardNew, DenyDelete: true,
		Metadata: map[string]string{logKey: id, indexerKey: n.opts.Self, blankKey: strconv.FormatBool(blank)},
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another node was quicker
		return n.js.Stream(ctx, n.opts.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("make a stream with %d replicas: %w", n.opts.Replicas, err)
	}
	return stream, nil
}

func (n *Node) checkStream(config jetstream.StreamConfig) error {
	const leastPayload = fullEntry + store.MaxEventBytes + 64<<10
	switch name := n.opts.Name; {
	case config.Metadata[logKey] == "":
		return fatalf("the stream %q is not Souk's; choose another name with --cluster-name", name)
	case n.logID != "" && config.Metadata[logKey] != n.logID:
		return fatalf("the stream %q has been made anew; %s", name, restoreAdvice)
	case config.Metadata[indexerKey] != n.opts.Self:
		return fatalf("this node's indexer key is not the cluster's; copy indexer.key from another node's data directory, or %s", restoreAdvice)
	case config.Storage != jetstream.FileStorage || config.PersistMode != jetstream.DefaultPersistMode:
		return fatalf("the stream %q acknowledges entries before they are on disk; found another cluster with --cluster-name", name)
	case config.Replicas < n.opts.Replicas:
		return fmt.Errorf("the stream has %d replicas, and cluster.replicas asks for %d", config.Replicas, n.opts.Replicas)
	case n.conn.MaxPayload() < leastPayload:
		return fmt.Errorf("NATS takes messages of at most %d bytes; leave its max_payload at 1MB or more", n.conn.MaxPayload())
	}
	return nil
}
