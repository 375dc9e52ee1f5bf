##@ Module tokens

.PHONY: manifests-tokens

manifests: manifests-tokens
manifests-tokens: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-tokens paths=./controllers/tokens output:rbac:dir=config/modules/tokens
