.PHONY: stored-fixture

# Keeps what the binary stores as test/e2e/testdata/stored/NAME.zip, for later releases to open. It needs Linux, to run under
# a host name of its own. BINARY names another release's.
BINARY ?= $(CURDIR)/bin/tidegate
stored-fixture: build packages $(NATS) $(PEBBLE)
	@test -n "$(NAME)" || { echo "Name it, as in NAME=format-2." >&2; exit 1; }
	cd test && PATH="$(dir $(NATS)):$(dir $(PEBBLE)):$$PATH" TIDEGATE_BIN="$(BINARY)" TIDEGATE_FIXTURE="$(NAME)" \
		unshare --map-root-user --uts sh -c 'hostname fixture && go test -vet=off -count=1 -run MakeAStoredFixture ./e2e'
