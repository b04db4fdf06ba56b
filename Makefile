LINT_VERSION := v2.15.0
NATS_VERSION := v2.15.3
PEBBLE_VERSION := v2.10.3
OPA_VERSION := v1.22.4
# The oldest NATS that the docs promise to work with.
OLD_NATS_VERSION := v2.10.27

TOOLS := $(CURDIR)/.tools
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
NATS := $(TOOLS)/nats-server-$(NATS_VERSION)/nats-server
PEBBLE := $(TOOLS)/pebble-$(PEBBLE_VERSION)/pebble
OPA := $(TOOLS)/opa-$(OPA_VERSION)/opa
# Built from test/go.mod, so that it follows the version of grpc-go there.
GRPC_CLIENT := $(TOOLS)/grpc-interop/grpc-interop-client
OLD_NATS := $(TOOLS)/nats-server-$(OLD_NATS_VERSION)/nats-server
# Valkey, under the name by which the tests start a server.
VALKEY := $(TOOLS)/valkey/redis-server
TRAEFIK := $(TOOLS)/traefik/traefik
CADDY := $(TOOLS)/caddy/caddy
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
	$(MAKE) console-tools & tools=$$!; $(MAKE) lint unit e2e memory; result=$$?; wait $$tools && exit $$result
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

e2e: packages race-binary $(NATS) $(PEBBLE) $(OPA) $(GRPC_CLIENT)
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

$(LINT):
	@echo "Installing golangci-lint $(LINT_VERSION) into .tools/"
	GOBIN=$(@D) go install -ldflags=-w github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(PEBBLE):
	@echo "Installing the ACME test server Pebble $(PEBBLE_VERSION) into .tools/"
	GOBIN=$(@D) go install github.com/letsencrypt/pebble/v2/cmd/pebble@$(PEBBLE_VERSION)

$(OPA):
	@echo "Installing Open Policy Agent $(OPA_VERSION) into .tools/"
	CGO_ENABLED=0 GOBIN=$(@D) go install -ldflags=-w github.com/open-policy-agent/opa@$(OPA_VERSION)

# conda installs the program of that name from conda-forge, and links the target to it.
conda = echo "Installing $(1) from conda-forge into .tools/" && \
	micromamba create -q -y -p $(@D)/env --override-channels -c conda-forge $(1) && ln -sf env/bin/$(1) $@

# Older systems have no package of it, so conda-forge's is taken where micromamba is at hand.
$(VALKEY):
	@mkdir -p $(@D)
	@if ! command -v valkey-server >/dev/null && command -v micromamba >/dev/null; then \
		$(call conda,valkey-server); \
	else \
		scripts/need valkey-server valkey-server "the tests on Valkey (micromamba would also do)" && ln -sf "$$(command -v valkey-server)" $@; \
	fi

$(TRAEFIK) $(CADDY):
	@mkdir -p $(@D)
	@if command -v micromamba >/dev/null; then \
		$(call conda,$(@F)); \
	elif ! command -v $(@F) >/dev/null; then \
		echo "$(@F) is missing, and is needed for the comparison. Put it or micromamba on the PATH, then run make again." >&2; exit 1; \
	fi

$(GRPC_CLIENT): test/go.mod
	@echo "Building grpc-go's interop client into .tools/"
	cd test && go build -o $@ google.golang.org/grpc/interop/client
	@touch $@

$(TOOLS)/nats-server-%/nats-server:
	@echo "Installing nats-server $* into .tools/"
	GOBIN=$(@D) go install github.com/nats-io/nats-server/v2@$*

include web/console.mk
