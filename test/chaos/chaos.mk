# Three nodes under load and faults. The Makefile in the root folder includes this.

.PHONY: chaos chaos-packages chaos-short

# chaos runs test/chaos with a profile, against a binary in bin. SEED repeats a run's choices, LENGTH goes on for that
# long, as in LENGTH=30m, and FAULTS is a pattern for their names. The servers' logs are left in bin/chaos.
chaos = cd test && PATH="$(dir $(NATS)):$$PATH" TIDEGATE_BIN="$(CURDIR)/bin/$(2)" go test -vet=off -count=1 -timeout 0 -v -run '^TestChaos$$' ./chaos \
	-chaos $(1) -chaos.logs "$(CURDIR)/bin/chaos" $(if $(SEED),-chaos.seed $(SEED)) $(if $(LENGTH),-chaos.length $(LENGTH)) $(if $(FAULTS),-chaos.faults '$(FAULTS)')

chaos-packages:
	@scripts/need redis-server redis-server "the faults of Redis"
	@scripts/need prlimit util-linux "a full disk where none can be mounted"

chaos: build chaos-packages $(NATS)
	$(call chaos,full,tidegate)

chaos-short: race-binary chaos-packages $(NATS)
	$(call chaos,short,tidegate-race)
