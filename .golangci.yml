version: "2"
run:
  timeout: 30m
linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errcheck
    - errorlint
    - ginkgolinter
    - govet
    - ineffassign
    - misspell
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars
  settings:
    depguard:
      rules:
        only-the-plugin-imports-its-code:
          files: ["$all", "!$test", "!**/cmd/kubectl-numa/**", "!**/internal/kubectl/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/internal/kubectl, desc: the manager and the scheduler link none of the plugin}
        no-numa-api-below-the-numa-reconcilers:
          files: ["!$test", "**/controllers/*/*.go", "**/internal/module/**", "**/internal/operator/**", "**/internal/ledger/**", "**/internal/placement/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/api/nodetopology, desc: a module works without the NUMA resources}
            - {pkg: github.com/nearside-operator/nearside/manifests, desc: it imports the NUMA API}
            - {pkg: github.com/nearside-operator/nearside/controllers$, desc: it imports the NUMA API}
        no-client-in-the-model:
          files: ["!$test", "**/internal/numa/**", "**/internal/ledger/**", "**/internal/placement/**", "**/internal/machine/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: plain values go in and out}
            - {pkg: sigs.k8s.io/controller-runtime, desc: plain values go in and out}
        only-disks-imports-disks:
          files: ["$all", "!$test", "!**/controllers/disks/**", "!**/internal/module/disks/**", "!**/internal/manager/**", "!**/lab/**", "!**/internal/kubectl/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/disks, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/disks, desc: no module imports another}
        only-nodes-imports-nodes:
          files: ["$all", "!$test", "!**/controllers/nodes/**", "!**/internal/module/nodes/**", "!**/internal/manager/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/nodes, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/nodes, desc: no module imports another}
        only-inmemory-imports-inmemory:
          files: ["$all", "!$test", "!**/controllers/inmemory/**", "!**/internal/module/inmemory/**", "!**/internal/manager/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/inmemory, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/inmemory, desc: no module imports another}
        only-tokens-imports-tokens:
          files: ["$all", "!$test", "!**/controllers/tokens/**", "!**/internal/module/tokens/**", "!**/internal/manager/**", "!**/lab/**", "!**/internal/kubectl/**", "!**/scheduler/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/tokens, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/tokens, desc: no module imports another}
        only-spp-imports-spp:
          files: ["$all", "!$test", "!**/controllers/spp/**", "!**/internal/module/spp/**", "!**/internal/manager/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/spp, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/spp, desc: no module imports another}
        only-kueue-imports-kueue:
          files: ["$all", "!$test", "!**/controllers/kueue/**", "!**/internal/module/kueue/**", "!**/internal/manager/**", "!**/lab/**", "!**/internal/kubectl/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/kueue, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/kueue, desc: no module imports another}
        only-autoscaling-imports-autoscaling:
          files: ["$all", "!$test", "!**/controllers/autoscaling/**", "!**/internal/module/autoscaling/**", "!**/internal/manager/**", "!**/lab/**", "!**/internal/kubectl/**"]
          deny:
            - {pkg: github.com/nearside-operator/nearside/controllers/autoscaling, desc: no module imports another}
            - {pkg: github.com/nearside-operator/nearside/internal/module/autoscaling, desc: no module imports another}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/onsi/gomega/gstruct
        - github.com/nearside-operator/nearside/internal/testcluster/helpers
  exclusions:
    generated: lax
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
