##@ Operator

NRT_API := github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology

.PHONY: generate manifests test-operator-long

generate: $(CONTROLLER_GEN) ## Regenerate the API's DeepCopy methods.
	$(CONTROLLER_GEN) object paths=./api/...

manifests: $(CONTROLLER_GEN) ## Regenerate the CRDs, the RBAC and the chart.
	$(CONTROLLER_GEN) crd paths=./api/nodetopology/... output:crd:dir=config/crd/bases
	$(CONTROLLER_GEN) crd:maxDescLen=0 paths=$(NRT_API)/v1alpha1 paths=$(NRT_API)/v1alpha2 output:crd:dir=manifests/yaml
	$(CONTROLLER_GEN) rbac:roleName=nearside-manager paths='{./internal/manager,./controllers,./internal/operator/platform}' output:rbac:dir=config/rbac
	$(CHART_TOOL)

test-operator-long: bin/lab ## Check the operator at rest for a minute, with 100 pools, and among many pods.
	KUBEBUILDER_ASSETS=$$(bin/lab assets) NEARSIDE_LONG=1 go test ./controllers -count=1 -timeout 20m -v -ginkgo.v -ginkgo.label-filter=long
