package wire

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"github.com/stretchr/testify/require"
)

func TestReadsWhatOtherRelaysSend(t *testing.T) {
	long := `"` + strings.Repeat("x", 70_000) + `"`
	pong := make(chan []wsutil.Message, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		defer socket.Close()
		for _, frame := range []ws.Frame{
			ws.NewTextFrame([]byte(`["AUTH","puzzle"]`)),
			ws.NewFrame(ws.OpText, false, []byte(`[ "EVENT", `)),
			ws.NewPingFrame([]byte("hello")),
			ws.NewFrame(ws.OpContinuation, true, []byte(`"a" , {}]`)),
			ws.NewTextFrame([]byte(`["EVENT","b",` + long + `]`)),
			ws.NewTextFrame([]byte(`["NOTICE","too slow"]`)),
		} {
			_ = ws.WriteFrame(socket, frame) // the client's checks show a failure
		}
		reply, _ := wsutil.ReadClientMessage(socket, nil)
		pong <- reply
	}))
	defer server.Close()

	conn, err := Dial(t.Context(), "ws"+strings.TrimPrefix(server.URL, "http"), Idle)
	require.NoError(t, err)
	defer conn.Close()
	for _, want := range [][2]string{{"a", "{}"}, {"b", long}} {
		message, err := conn.Next()
		require.NoError(t, err)
		require.Equal(t, Message{Type: []byte("EVENT"), Key: []byte(want[0]), Rest: []byte(want[1])}, message)
	}
	require.Equal(t, "puzzle", conn.Challenge)
	_, err = conn.Next()
	require.ErrorContains(t, err, "too slow")
	require.Equal(t, []wsutil.Message{{OpCode: ws.OpPong, Payload: []byte("hello")}}, <-pong)
}

func TestFindsTheIDWhereverItStands(t *testing.T) {
	id, decoy := strings.Repeat("a", 64), strings.Repeat("b", 64)
	require.Equal(t, id, string(ID([]byte(`{"content":"{\"id\":\"`+decoy+`\"}", "id" : "`+id+`"}`))))
	require.Nil(t, ID([]byte(`{"id":"short"}`)))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`["OK","00",true,""]`))
	f.Add([]byte(`["EOSE","a"]`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if message, err := parse(payload); err == nil {
			require.Contains(t, string(payload), string(message.Key)+`"`)
			require.Contains(t, []int{0, hexKeySize}, len(ID(message.Rest)))
		}
	})
}
