##@ Benchmarks

BENCH_FLAGS ?=

.PHONY: bench
bench: $(PROGRAMS) bin/bench bin/filter-bench bin/baseline-scheduler ## Compare with the stock scheduler, and write bin/bench.json and bin/bench.md. Takes BENCH_FLAGS.
	bin/bench --out bin/bench.json $(BENCH_FLAGS)

.PHONY: bench-docs
bench-docs: ## Put the table of the last `make bench` in docs/performance.md.
	test -s bin/bench.md
	sed -i -e '/^<!-- bench -->/,/^<!-- end -->/{/^<!--/!d}' -e '/^<!-- bench -->/r bin/bench.md' docs/performance.md

bin/bench: FORCE
	go -C lab build -ldflags '$(LDFLAGS)' -o ../$@ ./cmd/bench

bin/baseline-scheduler: FORCE
	go -C scheduler build -ldflags '$(LDFLAGS) $(KUBE_LDFLAGS)' -o ../$@ ./internal/baseline

bin/filter-bench: FORCE
	go -C scheduler test -vet=off -ldflags '-s -w' -c -o ../$@ ./internal/plugin

.PHONY: bench-scrape
bench-scrape: ## Measure the series and the cost of a scrape of the scheduler, for 5,000 nodes.
	go -C scheduler test -vet=off ./internal/cache -run '^$$' -bench Scrape -benchtime 5x
