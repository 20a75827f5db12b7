// Command stock-khatru is the peer that souk-bench measures Souk against:
// khatru on eventstore's Badger backend, with every setting at its default.
// The Makefile builds it without libsecp256k1, as a plain `go build` would.
package main

import (
	"flag"
	"log"
	"net/http"

	"github.com/fiatjaf/eventstore/badger"
	"github.com/fiatjaf/khatru"
)

func main() {
	data := flag.String("data", "khatru-data", "directory of the store")
	listen := flag.String("listen", "127.0.0.1:3334", "address of the relay")
	flag.Parse()

	store := &badger.BadgerBackend{Path: *data}
	if err := store.Init(); err != nil {
		log.Fatal(err)
	}
	relay := khatru.NewRelay()
	relay.Negentropy = true
	relay.StoreEvent = append(relay.StoreEvent, store.SaveEvent)
	relay.ReplaceEvent = append(relay.ReplaceEvent, store.ReplaceEvent)
	relay.DeleteEvent = append(relay.DeleteEvent, store.DeleteEvent)
	relay.QueryEvents = append(relay.QueryEvents, store.QueryEvents)
	relay.CountEvents = append(relay.CountEvents, store.CountEvents)
	log.Fatal(http.ListenAndServe(*listen, relay))
}
