##@ Release

# Charts go beside the images.
CHART_REPOSITORY ?= oci://$(dir $(IMG_REPOSITORY))charts
# Flags for `helm push`, such as --plain-http.
HELM_PUSH_FLAGS ?=
GH ?= gh

ACTIONLINT := $(TOOLS)/actionlint
CYCLONEDX := $(TOOLS)/cyclonedx-gomod
KREW := $(TOOLS)/krew

$(ACTIONLINT) $(CYCLONEDX) $(KREW): FORCE
	@test -x $@ || echo "Building $(@F), once"
	@go -C hack/tools/$(@F) build -buildvcs=false -ldflags '-s -w' -o $(@D)/ tool

OUR_PROGRAMS = $(sort $(call for-platforms,$(PLATFORMS),$(notdir $(PROGRAMS))) $(call for-platforms,$(PLUGIN_PLATFORMS),kubectl-numa))
CATALOG_PROGRAMS = $(call for-platforms,$(PLATFORMS),opm grpc_health_probe)

# sbom-of(program) names the SBOM of a program in $(DIST)/linux_arm64/, in the way that the plugin's archives are named.
sbom-of = $(notdir $(1))_$(VERSION)_$(notdir $(abspath $(1)/..)).cdx.json
SBOMS = $(foreach program,$(OUR_PROGRAMS) $(CATALOG_PROGRAMS),$(call sbom-of,$(program)))

# write-sboms(programs, flags) reads the modules that the linker has recorded in each.
write-sboms = $(foreach program,$(1),$(CYCLONEDX) bin -json -std -noserial -notimestamp $(2) -output $(DIST)/$(call sbom-of,$(program)) $(program);)

.PHONY: sbom
sbom: $(OUR_PROGRAMS) $(CATALOG_PROGRAMS) $(CYCLONEDX) ## Write a CycloneDX SBOM of each program that a release has to dist/.
	$(call write-sboms,$(OUR_PROGRAMS),-version $(VERSION))
	$(call write-sboms,$(CATALOG_PROGRAMS))

.PHONY: release-inputs
release-inputs: $(RELEASE)
	$(RELEASE) check --version '$(VERSION)' --image '$(IMG)' --maintainer-name "$${MAINTAINER_NAME-}" --maintainer-email "$${MAINTAINER_EMAIL-}"

# The two selections of validators are those of OpenShift's pipeline for community operators.
.PHONY: release
release: release-inputs ## Build and check all that a release has, in dist/. Needs IMG, MAINTAINER_NAME and MAINTAINER_EMAIL.
	$(MAKE) catalog-image sbom $(OPERATOR_SDK) PUSH=false
	$(OPERATOR_SDK) bundle validate $(OUT)/bundle --select-optional suite=operatorframework
	$(OPERATOR_SDK) bundle validate $(OUT)/bundle --select-optional name=operatorhub
	cp $(DIST)/catalog/nearside/catalog.yaml $(DIST)/
	$(MAKE) dist MORE_DIST_FILES='catalog.yaml $(SBOMS)'
	{ echo 'Read the [changelog]($(REPOSITORY_URL)/blob/$(VERSION)/CHANGELOG.md) before you upgrade.'; echo; \
		printf -- '- `%s`\n' $(foreach layout,nearside bundle catalog,"$(call pinned,$(layout))") '$(CHART_REPOSITORY)/nearside'; } > $(DIST)/notes.md

.PHONY: last-catalog
last-catalog: ## Download the catalog of the latest GitHub release, if there is one, to the directory CATALOG_FROM.
	mkdir -p $(or $(CATALOG_FROM),$(error Set CATALOG_FROM to a directory))
	tag=$$($(GH) release list --exclude-drafts --exclude-pre-releases --limit 1 --json tagName --jq '.[].tagName'); \
	if [[ $$tag ]]; then $(GH) release download "$$tag" --pattern catalog.yaml --dir $(CATALOG_FROM) --clobber; fi

# Nothing is built here. Whatever is pushed names only what was pushed before it, and the release's page comes last.
.PHONY: publish
publish: $(RELEASE) $(HELM) ## Push the images and the chart that `make release` built, and put its files in a GitHub release.
	@grep -qs ' nearside_$(VERSION)_' $(DIST)/checksums.txt || { echo "$(DIST) has no release $(VERSION). Run 'make release' first." >&2; exit 1; }
	cd $(DIST) && sha256sum --check --quiet checksums.txt
	for layout in nearside bundle catalog; do $(RELEASE) push $(DIST)/oci/$$layout; done
	$(HELM) push $(HELM_PUSH_FLAGS) $(CHART_ARCHIVE) $(CHART_REPOSITORY)
	$(GH) release create $(VERSION) --verify-tag --title $(VERSION) --notes-file $(DIST)/notes.md $(if $(findstring -,$(VERSION)),--prerelease) \
		$(DIST)/checksums.txt $$(awk '{ print "$(DIST)/" $$2 }' $(DIST)/checksums.txt)

.PHONY: lint-workflows
lint-workflows: $(ACTIONLINT) ## Check .github/workflows with actionlint.
	$(ACTIONLINT) .github/workflows/*.yaml

.PHONY: test-release test-publish
test-release: lint-workflows test-publish test-chart ## Check the workflow, publish a release to local servers, and install its plugin and the chart.

test-publish: $(KREW) $(HELM) bin/kubectl
	cd lab && NEARSIDE_KREW=$(KREW) NEARSIDE_HELM=$(HELM) $(GOTEST) -count=1 -timeout 60m -v ./suites/release -ginkgo.v
