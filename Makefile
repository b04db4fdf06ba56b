include scripts/tools.mk

.DEFAULT_GOAL := build

# Simulations are built only without the race detector, which would slow them tenfold.
SIMULATIONS := ./limits/shed ./limits/global ./canary/rollout

# Vet, the linter and the tests share one build, the race detector's. It leaves out Gin's MessagePack codec,
# which is unused and the slowest package to compile.
RACE := GOFLAGS="$(shell go env GOFLAGS) -race -pgo=off -tags=nomsgpack"

# e2e runs the suites that drive the binary, with the given nats-server.
e2e = cd test && PATH="$(dir $(1)):$(dir $(PEBBLE)):$(dir $(OPA)):$(dir $(GRPC_CLIENT)):$$PATH" TIDEGATE_BIN="$(CURDIR)/bin/tidegate-race" go test -vet=off -count=1

.PHONY: bench bench-limits bench-mesh bench-overload bench-rollout build demo test test-full lint unit e2e memory packages pgo plain-binary race-binary rivals

build:
	CGO_ENABLED=0 go build -o bin/tidegate ./cmd/tidegate

demo: build
	bin/tidegate demo $(ARGS)

# Chromium and the npm packages arrive while Go compiles.
test: packages
	$(MAKE) console-tools & tools=$$!; $(MAKE) lint unit e2e memory chaos-short monitoring-test dist-test; result=$$?; wait $$tools && exit $$result
	$(MAKE) console-test

test-full: export TIDEGATE_TEST_FULL := 1
test-full: test console-sweep $(OLD_NATS) $(VALKEY)
	$(call e2e,$(OLD_NATS)) -run 'NATS|TwoNodes' ./e2e
	PATH="$(dir $(VALKEY)):$$PATH" go test -vet=off -count=1 ./limits/global
	export PATH="$(dir $(VALKEY)):$$PATH" && $(call e2e,$(NATS)) -run Redis ./e2e

# bench runs one benchmark of test/bench against the plain binary, with any more flags for go test.
bench = cd test && PATH="$(dir $(NATS)):$(dir $(TRAEFIK)):$(dir $(CADDY)):$$PATH:/usr/sbin" TIDEGATE_BIN="$(CURDIR)/bin/tidegate" go test -vet=off -run - -benchtime 1x -timeout 30m -bench '$(1)' $(2) ./bench

# ONLY names rows of BenchmarkSpeed, as in ONLY='Plain|Chain'. BENCH_ROUNDS lowers their rounds, and BENCH_PROFILE names a
# folder for the gateway's CPU profiles. The two cores should not be threads of the same one.
BENCH_LOAD_CORE ?= 0
BENCH_PROXY_CORE ?= 1
bench: build rivals $(NATS) $(TRAEFIK) $(CADDY)
	@scripts/need taskset util-linux "giving the proxy a core"
	@scripts/need redis-server redis-server "the global limit"
	@scripts/need wrk wrk "the load"
	@scripts/need h2load nghttp2-client "the load over HTTP/2"
	export BENCH_PROXY_CORE=$(BENCH_PROXY_CORE) BENCH_PROFILE="$(abspath $(BENCH_PROFILE))" && \
		$(call bench,Speed/^($(ONLY)),-exec 'taskset -c $(BENCH_LOAD_CORE)')

# Renews the profile that guides the compiler.
pgo:
	$(MAKE) bench ONLY='Chain|TLS|Refused' BENCH_ROUNDS=2 BENCH_PROFILE=bin/profiles
	cd test && go run ./bench/pgo ../bin/profiles/*.pprof >../cmd/tidegate/default.pgo

bench-limits: build packages $(NATS)
	$(call bench,Limits)

bench-mesh: build packages
	$(call bench,Mesh)

bench-overload: build rivals $(NATS)
	$(call bench,Overload)

bench-rollout: build $(NATS)
	$(call bench,Rollout)

lint: packages $(LINT)
	$(RACE) go vet ./...
	$(RACE) $(LINT) run --build-tags nomsgpack
	go vet $(SIMULATIONS)
	$(LINT) run $(SIMULATIONS)
	cd test && go vet ./...
	cd test && $(LINT) run

unit: packages
	$(RACE) go test -vet=off -count=1 ./...
	go test -vet=off -count=1 $(SIMULATIONS)

e2e: packages race-binary $(NATS) $(PEBBLE) $(OPA) $(GRPC_CLIENT) $(HELM) $(COMPOSE)
	$(call e2e,$(NATS)) ./...

memory: plain-binary
	cd test && TIDEGATE_BIN="$(CURDIR)/bin/tidegate-plain" go test -vet=off -count=1 -v -run ConstantMemory ./e2e

# For the tests that weigh a node. Without the profile, it builds in half the time.
plain-binary:
	go build -pgo=off -o bin/tidegate-plain ./cmd/tidegate

race-binary: packages
	$(RACE) go build -o bin/tidegate-race ./cmd/tidegate

packages:
	@scripts/need cc gcc "the race detector"
	@scripts/need redis-server redis-server "the tests of global limits"
	@scripts/need litmus litmus "the WebDAV interop suite"

rivals:
	@PATH="$$PATH:/usr/sbin" scripts/need haproxy haproxy "the comparison"
	@PATH="$$PATH:/usr/sbin" scripts/need nginx nginx "the comparison"

include deploy/dist.mk deploy/monitoring.mk test/chaos/chaos.mk test/fuzz.mk test/stored.mk web/console.mk
