package relay

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip77/negentropy"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/relay/internal/nip77"
	"github.com/souk-market/souk/relay/store"
)

// FuzzMessage takes whatever parses as far as a connection would, and compares it with encoding/json's reading.
func FuzzMessage(f *testing.F) {
	key := strings.Repeat("ab", 32)
	event := `{"id":"` + key + `","pubkey":"` + key + `","created_at":1,"kind":31990,"tags":[["d"],["t","\u00e9\n"],[]],"content":"\"","sig":"` + key + key + `"}`
	for _, seed := range []string{
		`["EVENT",` + event + `]`,
		`["AUTH",` + event + `]`,
		`["REQ","s",{"ids":["` + key + `"],"kinds":[1],"since":1,"until":null,"limit":0},{"#t":[""],"authors":[],"search":"x"}]`,
		`["COUNT","s",{"#p":["` + key + `"]}]`,
		`["CLOSE","s"]`,
		`["NEG-OPEN","s",{},"6100000200"]`,
		`["NEG-MSG","s","610201ab01` + key[:32] + `00000201` + key + `"]`,
		`["NEG-CLOSE","\ud83d\ude00"]`,
	} {
		f.Add([]byte(seed))
	}
	limits := DefaultConfig().Limits
	refs := make(refSet, 200)
	for i := range refs {
		refs[i] = store.Ref{ID: [32]byte{byte(i)}, CreatedAt: nostr.Timestamp(i / 4)}
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseMessage(data, &limits)
		if err != nil {
			require.IsType(t, store.Refusal(""), err)
			require.True(t, json.Valid(reply("CLOSED", m.id, err.Error())))
			require.True(t, json.Valid(okReply(eventID(data), false, err.Error())))
			return
		}
		var elements []json.RawMessage
		require.NoError(t, json.Unmarshal(data, &elements))
		if m.hasID {
			require.JSONEq(t, `["EOSE",`+string(elements[1])+`]`, string(reply("EOSE", m.id)))
		}
		for _, filter := range m.filters {
			store.Compile(filter).Routes()
		}
		if payload, err := hex.DecodeString(m.payload); err == nil && nip77.IsWellFormed(payload) {
			_, err := negentropy.New(refs, 4096).Reconcile(hex.EncodeToString(payload))
			require.NoError(t, err)
		}
		if e := m.event; e != nil && protocol.IsHex(e.ID, 32) && protocol.IsHex(e.PubKey, 32) && protocol.IsHex(e.Sig, 64) && len(e.Tags) <= store.MaxTags {
			record, err := store.NewRecord(e, 0)
			require.NoError(t, err)
			var sent, stored map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(elements[1], &sent))
			require.NoError(t, json.Unmarshal(record.JSON(), &stored))
			for name, value := range stored {
				require.JSONEq(t, string(sent[name]), string(value), name)
			}
			decoded, err := record.Event()
			require.NoError(t, err)
			require.Equal(t, e.Serialize(), decoded.Serialize())
		}
	})
}
