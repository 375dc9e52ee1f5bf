##@ Module disks

.PHONY: manifests-disks demo-disks bench-disks e2e-disks

manifests: manifests-disks
manifests-disks: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./api/discoblocks/... output:crd:dir=config/modules/disks
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-disks paths=./controllers/disks output:rbac:dir=config/modules/disks
