##@ Lab

# Counts the package names that `go build -v` prints, and lets every other line through.
COUNT_PACKAGES = n=0; while IFS= read -r line; do \
	if [[ $$line == *' '* ]]; then echo "$$line"; elif (( ++n % 100 == 0 )); then echo "  $$n packages compiled"; fi; done

.PHONY: lab
lab: ## Build bin/lab, bin/kubectl and everything that a lab runs.
	@echo "Building Nearside and the lab. The first time, this compiles much of Kubernetes."
	@GOFLAGS="$$GOFLAGS -v" $(MAKE) --no-print-directory $(PROGRAMS) bin/lab bin/kubectl 2>&1 | { $(COUNT_PACKAGES); }

bin/kubectl: bin/lab
	@assets="$$(bin/lab assets)"; cmp -s "$$assets/kubectl" $@ || install "$$assets/kubectl" $@

PLATFORM ?= openshift

.PHONY: demo
demo: lab ## Send one workload to the default scheduler and to Nearside's, in a lab. Takes PLATFORM.
	bin/lab demo --platform $(PLATFORM)
