# FUZZTIME is for each fuzz test of the root module, and ONLY picks some by name, as in ONLY='Rate|Path'.
FUZZTIME ?= 30s
FUZZFLAGS ?=

.PHONY: fuzz

# Go fuzzes one test at a time. An input that fails is saved under the package's testdata/fuzz/, where `make test` repeats it.
fuzz:
	@failed=; count=0; \
	for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for name in $$(cat "$$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' | grep -E '$(or $(ONLY),.)'); do \
			echo "$$name in .$${dir#$(CURDIR)}"; count=$$((count + 1)); \
			go test -vet=off -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $(FUZZFLAGS) "$$dir" || failed="$$failed $$name"; \
		done; \
	done; \
	if [ $$count = 0 ]; then echo "No fuzz test was found." >&2; exit 1; fi; \
	if [ -n "$$failed" ]; then echo "Failed:$$failed" >&2; exit 1; fi
