##@ Module nodes

.PHONY: manifests-nodes demo-nodes bench-nodes test-nodes-servers

manifests: manifests-nodes

manifests-nodes: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-nodes paths=./controllers/nodes output:rbac:dir=config/modules/nodes

demo-nodes: lab ## Show a new node being labelled from a stand-in for EC2, and getting its exporter.
	bin/lab demo nodes

bench-nodes: bin/lab ## Count the EC2 calls with which 1,000 joining nodes are labelled.
	KUBEBUILDER_ASSETS=$$(bin/lab assets) $(GOTEST) ./controllers/nodes -count=1 -run '^$$' -bench Join -benchtime 1x

test-nodes-servers: bin/lab ## Check the module against SeaweedFS and CoreDNS. Needs weed and coredns on PATH.
	KUBEBUILDER_ASSETS=$$(bin/lab assets) NEARSIDE_SERVERS=1 $(GOTEST) ./controllers/nodes -count=1 -v -ginkgo.label-filter=servers
