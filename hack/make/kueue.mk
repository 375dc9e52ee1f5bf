##@ Module kueue

.PHONY: generate-kueue manifests-kueue kueue test-kueue bench-kueue

generate: generate-kueue
generate-kueue: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./internal/module/kueue/v1beta2

manifests: manifests-kueue
manifests-kueue: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-kueue paths=./controllers/kueue output:rbac:dir=config/modules/kueue

BUILD_JUDGE = build -buildvcs=false -ldflags '-s -w' -o $(TOOLS)/kueue

kueue:
	@test -d $(TOOLS)/kueue || echo "Building the controllers of Kueue, JobSet and LeaderWorkerSet, once"
	@go -C hack/tools/kueue $(BUILD_JUDGE)/kueue sigs.k8s.io/kueue/cmd/kueue
	@go -C hack/tools/job-controllers $(BUILD_JUDGE)/jobset sigs.k8s.io/jobset
	@go -C hack/tools/job-controllers $(BUILD_JUDGE)/lws sigs.k8s.io/lws/cmd

test-kueue: lab kueue ## Run Jobs, a JobSet and a LeaderWorkerSet through the real Kueue and the admission check.
	cd lab && NEARSIDE_KUEUE=$(TOOLS)/kueue $(GOTEST) -count=1 -timeout 30m -v ./suites/kueue -ginkgo.v

bench-kueue: ## Measure the admission check's memory and time with 5,000 nodes and 150,000 pods.
	$(GOTEST) ./internal/module/kueue -run '^$$' -bench . -benchtime 1x
