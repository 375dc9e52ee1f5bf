##@ Module tokens

.PHONY: manifests-tokens demo-dra e2e-tokens

manifests: manifests-tokens
manifests-tokens: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-tokens paths=./controllers/tokens output:rbac:dir=config/modules/tokens

demo-dra: lab ## Show DRA GPUs in other zones than their pods' CPUs under the default scheduler, and none under Nearside's.
	bin/lab demo dra

# It shares the artifacts of e2e-kubeadm.
e2e-tokens: E2E = $(abspath $(DIST))/e2e-kubeadm
e2e-tokens: e2e-lane e2e-kubeadm-artifacts bin/kubectl-numa ## Steer a real kubelet with the token agent, across a restart. Needs root on Debian 12.
	$(E2E_ENV) $(IN_LANE) -no-olm $(E2E_SUITE) -ginkgo.label-filter=tokens
