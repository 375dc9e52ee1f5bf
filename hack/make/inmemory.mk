##@ Module inmemory

.PHONY: manifests-inmemory dist-clusterctl cluster-api demo-inmemory test-inmemory bench-inmemory

manifests: manifests-inmemory
manifests-inmemory: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./api/infrastructure/... output:crd:dir=config/modules/inmemory
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-inmemory paths=./controllers/inmemory output:rbac:dir=config/modules/inmemory

CLUSTERCTL_TEMPLATES := $(wildcard config/clusterctl/templates/*.yaml)
CLUSTERCTL_FILES := infrastructure-components.yaml metadata.yaml $(notdir $(CLUSTERCTL_TEMPLATES))

# metadata.yaml lists every series up to this one, as clusterctl looks up the installed one when it upgrades.
dist-clusterctl: $(KUSTOMIZE)
	mkdir -p $(DIST)
	$(call render,config/clusterctl,$(INSTALL_NAMESPACE)) > $(DIST)/infrastructure-components.yaml
	IFS=. read -r major minor _ <<< '$(VERSION:v%=%)'; { \
		printf 'apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n'; \
		for ((n = 0; n <= minor; n++)); do echo "- {major: $$major, minor: $$n, contract: v1beta2}"; done; } > $(DIST)/metadata.yaml
	cp $(CLUSTERCTL_TEMPLATES) $(DIST)/

# The lab finds the three managers and clusterctl by this variable.
WITH_CLUSTER_API = NEARSIDE_CLUSTER_API=$(TOOLS)/cluster-api

cluster-api:
	@test -d $(TOOLS)/cluster-api || echo "Building Cluster API's three managers and clusterctl, once"
	@for name in core bootstrap/kubeadm controlplane/kubeadm; do \
		go -C hack/tools/cluster-api build -buildvcs=false -ldflags '-s -w' -o $(TOOLS)/cluster-api/$${name%/*} sigs.k8s.io/cluster-api/$$name; \
	done
	@go -C hack/tools/cluster-api build -buildvcs=false -ldflags '-s -w' -o $(TOOLS)/cluster-api/ sigs.k8s.io/cluster-api/cmd/clusterctl

demo-inmemory: lab cluster-api ## Have the real Cluster API bring up and upgrade a cluster that does not exist.
	$(WITH_CLUSTER_API) bin/lab demo inmemory

# clusterctl installs Nearside from this directory, whose last two names it reads as the provider and its version.
PROVIDER_REPOSITORY = $(CURDIR)/bin/infrastructure-nearside/$(VERSION)

test-inmemory: lab cluster-api ## Take two clusters through their lives, and a move, with Cluster API's own managers and clusterctl.
	$(MAKE) dist-clusterctl DIST=$(PROVIDER_REPOSITORY)
	cd lab && $(WITH_CLUSTER_API) NEARSIDE_PROVIDER=$(PROVIDER_REPOSITORY) \
		$(GOTEST) -count=1 -timeout 45m -v ./suites/inmemory -ginkgo.v -ginkgo.label-filter=managers

bench-inmemory: lab cluster-api ## Bring up 100 and 1,000 clusters, and measure the provider's time and memory.
	cd lab && $(WITH_CLUSTER_API) $(GOTEST) -run '^$$' -bench . -benchtime 1x -timeout 45m ./suites/inmemory
