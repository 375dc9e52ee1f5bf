##@ Module spp

.PHONY: manifests-spp demo-spp

manifests: manifests-spp
manifests-spp: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./api/spp/... output:crd:dir=config/modules/spp
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-spp paths=./controllers/spp output:rbac:dir=config/modules/spp

demo-spp: lab ## Place a DPDK switch in one NUMA zone of a lab, and re-patch it live.
	bin/lab demo spp
