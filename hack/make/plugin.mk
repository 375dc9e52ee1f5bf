##@ kubectl plugin

.PHONY: bench-plugin
bench-plugin: ## Compare the time of explain on 5,000 nodes with that on 500.
	$(GOTEST) -run '^$$' -bench ExplainScaling -benchtime 5x -timeout 20m ./internal/kubectl/cli

MONITORING_API := github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1

.PHONY: monitoring-crds
monitoring-crds: $(CONTROLLER_GEN) ## Regenerate the Prometheus operator's CRDs that the specs install.
	dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	$(CONTROLLER_GEN) crd:maxDescLen=0,allowDangerousTypes=true paths=$(MONITORING_API) output:crd:dir="$$dir"; \
	mkdir -p controllers/testdata/monitoring; \
	cp "$$dir"/*_servicemonitors.yaml "$$dir"/*_prometheusrules.yaml controllers/testdata/monitoring
