##@ Module disks

.PHONY: manifests-disks demo-disks bench-disks e2e-disks

manifests: manifests-disks
manifests-disks: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./api/discoblocks/... output:crd:dir=config/modules/disks
	$(CONTROLLER_GEN) rbac:roleName=nearside-module-disks paths=./controllers/disks output:rbac:dir=config/modules/disks

demo-disks: lab ## Fill a volume in a lab, and watch it grow and get a second disk.
	bin/lab demo disks

bench-disks: bin/lab ## Count the module's requests for 5,000 claims on 500 nodes, at rest and beside hung kubelets.
	cd lab && $(GOTEST) -run '^$$' -bench Fleet -benchtime 1x -timeout 20m ./suites/disks

DISKS_SUITE := lab/suites/disks/vm
DISKS_E2E = $(E2E)/disks

e2e-disks: e2e-lane e2e-disks-artifacts ## Fill, grow and hot-add real disks in the QEMU guest. Needs root on Debian 12.
	cd $(DISKS_SUITE) && PATH=$(CURDIR)/bin:"$$PATH" $(CURDIR)/bin/vm -no-olm -guest $(GUEST) -tools $(TOOLS) -images '$(DISKS_E2E)/images/*' -logs $(DISKS_E2E)/logs \
		$(DISKS_E2E)/vm.test -ginkgo.v -ginkgo.timeout=60m $(E2E_FLAGS)

# The driver formats and grows filesystems with the host's e2fsprogs.
.PHONY: e2e-disks-artifacts
e2e-disks-artifacts: e2e-guest bin/nearside bin/kubectl bin/release
	go -C hack/tools/csi build -ldflags '-s -w' -o $(TOOLS)/ tool
	mkdir -p $(DISKS_E2E)/context/busybox
	go -C lab build -ldflags '-s -w' -o $(DISKS_E2E)/context/ ./suites/disks/vm/loopcsi
	cd lab && $(GOTEST) -c -o $(DISKS_E2E)/vm.test ./suites/disks/vm
	cp -a $(BUSYBOX)/bin $(DISKS_E2E)/context/busybox/
	cp bin/nearside $(TOOLS)/csi-{provisioner,resizer} $(DISKS_E2E)/context/
	for file in /sbin/{mkfs.ext4,resize2fs} /etc/mke2fs.conf $$(ldd /sbin/{mkfs.ext4,resize2fs} | grep -o '/lib[^ ]*'); do \
		install -D $$file $(DISKS_E2E)/context/e2fsprogs$$file; \
	done
	for file in $(DISKS_SUITE)/images/*.Dockerfile lab/suites/e2e/images/busybox.Dockerfile; do \
		name=$$(basename $$file .Dockerfile); \
		$(RELEASE) image --file $$file --context $(DISKS_E2E)/context --time $(COMMIT_TIME) --tag $(E2E_REGISTRY)/$$name:e2e --output $(DISKS_E2E)/images/$$name; \
	done
