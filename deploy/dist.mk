# The release's targets. The Makefile in the folder above includes them.

.PHONY: deploy-tools dist dist-binaries dist-inventory dist-test

NFPM_VERSION := v2.48.0
NFPM := $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm
# The tests in test/deploy run the programs in this folder.
DEPLOY_TOOLS := $(TOOLS)/deploy

TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell scripts/version)
# The inventory and the build must agree on which packages are linked. Gin's MessagePack codec is unused.
DIST_GOFLAGS = GOFLAGS="$(shell go env GOFLAGS) -tags=nomsgpack"

dist: dist-binaries $(NFPM)
	NFPM=$(NFPM) scripts/package '$(VERSION)' $(TARGETS)

dist-binaries: dist-inventory
	set -e; for target in $(TARGETS); do \
		os=$${target%/*} arch=$${target#*/}; \
		$(DIST_GOFLAGS) CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build -trimpath -ldflags '-w -X main.packagedAs=$(VERSION)' -o dist/$${os}_$$arch/tidegate ./cmd/tidegate; \
	done

# It comes first, so that a refused licence leaves nothing to ship.
dist-inventory:
	rm -rf dist && mkdir dist
	$(DIST_GOFLAGS) go run -C deploy/inventory . -version '$(VERSION)' -out ../../dist $(TARGETS)

dist-test: $(LINT)
	cd deploy/inventory && $(LINT) run && go test -count=1 ./...

e2e: deploy-tools

deploy-tools: $(DEPLOY_TOOLS)/helm $(DEPLOY_TOOLS)/docker-compose

$(DEPLOY_TOOLS)/helm: CONDA_PACKAGE := kubernetes-helm
$(DEPLOY_TOOLS)/docker-compose: CONDA_PACKAGE := docker-compose
$(DEPLOY_TOOLS)/helm $(DEPLOY_TOOLS)/docker-compose:
	@mkdir -p $(@D)
	@if command -v $(@F) >/dev/null; then \
		ln -sf "$$(command -v $(@F))" $@; \
	elif [ $(@F) = docker-compose ] && docker compose version >/dev/null 2>&1; then \
		printf '#!/bin/sh\nexec docker compose "$$@"\n' >$@ && chmod +x $@; \
	elif command -v micromamba >/dev/null; then \
		echo "Installing $(CONDA_PACKAGE) from conda-forge into .tools/" && \
		micromamba create -q -y -p $@-env --override-channels -c conda-forge $(CONDA_PACKAGE) && ln -sf $(@F)-env/bin/$(@F) $@; \
	else \
		echo "$(@F) is missing, and is needed for the tests in test/deploy. Put it or micromamba on the PATH, then run make again." >&2; exit 1; \
	fi

$(NFPM):
	@echo "Installing nfpm $(NFPM_VERSION) into .tools/"
	GOBIN=$(@D) go install -ldflags=-w github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
