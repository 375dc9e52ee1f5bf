##@ End to end

E2E = $(abspath $(DIST))/e2e
GUEST := $(CACHE)/guest
# Where the suite pushes images and the nodes pull them. The default is the VM lane's own registry.
E2E_REGISTRY ?= 192.168.77.1:5000
# Flags for the suite, such as -ginkgo.focus=scorecard.
E2E_FLAGS ?=
# A directory whose bin/ has a static busybox and its links.
BUSYBOX ?= $(GUEST)/busybox

IN_LANE = bin/vm -guest $(GUEST) -tools $(TOOLS) -images '$(E2E)/*/oci/*' -logs $(E2E)/logs
E2E_ENV = E2E_REGISTRY=$(E2E_REGISTRY) E2E_DIR=$(E2E) PATH=$(CURDIR)/bin:$(TOOLS):"$$PATH"
E2E_SUITE = $(E2E)/e2e.test -ginkgo.v -ginkgo.timeout=90m $(E2E_FLAGS)

# Everything is built before the guest boots: beside a compiler, emulated pods miss their probes.
.PHONY: e2e
e2e: e2e-lane e2e-artifacts ## Run the end-to-end suite on a real kubelet in a QEMU guest. Needs root on Debian 12.
	$(E2E_ENV) $(IN_LANE) $(E2E_SUITE)

# This one has artifacts of its own, so that it needs neither OLM nor the SDK.
.PHONY: e2e-kubeadm
e2e-kubeadm e2e-kubeadm-artifacts: E2E = $(abspath $(DIST))/e2e-kubeadm
e2e-kubeadm: e2e-lane e2e-kubeadm-artifacts ## Apply install.yaml and the sample to a real kubelet that is set up as kubeadm does it.
	$(E2E_ENV) $(IN_LANE) -no-olm $(E2E_SUITE) -ginkgo.label-filter=kubeadm

.PHONY: e2e-kubeadm-artifacts
e2e-kubeadm-artifacts: e2e-guest bin/kubectl bin/release
	$(call e2e-images,busybox probe)
	$(MAKE) image dist $(call e2e-settings,new,v0.0.2)
	cd lab && $(GOTEST) -c -o $(E2E)/e2e.test ./suites/e2e

.PHONY: e2e-shell
e2e-shell: e2e-lane e2e-artifacts ## Boot the guest and open a shell on its cluster.
	$(E2E_ENV) $(IN_LANE) bash

.PHONY: e2e-cluster
e2e-cluster: e2e-artifacts ## Run the end-to-end suite on the cluster of KUBECONFIG, with E2E_REGISTRY.
	$(E2E_ENV) $(E2E_SUITE)

.PHONY: e2e-guest
e2e-guest:
	lab/internal/vm/guest/build.sh $(GUEST)

.PHONY: e2e-lane
e2e-lane: e2e-guest bin/lab
	bin/lab assets >/dev/null
	go -C lab build -ldflags '-s -w $(KUBE_LDFLAGS)' -o $(TOOLS)/ k8s.io/kubernetes/cmd/kubelet k8s.io/kubernetes/cmd/kube-proxy
	go -C lab build -ldflags '-s -w' -o ../bin/vm ./cmd/vm

# e2e-release(name, version, earlier catalog) makes a release, as a maintainer would.
e2e-release = $(MAKE) catalog-image dist $(call e2e-settings,$(1),$(2)) CATALOG_FROM=$(3)
e2e-settings = DIST=$(E2E)/$(1) VERSION=$(2) IMG=$(E2E_REGISTRY)/nearside:$(2) PLATFORMS=linux/amd64 INSTALL_NAMESPACE=openshift-numaresources

# e2e-images(names) builds those of the suite's own images.
define e2e-images
mkdir -p $(E2E)/context/{busybox,empty}
go -C lab build -ldflags '-s -w' -o $(E2E)/context/ ./suites/e2e/probe
cp -a $(BUSYBOX)/bin $(E2E)/context/busybox/
for name in $(1); do \
	$(RELEASE) image --file lab/suites/e2e/images/$$name.Dockerfile --context $(E2E)/context --time $(COMMIT_TIME) \
		--tag $(E2E_REGISTRY)/$$name:e2e --output $(E2E)/helpers/oci/$$name; \
done
endef

.PHONY: e2e-artifacts
e2e-artifacts: e2e-helpers bin/kubectl bin/kubectl-numa
	$(call e2e-release,old,v0.0.1)
	$(call e2e-release,new,v0.0.2,$(E2E)/old/catalog)
	cd lab && $(GOTEST) -c -o $(E2E)/e2e.test ./suites/e2e

# The images that OLM, the SDK and the suite would otherwise pull from the internet.
.PHONY: e2e-helpers
e2e-helpers: $(if $(filter $(GUEST)/%,$(BUSYBOX)),e2e-guest) $(TOOLS)/operator-sdk bin/release
	go -C hack/tools/olm $(BUILD_TOOL) -o $(TOOLS)/ tool
	mkdir -p $(E2E)/context
	cp $(TOOLS)/{opm,grpc-health-probe,cpb,scorecard-test} $(E2E)/context/
	$(call e2e-images,$(basename $(notdir $(wildcard lab/suites/e2e/images/*.Dockerfile))))
