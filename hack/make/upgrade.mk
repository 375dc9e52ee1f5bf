##@ Upgrade

# The commit or tag that users upgrade from.
LAST_RELEASE ?= 3d58d36
# Flags for the suite, such as -ginkgo.label-filter=modules.
UPGRADE_FLAGS ?=

# A commit never changes, so its tree is built once, by its own Makefile, and kept outside the checkout.
$(CACHE)/releases/%/built:
	@echo "Building the programs of $*, once"
	mkdir -p $(@D)
	git archive $* | tar -x -C $(@D)
	$(MAKE) -C $(@D) build VERSION=v0.0.0-g$$(git rev-parse --short $*)
	touch $@

.PHONY: test-upgrade
test-upgrade: lab cluster-api ## Install LAST_RELEASE on labs with running pods and every module, and upgrade it to this checkout.
	commit=$$(git rev-parse --quiet --verify '$(LAST_RELEASE)^{commit}') || \
		{ echo "This clone lacks $(LAST_RELEASE). Run 'git fetch --unshallow --tags', or set LAST_RELEASE." >&2; exit 1; }; \
	$(MAKE) $(CACHE)/releases/$$commit/built; \
	cd lab && $(WITH_CLUSTER_API) NEARSIDE_LAST_RELEASE=$(CACHE)/releases/$$commit \
		$(GOTEST) -count=1 -timeout 45m -v ./suites/upgrade -ginkgo.v $(UPGRADE_FLAGS)
