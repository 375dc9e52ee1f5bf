##@ Lab

.PHONY: lab
lab: ## Build bin/lab, bin/kubectl and everything that a lab runs.
	@echo "Building Nearside and the lab. The first time, this compiles much of Kubernetes."
	@$(MAKE) --no-print-directory $(PROGRAMS) bin/lab bin/kubectl

bin/kubectl: bin/lab
	@assets="$$(bin/lab assets)"; cmp -s "$$assets/kubectl" $@ || install "$$assets/kubectl" $@

PLATFORM ?= openshift

.PHONY: demo
demo: lab ## Send one workload to the default scheduler and to Nearside's, in a lab. Takes PLATFORM.
	bin/lab demo --platform $(PLATFORM)
