PREFIX ?= /usr/local
VERSION ?= 0.1.0
PLATFORMS ?= $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)

# libsecp256k1 checks signatures several times faster than pure Go, but needs a C compiler.
TAGS := $(if $(filter 1,$(shell go env CGO_ENABLED)),libsecp256k1)
STAMP := -X github.com/souk-market/souk/internal/cli.Version=$(VERSION)

.PHONY: build install run demo lint test test-interop test-faults test-cluster soak bench dist

build:
	go build -tags '$(TAGS)' -o bin/ ./cmd/...

bin/%: FORCE
	go build -tags '$(TAGS)' -o $@ ./cmd/$*

FORCE:

install:
	go build -tags '$(TAGS)' -ldflags '$(STAMP)' -o bin/ ./cmd/souk ./cmd/souk-pod
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/souk bin/souk-pod '$(DESTDIR)$(PREFIX)/bin'

run: bin/souk
	bin/souk serve --data souk-data

demo:
	@echo 'Building Souk. The first build takes a few minutes.'
	go build -v -tags '$(TAGS)' -o bin/ ./cmd/souk ./cmd/souk-pod ./cmd/souk-demo
	@bin/souk-demo

lint: node_modules/.package-lock.json
	go vet -tags '$(TAGS) cluster faults interop' ./...
	go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 run --build-tags '$(TAGS)'
	npm run --silent check

# The race detector would make the full simulation take an hour, so it runs again without.
test:
	go test -tags '$(TAGS)' -race -timeout 30m ./...
	go test -tags '$(TAGS)' -timeout 30m ./pod/trade -run '^TestSimulation$$' -jobs 10000

# Against other people's clients. Needs Node.js, and Chromium for the pages.
test-interop: node_modules/.package-lock.json
	go test -tags '$(TAGS) interop' -count 1 -timeout 30m -run '^TestInterop' ./...

node_modules/.package-lock.json: package-lock.json
	npm ci

# Kills, crowds and other strain. One package at a time, as each takes the whole machine.
test-faults:
	go test -tags '$(TAGS) faults' -count 1 -timeout 60m -p 1 -run '^TestFaults' ./...

# Three nodes on three NATS servers, each killed and cut off in turn.
test-cluster:
	go test -tags '$(TAGS) cluster' -count 1 -timeout 30m -run '^TestCluster' ./cmd/souk

bench: bin/souk bin/souk-pod bin/souk-bench bin/stock-khatru
	bin/souk-bench relay
	bin/souk-bench ranking
	bin/souk-bench gate
	bin/souk-bench api
	bin/souk-bench cluster
	bin/souk-bench payments

# The peer keeps khatru's default build, without libsecp256k1.
bin/stock-khatru: FORCE
	go build -tags '' -o $@ ./internal/bench/stock-khatru

soak: bin/souk bin/souk-pod bin/souk-bench
	bin/souk-bench soak

dist: bin/souk bin/souk-pod
	deploy/package/dist '$(VERSION)' '$(TAGS)' '$(STAMP)' $(PLATFORMS)
