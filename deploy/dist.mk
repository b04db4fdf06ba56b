# The release's targets. The Makefile in the folder above includes them.

.PHONY: dist dist-binaries dist-inventory dist-test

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
