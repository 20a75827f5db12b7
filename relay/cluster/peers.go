package cluster

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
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
	Node     string `json:"node"`
	Ranking  string `json:"ranking"`
	Writable bool   `json:"writable"`
	// Since is when a writable node last got in touch with the stream, in Unix nanoseconds.
	Since int64 `json:"since"`
}

func (b beat) isSeniorTo(other beat) bool {
	return b.Writable && cmp.Or(cmp.Compare(b.Since, other.Since), cmp.Compare(b.Node, other.Node)) < 0
}

type heard struct {
	beat
	at time.Time
}

// peers are the other nodes.
type peers struct {
	mu    sync.Mutex
	heard map[string]heard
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
	return beat{Node: hex.EncodeToString(n.id[:]), Ranking: n.opts.Ranking, Writable: n.refusal(0) == nil, Since: n.health.unchangedSince().UnixNano()}
}

func (n *Node) beat() {
	data, _ := json.Marshal(n.ownBeat()) // its fields are all plain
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

// Signs reports whether it falls to this node to sign the indexer's assertions. That is the one
// that has been able to write for longest, so never one that returns with an old ranking.
// Two may think so for a moment, which costs only spare events.
func (n *Node) Signs() bool {
	own := n.ownBeat()
	hasHeardOthers := time.Since(time.Unix(0, own.Since)) > 2*beatInterval
	return own.Writable && hasHeardOthers && n.peers.count(func(b beat) bool { return b.isSeniorTo(own) }) == 0
}
