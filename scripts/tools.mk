# The programs that the other targets need, each installed into .tools/ on first use.

LINT_VERSION := v2.15.0
NATS_VERSION := v2.15.3
PEBBLE_VERSION := v2.10.3
OPA_VERSION := v1.22.4
NFPM_VERSION := v2.48.0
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
NFPM := $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm
# The tests in test/deploy run these from here.
HELM := $(TOOLS)/helm/helm
COMPOSE := $(TOOLS)/docker-compose/docker-compose

$(LINT):
	@echo "Installing golangci-lint $(LINT_VERSION) into .tools/"
	GOBIN=$(@D) go install -ldflags=-w github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(PEBBLE):
	@echo "Installing the ACME test server Pebble $(PEBBLE_VERSION) into .tools/"
	GOBIN=$(@D) go install github.com/letsencrypt/pebble/v2/cmd/pebble@$(PEBBLE_VERSION)

$(OPA):
	@echo "Installing Open Policy Agent $(OPA_VERSION) into .tools/"
	CGO_ENABLED=0 GOBIN=$(@D) go install -ldflags=-w github.com/open-policy-agent/opa@$(OPA_VERSION)

# conda installs the package of that name from conda-forge, and links the target to its program, if that has another name.
conda = echo "Installing $(1) from conda-forge into .tools/" && \
	micromamba create -q -y -p $(@D)/env --override-channels -c conda-forge $(1) && ln -sf env/bin/$(or $(2),$(1)) $@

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

$(HELM): CONDA_PACKAGE := kubernetes-helm
$(HELM): GO_MODULE := helm.sh/helm/v4@v4.3.2
$(HELM): GO_PACKAGE := ./cmd/helm
$(COMPOSE): CONDA_PACKAGE := docker-compose
$(COMPOSE): GO_MODULE := github.com/docker/compose/v5@v5.6.0
$(COMPOSE): GO_PACKAGE := ./cmd
# They are built in their own modules, since `go install` refuses one with exclusions, as Compose's has.
$(HELM) $(COMPOSE):
	@mkdir -p $(@D)
	@if command -v micromamba >/dev/null; then \
		$(call conda,$(CONDA_PACKAGE),$(@F)); \
	else \
		echo "Building $(@F) into .tools/; micromamba would have been quicker" && \
		go mod download $(GO_MODULE) && go build -C "$$(go env GOMODCACHE)/$(GO_MODULE)" -ldflags=-w -o $@ $(GO_PACKAGE); \
	fi

$(NFPM):
	@echo "Installing nfpm $(NFPM_VERSION) into .tools/"
	GOBIN=$(@D) go install -ldflags=-w github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

$(GRPC_CLIENT): test/go.mod
	@echo "Building grpc-go's interop client into .tools/"
	cd test && go build -o $@ google.golang.org/grpc/interop/client
	@touch $@

$(TOOLS)/nats-server-%/nats-server:
	@echo "Installing nats-server $* into .tools/"
	GOBIN=$(@D) go install github.com/nats-io/nats-server/v2@$*
