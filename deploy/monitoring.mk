# The tests of the dashboard and the alerts. The Makefile in the folder above includes them.

.PHONY: monitoring-test monitoring-tools

monitoring-test: monitoring-tools race-binary $(LINT)
	cd test && $(LINT) run --build-tags monitoring ./monitoring
	$(call e2e,$(NATS)) -tags monitoring ./monitoring

# scripts/need starts no service, now or at boot. Newer Debians have promtool in a package of its own.
monitoring-tools:
	@scripts/need prometheus prometheus "the tests of the dashboard and the alerts"
	@scripts/need promtool promtool "the tests of the alerts"
