##@ Lab

# Counts the modules and packages that `go build -v` names, and lets every other line through.
SHOW_PROGRESS = modules=0 packages=0 shown=0; while IFS= read -r line; do \
	case $$line in 'go: downloading '*) ((++modules));; *' '*) echo "$$line";; *) ((++packages));; esac; \
	if ((SECONDS >= shown + 10)); then shown=$$SECONDS; echo "  Nearside: $$modules modules downloaded, $$packages packages compiled, $${SECONDS}s"; fi; done

# Go runs a compiler on each core. Those take less time if they seldom collect garbage, and do not compete with threads
# of their own. The limit is for each process, and bounds the linker. None of this changes what is cached.
FAST_COMPILER = -toolexec=env GOGC=1000 GOMEMLIMIT=2GiB GOMAXPROCS=$$((($$(nproc) + 1) / 2))

# build-with-progress(arguments of make)
build-with-progress = GOFLAGS="$$GOFLAGS -v '$(FAST_COMPILER)'" $(MAKE) --silent --no-print-directory $(1) 2>&1 | { $(SHOW_PROGRESS); }

.PHONY: lab
lab: ## Build bin/lab, bin/kubectl and everything that a lab runs.
	@echo "Building Nearside and the lab. The first time, this compiles much of Kubernetes."
	@+$(call build-with-progress,$(PROGRAMS) bin/lab bin/kubectl)

bin/kubectl: bin/lab
	@assets="$$(bin/lab assets)"; cmp -s "$$assets/kubectl" $@ || install "$$assets/kubectl" $@

PLATFORM ?= openshift

# A lab prefers the programs beside it, so the copy runs the demo's manager, and takes the others from bin/.
# It finds the demo's few controllers as a ready-made kube-controller-manager, unless the user has such programs.
.PHONY: demo
demo: ## Send one workload to the default scheduler and to Nearside's, in a lab. Takes PLATFORM.
	@echo "Building the demo. The first time, this compiles about 2,700 packages, most of them Kubernetes'."
	@+$(call build-with-progress,-j2 demo-control-plane demo-programs)
	@install bin/lab bin/demo/lab
	KUBEBUILDER_ASSETS="$${KUBEBUILDER_ASSETS:-bin/demo}" bin/demo/lab demo --platform $(PLATFORM)

# Two go commands that need the same package at once both compile it. So the packages that import
# most of what the programs share come first. Two chains then follow, so that one compiles while the other links.
.PHONY: demo-shared demo-control-plane demo-programs
demo-shared:
	go -C lab build k8s.io/kubernetes/cmd/kube-scheduler/app sigs.k8s.io/controller-runtime ./internal/node

demo-control-plane: demo-shared
	$(MAKE) bin/lab
	bin/lab assets etcd kube-apiserver kube-scheduler >/dev/null

demo-programs: demo-shared
	$(MAKE) bin/nearside-scheduler
	$(GOBUILD) -tags nomodules -o bin/demo/nearside .
	$(MAKE) bin/resource-topology-exporter
	$(MAKE) bin/kubectl-numa
	go -C lab build -ldflags '$(LDFLAGS)' -o ../bin/demo/kube-controller-manager ./cmd/demo-controllers
