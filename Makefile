PREFIX ?= /usr/local

# libsecp256k1 checks signatures several times faster than pure Go, but needs a C compiler.
TAGS := $(if $(filter 1,$(shell go env CGO_ENABLED)),libsecp256k1)

.PHONY: build install run demo test test-interop test-faults bench

build:
	go build -tags '$(TAGS)' -o bin/ ./cmd/...

bin/%: FORCE
	go build -tags '$(TAGS)' -o $@ ./cmd/$*

FORCE:

install: bin/souk bin/souk-pod
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install $^ '$(DESTDIR)$(PREFIX)/bin'

run: bin/souk
	bin/souk serve --data souk-data

test:
	go test -tags '$(TAGS)' -race -timeout 30m ./...
