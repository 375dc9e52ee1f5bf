##@ Helm chart

CHART_TOOL = go run -ldflags '-s -w' ./hack/chart
CHART_ARCHIVE = $(DIST)/nearside-$(VERSION:v%=%).tgz

HELM := $(CACHE)/kubernetes-helm-4.2.0/bin/helm
HELM_3 := $(CACHE)/kubernetes-helm-3.19.0/bin/helm

$(CACHE)/kubernetes-helm-%/bin/helm:
	micromamba create -y -p $(CACHE)/kubernetes-helm-$* -c conda-forge kubernetes-helm=$*

.PHONY: chart dist-chart test-chart test-chart-helm3

chart: ## Regenerate the parts of charts/nearside that come from config/. `make manifests` ends with this.
	$(CHART_TOOL)

dist-chart: ## Package the chart into dist/, with VERSION, and with IMG as its image.
	$(CHART_TOOL) -package $(CHART_ARCHIVE) -version $(VERSION) -image $(IMG) -time $(COMMIT_TIME)

# chart-suite(helm) runs the suite, and the getting-started page, with that program.
chart-suite = cd lab && export NEARSIDE_HELM=$(1) && $(GOTEST) -count=1 -timeout 30m -v ./suites/chart -ginkgo.v && \
	$(GOTEST) -count=1 ./suites/pipeline -ginkgo.label-filter helm

test-chart: chart lab $(HELM) ## Install, upgrade and uninstall on labs with Helm 4, and follow the manual's steps for uninstalling. Needs micromamba.
	$(call chart-suite,$(HELM))

test-chart-helm3: chart lab $(HELM_3) ## The same with Helm 3.
	$(call chart-suite,$(HELM_3))
