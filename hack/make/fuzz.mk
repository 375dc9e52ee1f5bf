##@ Fuzzing

FUZZ_TIME ?= 1m
FUZZ_TARGETS ?= .
FUZZ_WORKERS ?= $(shell getconf _NPROCESSORS_ONLN)

# `go test -fuzz` would compile all of Kubernetes again with coverage counters. This gives them to our packages only.
FUZZ_BUILD = $(GOTEST) -c -gcflags '$(MODULE)/...=-d=libfuzzer'

.PHONY: fuzz
fuzz: ## Run each fuzz target that matches FUZZ_TARGETS for FUZZ_TIME. `make test` runs only their seeds.
	git grep --untracked -oE '^func Fuzz\w+' -- '*_test.go' | sed 's/:func / /' | grep -E ' .*($(FUZZ_TARGETS))' | while read -r file target; do \
		echo "$$target in $$file"; \
		cd "$(CURDIR)/$$(dirname "$$file")"; \
		$(FUZZ_BUILD) -o $(CURDIR)/bin/fuzz.test .; \
		$(CURDIR)/bin/fuzz.test -test.run '^$$' -test.fuzz "^$$target\$$" -test.fuzztime $(FUZZ_TIME) -test.fuzzminimizetime 5s \
			-test.parallel $(FUZZ_WORKERS) -test.fuzzcachedir "$(CACHE)/fuzz/$$(dirname "$$file")" < /dev/null; \
	done
