# The console's targets. The Makefile in the folder above includes them.

.PHONY: bench-console console console-tools console-types console-lint console-test console-sweep

NPM_PACKAGES := web/node_modules/.package-lock.json

# playwright runs one project of web/tests against a binary in bin.
playwright = cd web && PATH="$(dir $(NATS)):$$PATH" TIDEGATE_BIN="$(CURDIR)/bin/$(2)" npx playwright test --project $(1)

# Renews web/dist, which is committed with the change to its source.
console: $(NPM_PACKAGES)
	cd web && npx biome check --write && npx vite build

console-tools: $(NPM_PACKAGES)
	@[ -n "$$CHROMIUM" ] || command -v chromium-browser >/dev/null || scripts/need chromium chromium "the console's tests"

# The types are never committed, so they are always those of the API as it is.
console-types: race-binary $(NPM_PACKAGES)
	bin/tidegate-race schema --api >bin/openapi.json
	cd web && npx openapi-typescript ../bin/openapi.json -o src/api/schema.d.ts

console-lint: console-types
	cd web && npx biome ci --error-on-warnings && npx tsc
	cd web && npx vite build --logLevel warn --emptyOutDir --outDir ../bin/console
	@diff -rq bin/console web/dist || { echo "web/dist is stale. Run 'make console', and commit the result." >&2; exit 1; }

console-test: console-tools console-lint
	$(call playwright,flows,tidegate-race)

# Every view, in both themes and at a phone's width, into web/screenshots; and a fleet on NATS.
console-sweep: console-tools race-binary $(NATS)
	$(call playwright,sweep,tidegate-race)

bench-console: console-tools build
	$(call playwright,bench,tidegate)

$(NPM_PACKAGES): web/package-lock.json
	@scripts/need npm npm "the console, which needs Node 20.19 or later"
	cd web && npm ci --ignore-scripts
	@touch $@
