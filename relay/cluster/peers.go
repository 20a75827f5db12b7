package cluster

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nbd-wtf/go-nostr"
)

// Beside the log, nodes send each other three kinds of message that NATS does not store, and that may be lost.
const (
	headTopic      = "head"      // the number of a new entry, so that nobody waits for the next probe
	beatTopic      = "beat"      // that a node lives
	ephemeralTopic = "ephemeral" // an event that is passed on and not stored

	beatInterval = time.Second
	// A node that has not been heard for this long is taken to be gone.
	silence = 5 * time.Second
)

type beat struct {
	// Node sorts by the time it started.
	Node     string `json:"node"`
	Writable bool   `json:"writable"`
	Ranking  string `json:"ranking"`
}

type heard struct {
	beat
	at time.Time
}

// peers are the other nodes.
type peers struct {
	started time.Time
	mu      sync.Mutex
	heard   map[string]heard
	// listening is when the node began to hear the others.
	listening time.Time
}

// listen takes the log's name, so that nodes of an earlier stream are not heard.
func (n *Node) listen(logID string) error {
	prefix := n.subject(logID + ".")
	_, err := n.conn.Subscribe(prefix+"peers.*", func(message *nats.Msg) {
		switch message.Subject[len(prefix+"peers."):] {
		case headTopic:
			if len(message.Data) == 8 {
				n.noteHead(binary.BigEndian.Uint64(message.Data))
			}
		case beatTopic:
			var b beat
			if json.Unmarshal(message.Data, &b) == nil && n.peers.note(b) && b.Ranking != n.opts.Ranking {
				n.log.Warn("another node ranks differently; give all nodes the same network and anchors", "this", n.opts.Ranking, "other", b.Ranking)
			}
		case ephemeralTopic:
			if event := new(nostr.Event); event.UnmarshalJSON(message.Data) == nil {
				_ = n.relay.Announce(event) // the node that sent it has checked its form
			}
		}
	})
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	n.peers.listening = time.Now()
	return err
}

func (n *Node) tell(topic string, data []byte) {
	select {
	case <-n.joined:
		_ = n.conn.Publish(n.subject(n.logID+".peers."+topic), data) // the probe reports an outage
	default:
	}
}

func (n *Node) tellHead(number uint64) { n.tell(headTopic, binary.BigEndian.AppendUint64(nil, number)) }

// Broadcast passes an ephemeral event to the subscribers of the nodes that can be reached.
func (n *Node) Broadcast(event []byte) { n.tell(ephemeralTopic, event) }

func (n *Node) ownBeat() beat {
	name := fmt.Sprintf("%020d-%s", n.peers.started.UnixNano(), hex.EncodeToString(n.id[:]))
	return beat{Node: name, Writable: n.refusal(0) == nil, Ranking: n.opts.Ranking}
}

func (n *Node) beat() {
	data, _ := json.Marshal(n.ownBeat()) // strings and a bool
	n.tell(beatTopic, data)
}

// note reports whether the node is newly heard of.
func (p *peers) note(b beat) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.heard, func(_ string, h heard) bool { return time.Since(h.at) > silence })
	_, known := p.heard[b.Node]
	p.heard[b.Node] = heard{b, time.Now()}
	return !known
}

// count returns how many living peers fit.
func (p *peers) count(fits func(beat) bool) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.heard {
		if time.Since(h.at) <= silence && fits(h.beat) {
			count++
		}
	}
	return count
}

func (p *peers) haveHadTimeToSpeak() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.listening.IsZero() && time.Since(p.listening) > 2*beatInterval
}

// Signs reports whether it falls to this node to sign the indexer's assertions: it is the longest
// running of those that can write. Two may think so for a moment, which costs only spare events.
func (n *Node) Signs() bool {
	own := n.ownBeat()
	return own.Writable && n.peers.haveHadTimeToSpeak() && n.peers.count(func(b beat) bool { return b.Writable && b.Node < own.Node }) == 0
}
