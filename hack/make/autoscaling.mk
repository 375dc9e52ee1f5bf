##@ Module autoscaling

JUDGE_AUTOSCALERS := judge-karpenter judge-cluster-autoscaler

.PHONY: generate-autoscaling manifests-autoscaling autoscalers test-autoscaling bench-autoscaling $(JUDGE_AUTOSCALERS)

generate: generate-autoscaling
generate-autoscaling: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./internal/module/autoscaling

manifests: manifests-autoscaling
manifests-autoscaling: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-autoscaling paths=./controllers/autoscaling output:rbac:dir=config/modules/autoscaling

bench-autoscaling: ## Measure one round of the module with 500 and 5,000 nodes.
	$(GOTEST) ./internal/module/autoscaling -run '^$$' -bench . -benchtime 3x

BUILD_AUTOSCALER = build -buildvcs=false -ldflags '-s -w' -o $(TOOLS)/autoscalers

autoscalers:
	@test -d $(TOOLS)/autoscalers || echo "Building Karpenter and the Cluster Autoscaler's main loop, once"
	@go -C hack/tools/karpenter $(BUILD_AUTOSCALER)/karpenter sigs.k8s.io/karpenter/kwok
	@go -C hack/tools/cluster-autoscaler $(BUILD_AUTOSCALER)/cluster-autoscaler .

# The specs mostly wait for the autoscalers' timers, so the two labs run side by side.
test-autoscaling: lab autoscalers ## Add and remove a lab's nodes with the real Karpenter, and with the Cluster Autoscaler's main loop.
	@$(MAKE) --no-print-directory -k -j2 $(JUDGE_AUTOSCALERS)

$(JUDGE_AUTOSCALERS): judge-%:
	cd lab && NEARSIDE_AUTOSCALERS=$(TOOLS)/autoscalers $(GOTEST) -count=1 -timeout 30m -v ./suites/autoscaling \
		-ginkgo.v -ginkgo.label-filter $* 2>&1 | sed 's/^/$*: /'
