LINT_VERSION := v2.15.0
NATS_VERSION := v2.15.3
PEBBLE_VERSION := v2.10.3
# The oldest NATS that the docs promise to work with.
OLD_NATS_VERSION := v2.10.27

TOOLS := $(CURDIR)/.tools
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
NATS := $(TOOLS)/nats-server-$(NATS_VERSION)/nats-server
PEBBLE := $(TOOLS)/pebble-$(PEBBLE_VERSION)/pebble
# Built from test/go.mod, so that it follows the version of grpc-go there.
GRPC_CLIENT := $(TOOLS)/grpc-interop/grpc-interop-client
OLD_NATS := $(TOOLS)/nats-server-$(OLD_NATS_VERSION)/nats-server
# Valkey, under the name by which the tests start a server.
VALKEY := $(TOOLS)/valkey/redis-server
# Simulations are built only without the race detector, which would slow them tenfold.
SIMULATIONS := ./limits/shed ./limits/global ./canary/rollout

# Vet, the linter and the tests share one build, the race detector's. It leaves out Gin's MessagePack codec,
# which is unused and the slowest package to compile.
RACE := GOFLAGS="$(shell go env GOFLAGS) -race -tags=nomsgpack"

# e2e runs the suites that drive the binary, with the given nats-server.
e2e = cd test && PATH="$(dir $(1)):$(dir $(PEBBLE)):$(dir $(GRPC_CLIENT)):$$PATH" TIDEGATE_BIN="$(CURDIR)/bin/tidegate-race" go test -vet=off -count=1

.PHONY: bench-limits bench-overload bench-rollout build demo test test-full lint unit e2e packages race-binary

build:
	CGO_ENABLED=0 go build -o bin/tidegate ./cmd/tidegate

demo: build
	bin/tidegate demo $(ARGS)

# Chromium and the npm packages arrive while Go compiles.
test: packages
	$(MAKE) console-tools & tools=$$!; $(MAKE) lint unit e2e; result=$$?; wait $$tools && exit $$result
	$(MAKE) console-test

test-full: export TIDEGATE_TEST_FULL := 1
test-full: test console-sweep build $(OLD_NATS) $(VALKEY)
	cd test && TIDEGATE_BIN="$(CURDIR)/bin/tidegate" TIDEGATE_BULK_MIB=2048 go test -vet=off -count=1 -v -run ConstantMemory ./e2e
	$(call e2e,$(OLD_NATS)) -run 'NATS|TwoNodes' ./e2e
	PATH="$(dir $(VALKEY)):$$PATH" go test -vet=off -count=1 ./limits/global
	export PATH="$(dir $(VALKEY)):$$PATH" && $(call e2e,$(NATS)) -run Redis ./e2e

# bench runs one benchmark of test/bench against the plain binary.
bench = cd test && PATH="$(dir $(NATS)):$$PATH:/usr/sbin" TIDEGATE_BIN="$(CURDIR)/bin/tidegate" go test -vet=off -run - -benchtime 1x -timeout 30m -bench '$(1)' ./bench

bench-limits: build packages $(NATS)
	$(call bench,Limits)

bench-overload: build $(NATS)
	@PATH="$$PATH:/usr/sbin" scripts/need haproxy haproxy "the comparison"
	@PATH="$$PATH:/usr/sbin" scripts/need nginx nginx "the comparison"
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

e2e: packages race-binary $(NATS) $(PEBBLE) $(GRPC_CLIENT)
	$(call e2e,$(NATS)) ./...

race-binary: packages
	$(RACE) go build -o bin/tidegate-race ./cmd/tidegate

packages:
	@scripts/need cc gcc "the race detector"
	@scripts/need redis-server redis-server "the tests of global limits"
	@scripts/need litmus litmus "the WebDAV interop suite"

$(LINT):
	@echo "Installing golangci-lint $(LINT_VERSION) into .tools/"
	GOBIN=$(@D) go install -ldflags=-w github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(PEBBLE):
	@echo "Installing the ACME test server Pebble $(PEBBLE_VERSION) into .tools/"
	GOBIN=$(@D) go install github.com/letsencrypt/pebble/v2/cmd/pebble@$(PEBBLE_VERSION)

# Older systems have no package of it, so conda-forge's is taken where micromamba is at hand.
$(VALKEY):
	@mkdir -p $(@D)
	@if ! command -v valkey-server >/dev/null && command -v micromamba >/dev/null; then \
		echo "Installing Valkey from conda-forge into .tools/" && \
		micromamba create -q -y -p $(@D)/env --override-channels -c conda-forge valkey-server && ln -sf env/bin/valkey-server $@; \
	else \
		scripts/need valkey-server valkey-server "the tests on Valkey (micromamba would also do)" && ln -sf "$$(command -v valkey-server)" $@; \
	fi

$(GRPC_CLIENT): test/go.mod
	@echo "Building grpc-go's interop client into .tools/"
	cd test && go build -o $@ google.golang.org/grpc/interop/client
	@touch $@

$(TOOLS)/nats-server-%/nats-server:
	@echo "Installing nats-server $* into .tools/"
	GOBIN=$(@D) go install github.com/nats-io/nats-server/v2@$*

include web/console.mk
