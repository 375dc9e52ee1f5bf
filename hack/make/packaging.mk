##@ Packaging

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64
PLUGIN_PLATFORMS ?= $(PLATFORMS)
PUSH ?= false
CHANNEL ?= alpha
INSTALL_NAMESPACE ?= nearside

# The bundle and catalog images are named after IMG.
IMG_REPOSITORY = $(shell sed -E 's/@.*//; s,:[^:/]*$$,,' <<< '$(IMG)')
BUNDLE_IMG ?= $(IMG_REPOSITORY)-bundle:$(VERSION)
CATALOG_IMG ?= $(IMG_REPOSITORY)-catalog:$(VERSION)
# The last release's catalog, as an image or a directory. The new bundle becomes its upgrade.
CATALOG_FROM ?=
# Where the files of dist/ will be. The krew manifest links the plugin's archives there.
REPOSITORY_URL ?= https://$(MODULE)
DOWNLOAD_URL ?= $(REPOSITORY_URL)/releases/download/$(VERSION)
# The first OpenShift whose Kubernetes meets the CSV's minKubeVersion.
OLDEST_OPENSHIFT := v4.18

# bundle/ and catalog/ are checked in, so they name the next release, not this commit, unless the command line sets VERSION.
bundle catalog: VERSION = v0.1.0

OPERATOR_SDK := $(TOOLS)/operator-sdk
SCORECARD_TEST := $(TOOLS)/scorecard-test
OPM := $(TOOLS)/opm
RELEASE := bin/release
COMMIT_TIME = $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null),0)

# The tag replaces a C library for image signatures with Go code.
BUILD_TOOL := build -buildvcs=false -tags containers_image_openpgp -ldflags '-s -w'
SDK_MODULE := github.com/operator-framework/operator-sdk
SDK_VERSION := $(shell awk '$$1 == "$(SDK_MODULE)" { print $$2 }' hack/tools/operator-sdk/go.mod)
SDK_STAMP := $(foreach name,Version GitVersion ImageVersion,-X $(SDK_MODULE)/internal/version.$(name)=$(SDK_VERSION))
OPM_PACKAGE := github.com/operator-framework/operator-registry/cmd/opm

$(OPERATOR_SDK) $(SCORECARD_TEST): FORCE
	@test -x $@ || echo "Building $(@F), once"
	@go -C hack/tools/operator-sdk $(BUILD_TOOL) -ldflags '-s -w $(SDK_STAMP)' -o $(@D)/ tool

$(OPM): FORCE
	@test -x $@ || echo "Building $(@F), once"
	@go -C hack/tools/olm $(BUILD_TOOL) -o $@ $(OPM_PACKAGE)

$(RELEASE): FORCE
	go -C lab build -ldflags '-s -w' -o ../$@ ./cmd/release

# Programs for a platform such as linux/arm64 go to $(DIST)/linux_arm64/. In their recipes, $* is linux_arm64.
OUT = $(abspath $(DIST))
for-platforms = $(foreach platform,$(subst /,_,$(1)),$(addprefix $(OUT)/$(platform)/,$(2)))
CROSS = GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*))

$(OUT)/%/nearside: FORCE
	$(CROSS) $(GOBUILD) -buildvcs=false -o $@ .

$(OUT)/%/resource-topology-exporter: FORCE
	$(CROSS) $(GOBUILD) $(EXPORTER_TAGS) -buildvcs=false -o $@ ./rte

$(OUT)/%/kubectl-numa: FORCE
	$(CROSS) $(GOBUILD) -buildvcs=false -o $@ ./cmd/kubectl-numa

$(OUT)/%/nearside-scheduler: FORCE
	$(CROSS) go -C scheduler build -buildvcs=false -ldflags '$(LDFLAGS) $(KUBE_LDFLAGS)' -o $@ .

$(OUT)/%/opm: FORCE
	$(CROSS) go -C hack/tools/olm $(BUILD_TOOL) -o $@ $(OPM_PACKAGE)

$(OUT)/%/grpc_health_probe: FORCE
	$(CROSS) go -C hack/tools/olm $(BUILD_TOOL) -o $@ github.com/grpc-ecosystem/grpc-health-probe

.PHONY: image-programs catalog-programs
image-programs: $(call for-platforms,$(PLATFORMS),$(notdir $(PROGRAMS)))
catalog-programs: $(call for-platforms,$(PLATFORMS),opm grpc_health_probe)

# build-image(Dockerfile, name, layout) writes an OCI layout to $(DIST)/oci/, and pushes it if asked to.
build-image = $(RELEASE) image --file $(1) --context $(DIST) --tag $(2) --output $(DIST)/oci/$(3) \
	--platforms '$(PLATFORMS)' --build-arg VERSION=$(VERSION) --time $(COMMIT_TIME) --push=$(PUSH)

# pinned(layout) is the name, by digest, of an image that build-image has written.
pinned = $$($(RELEASE) pinned $(DIST)/oci/$(1))

# render(directory, namespace, flags) builds a kustomization with IMG as its image.
render = (mkdir -p bin; overlay=$$(mktemp -d bin/overlay.XXXXXX); trap "rm -r $(CURDIR)/$$overlay" EXIT; cd $$overlay; \
	$(KUSTOMIZE) create --resources ../../$(1) --namespace '$(2)'; $(KUSTOMIZE) edit set image controller=$(IMG); $(KUSTOMIZE) build $(3))

.PHONY: image
image: image-programs $(RELEASE) ## Build IMG for PLATFORMS into dist/oci/. With PUSH=true, push it too.
	$(call build-image,Dockerfile,$(IMG),nearside)

