##@ DRA

OLDEST_WITH_DRA := $(CACHE)/kubernetes-server-1.34.3/bin

.PHONY: test-dra-oldest
test-dra-oldest: $(OLDEST_WITH_DRA)/kube-scheduler $(PROGRAMS) ## Run the specs of DRA devices on Kubernetes 1.34. Needs micromamba.
	cd lab && KUBEBUILDER_ASSETS=$(OLDEST_WITH_DRA) $(GOTEST) -count=1 ./suites/scheduling -ginkgo.label-filter 'dra && !since-1.36'
