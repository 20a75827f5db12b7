package client

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nbd-wtf/go-nostr"

	"github.com/souk-market/souk/protocol"
)

const rememberedVerdicts = 16384

// verifier checks each distinct event's signature once, however many relays send it.
type verifier struct {
	check    func(*nostr.Event) error
	verdicts *lru.Cache[idAndSignature, *verdict]
}

type idAndSignature [64 + 128]byte

type verdict struct {
	once  sync.Once
	valid bool
}

func newVerifier() *verifier {
	verdicts, _ := lru.New[idAndSignature, *verdict](rememberedVerdicts)
	return &verifier{check: protocol.CheckEvent, verdicts: verdicts}
}

// accept returns the event in raw if it is authentic and was asked for.
func (v *verifier) accept(raw []byte, filters nostr.Filters) (*nostr.Event, bool) {
	event, err := protocol.DecodeEvent(raw)
	if err != nil || !filters.Match(event) || len(event.Sig) != 128 || !event.CheckID() {
		return nil, false
	}
	// The id now stands for the content. With the signature in the key, a
	// spoiled copy from one relay cannot condemn the good one from another.
	var key idAndSignature
	copy(key[:], event.ID+event.Sig)
	result, known := v.verdicts.Get(key)
	if !known {
		result = new(verdict)
		if earlier, raced, _ := v.verdicts.PeekOrAdd(key, result); raced {
			result = earlier
		}
	}
	result.once.Do(func() { result.valid = v.check(event) == nil })
	return event, result.valid
}