.PHONY: bundle
bundle: manifests $(OPERATOR_SDK) $(KUSTOMIZE) $(RELEASE) ## Regenerate bundle/ and bundle.Dockerfile from config/.
	$(OPERATOR_SDK) generate kustomize manifests --quiet --interactive=false --package nearside
	rm -rf bundle
	$(call render,config/manifests) | $(OPERATOR_SDK) generate bundle --quiet --overwrite \
		--package nearside --version $(VERSION:v%=%) --channels $(CHANNEL) --default-channel $(CHANNEL)
	printf '\n  com.redhat.openshift.versions: $(OLDEST_OPENSHIFT)\n' >> bundle/metadata/annotations.yaml
	printf '\nLABEL com.redhat.openshift.versions=$(OLDEST_OPENSHIFT)\n' >> bundle.Dockerfile
	$(RELEASE) bundle --from bundle --output bundle --version $(VERSION) --image $(IMG)

.PHONY: bundle-validate
bundle-validate: $(OPERATOR_SDK) $(SCORECARD_TEST) $(OPM) ## Check bundle/ and catalog/ with the SDK, its six scorecard tests and opm.
	$(OPERATOR_SDK) bundle validate ./bundle --select-optional suite=operatorframework
	cd lab && SCORECARD_TEST=$(SCORECARD_TEST) $(GOTEST) -count=1 ./suites/bundle
	$(OPM) validate catalog

# An IMG that has a digest was built elsewhere, and is used as it is.
PREBUILT = $(findstring @,$(IMG))

# The maintainer comes through the environment, so that a name may hold quotes.
.PHONY: bundle-image
bundle-image: $(if $(PREBUILT),,image) $(RELEASE) ## Build BUNDLE_IMG, with VERSION and the digest of IMG in its CSV.
	$(RELEASE) bundle --from bundle --output $(DIST)/bundle --version $(VERSION) --time $(COMMIT_TIME) \
		--image "$(if $(PREBUILT),$(IMG),$(call pinned,nearside))" \
		--maintainer-name "$${MAINTAINER_NAME-}" --maintainer-email "$${MAINTAINER_EMAIL-}"
	$(call build-image,bundle.Dockerfile,$(BUNDLE_IMG),bundle)

# write-catalog(bundle directory, bundle image, earlier catalog, output directory)
define write-catalog
{ $(if $(3),$(OPM) render $(3);) $(OPM) render $(abspath $(1)) --migrate-level bundle-object-to-csv-metadata --alpha-image-ref-template "$(2)"; } | \
	$(RELEASE) catalog --bundle $(1) --output $(4)/nearside/catalog.yaml
$(OPM) validate $(4)
endef

.PHONY: catalog
catalog: $(OPM) $(RELEASE) ## Regenerate catalog/ from bundle/.
	$(call write-catalog,bundle,$(BUNDLE_IMG),,catalog)

.PHONY: catalog-image
catalog-image: bundle-image catalog-programs $(OPM) ## Build CATALOG_IMG: the bundle, as an upgrade of CATALOG_FROM.
	$(call write-catalog,$(DIST)/bundle,$(call pinned,bundle),$(CATALOG_FROM),$(DIST)/catalog)
	$(call build-image,catalog.Dockerfile,$(CATALOG_IMG),catalog)

DIST_FILES = install.yaml subscribe.yaml nodes.yaml $(CLUSTERCTL_FILES) $(notdir $(CHART_ARCHIVE))

.PHONY: dist
dist: $(call for-platforms,$(PLUGIN_PLATFORMS),kubectl-numa) dist-clusterctl dist-chart $(KUSTOMIZE) $(RELEASE) ## Write the manifests, the chart, the plugin's archives and checksums to dist/.
	$(call render,config/default,$(INSTALL_NAMESPACE)) > $(DIST)/install.yaml
	$(call render,config/nodes,$(INSTALL_NAMESPACE)) > $(DIST)/nodes.yaml
	{ sed 's/name: nearside/name: $(INSTALL_NAMESPACE)/' config/manager/namespace.yaml; \
		sed 's/INSTALL_NAMESPACE/$(INSTALL_NAMESPACE)/; s|CATALOG_IMG|$(CATALOG_IMG)|' config/catalog/subscribe.yaml; } > $(DIST)/subscribe.yaml
	$(RELEASE) pack --dir $(DIST) --version $(VERSION) --platforms '$(PLUGIN_PLATFORMS)' --time $(COMMIT_TIME) \
		--homepage $(REPOSITORY_URL) --download-url $(DOWNLOAD_URL) $(DIST_FILES) $(MORE_DIST_FILES)

##@ Deployment

KUBECTL ?= kubectl
REPORTS := noderesourcetopologies.topology.node.k8s.io

.PHONY: deploy
deploy: $(KUSTOMIZE) ## Install IMG, without OLM, on the cluster of the current kubeconfig.
	$(call render,config/default,$(INSTALL_NAMESPACE)) | $(KUBECTL) apply --server-side -f -

# The CRDs go first, while the manager is still there to clean up after their objects.
# The reports go last, when no exporter can write them again.
.PHONY: undeploy
undeploy: $(KUSTOMIZE) ## Remove what deploy installed, with the CRDs and all their objects.
	rm -rf bin/deployed && mkdir -p bin/deployed
	$(call render,config/default,$(INSTALL_NAMESPACE),--output ../deployed)
	$(KUBECTL) delete --ignore-not-found $$(printf -- '-f %s ' bin/deployed/*_customresourcedefinition_*)
	$(KUBECTL) delete --ignore-not-found -f bin/deployed
	if [[ $$($(KUBECTL) get --ignore-not-found crd $(REPORTS)) ]]; then $(KUBECTL) delete $(REPORTS) -l app.kubernetes.io/managed-by=nearside; fi
