# `make help` lists the targets. Those of one area are in hack/make/.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

# Every build uses the same flags, so that tests, binaries and images share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath)

MODULE := github.com/nearside-operator/nearside
MODULE_DIRS := . scheduler lab
# The other modules in hack/tools only pin a program, and have no source.
SOURCE_DIRS := $(MODULE_DIRS) hack/tools/cluster-autoscaler hack/tools/cluster-autoscaler/apis
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "v0.0.0-g$$(git rev-parse --short HEAD 2>/dev/null || echo 0)")
IMG ?= localhost/nearside:$(VERSION)

# The scheduler has to know which Kubernetes it is, or it cannot emulate an older one.
KUBE_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' scheduler/go.mod)
KUBE_STAMP := -X k8s.io/component-base/version
LDFLAGS := -s -w -X $(MODULE)/internal/version.Version=$(VERSION)
KUBE_LDFLAGS := $(KUBE_STAMP).gitVersion=$(KUBE_VERSION) $(KUBE_STAMP).gitMajor=1 $(KUBE_STAMP).gitMinor=$(word 2,$(subst ., ,$(KUBE_VERSION)))
GOBUILD = go build -ldflags '$(LDFLAGS)'
# gRPC's tracing brings in html/template, which keeps the linker from dropping unused methods.
EXPORTER_TAGS := -tags grpcnotrace
GOTEST = go test -vet=off -ldflags '-s -w'

PROGRAMS := bin/nearside bin/resource-topology-exporter bin/nearside-scheduler bin/kubectl-numa

# Tools are pinned by the module files in hack/tools, and kept outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nearside
TOOLS := $(CACHE)/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen
KUSTOMIZE := $(TOOLS)/kustomize
GOLANGCI_LINT := $(TOOLS)/golangci-lint

# Go knows what is out of date, so it is always asked.
$(CONTROLLER_GEN) $(KUSTOMIZE) $(GOLANGCI_LINT): FORCE
	@test -x $@ || echo "Building $(@F), once"
	@go -C hack/tools/$(@F) build -ldflags '-s -w' -o $(@D)/ tool

.PHONY: FORCE
FORCE:

##@ General

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^##@/ { printf "\n%s\n", substr($$0, 5) } /^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: $(PROGRAMS) ## Build the manager, exporter, scheduler and kubectl plugin into bin/.

bin/nearside: FORCE
	$(GOBUILD) -o $@ .

bin/resource-topology-exporter: FORCE
	$(GOBUILD) $(EXPORTER_TAGS) -o $@ ./rte

bin/kubectl-numa: FORCE
	$(GOBUILD) -o $@ ./cmd/kubectl-numa

bin/nearside-scheduler: FORCE
	go -C scheduler build -ldflags '$(LDFLAGS) $(KUBE_LDFLAGS)' -o ../$@ .

bin/lab: FORCE
	go -C lab build -ldflags '$(LDFLAGS)' -o ../$@ ./cmd/lab

.PHONY: clean
clean: ## Remove bin/ and dist/. Tools and the lab's servers stay in the user's cache.
	rm -rf bin dist

##@ Checks

# The lab's suites start programs that Go's test cache cannot see, and each needs the machine to itself.
.PHONY: test
test: $(PROGRAMS) bin/lab bin/kubectl ## Run every unit, API server and lab suite.
	assets="$$(bin/lab assets)"; export KUBEBUILDER_ASSETS="$$assets"; \
	$(GOTEST) -count=1 -timeout 20m ./...; \
	(cd scheduler && $(GOTEST) ./...); \
	(cd lab && $(GOTEST) -count=1 -timeout 20m -p 1 ./...)

SOAK_ADMISSIONS ?= 1000000
SOAK_SEED ?= 1

.PHONY: soak
soak: ## Compare the model with the kubelet's own managers over a million admissions.
	cd lab && $(GOTEST) -count=1 -timeout 0 -v ./internal/differential -admissions $(SOAK_ADMISSIONS) -seed $(SOAK_SEED)

NEXT_ADMISSIONS ?= 50000

# The next Kubernetes needs a newer Go and libraries of its own, so the first run compiles for several minutes.
# With -mod=mod, next.mod follows what these specs import: `go mod tidy` would add all of the lab's modules.
.PHONY: soak-next
soak-next: ## Compare the model with the managers of the Kubernetes in lab/next.mod, on uneven machines.
	cd lab && GOTOOLCHAIN=go1.27.5 $(GOTEST) -modfile next.mod -mod=mod -tags kubernetes_next -count=1 -timeout 0 -v \
		./internal/differential -uneven -admissions $(NEXT_ADMISSIONS) -seed $(SOAK_SEED)

.PHONY: vet
vet: ## Run go vet in every module.
	for dir in $(SOURCE_DIRS); do go -C $$dir vet ./...; done
	go vet -tags nomodules ./internal/manager

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run golangci-lint in every module.
	for dir in $(SOURCE_DIRS); do (cd $$dir && $(GOLANGCI_LINT) run --config $(CURDIR)/.golangci.yml ./...); done

.PHONY: tidy
tidy: ## Tidy the module files.
	for dir in $(MODULE_DIRS); do go -C $$dir mod tidy; done

include $(sort $(wildcard hack/make/*.mk))
