##@ Scheduler

# The race detector needs cgo, and so a build cache of its own. The first run takes a while.
.PHONY: test-race
test-race: ## Run the specs of the scheduler, the ledger and the exporter under the race detector. Needs a C compiler.
	CGO_ENABLED=1 $(GOTEST) -race ./internal/ledger/... ./internal/exporter/...
	cd scheduler && CGO_ENABLED=1 $(GOTEST) -race ./internal/...

OLD_SCHEDULERS := $(foreach version,1.31.4 1.34.3,$(CACHE)/kubernetes-server-$(version)/bin/kube-scheduler)

$(CACHE)/kubernetes-server-%/bin/kube-scheduler:
	micromamba create -y -p $(CACHE)/kubernetes-server-$* -c conda-forge kubernetes-server=$*

.PHONY: test-old-schedulers
test-old-schedulers: $(OLD_SCHEDULERS) $(PROGRAMS) ## Load the scheduler's configuration in kube-scheduler 1.31 and 1.34, and run gangs on 1.34. Needs micromamba.
	cd lab && KUBE_SCHEDULERS='$(subst $() ,:,$(OLD_SCHEDULERS))' $(GOTEST) -count=1 -v ./suites/schedulersetup -ginkgo.focus "configuration loads"
	cd lab && KUBEBUILDER_ASSETS=$(CACHE)/kubernetes-server-1.34.3/bin $(GOTEST) -count=1 -v ./suites/scheduling -ginkgo.label-filter stock-cluster

.PHONY: demo-gangs
demo-gangs: lab ## Show two jobs that deadlock under the default scheduler, and run in turn under Nearside's.
	bin/lab demo gangs
