package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

var _ = Describe("the text of", func() {
	It("top", func() {
		Expect(on(fragmented(), "top")).To(prints(0, `
Pool cnf: 2 nodes, single-numa-node per container
Stranded: 11 of 22 free CPUs, 2Gi of 251Gi free memory

NODE   ZONE  CPU               MEMORY               LARGEST POD   LIMITED BY
cnf-0  0     #####... 6 free   #....... 62Gi free   6 CPUs, 63Gi  free CPUs per zone
       1     #####... 6 free   #....... 63Gi free
cnf-1  0     ######.. 5 free   #....... 63Gi free   5 CPUs, 63Gi  free CPUs per zone
       1     ######.. 5 free   #....... 63Gi free
(all)        #####... 22 free  #....... 251Gi free

In no pool: 1 node
master: no exporter runs on the node
`))
	})

	It("top for a node", func() {
		Expect(on(fragmented(), "top", "cnf-0").Out).To(HaveSuffix(`
POD                   CONTAINER  ZONES  CPUS       ALSO HOLDS
default/cnf-0-fill-1  app        1      20-29      1Gi memory
default/db            app        0      6-11       1Gi memory
default/web           app        0      2-5        1Gi memory
(reserved)            -          -      0-1,18-19  -
`))
	})

	It("top for a large pool, which is short and has the most stranded nodes", func() {
		var nodes []*build.Node
		for i := range 200 {
			nodes = append(nodes, build.NewNode(fmt.Sprintf("n%03d", i)).Free(10, i/199*9))
		}
		out := on(build.Of(nodes...), "top").Out
		Expect(strings.Count(out, "\n")).To(BeNumerically("<", 30))
		Expect(out).To(MatchRegexp(`(?s)LIMITED BY\nn199 .*and 190 nodes`))
	})

	It("explain", func() {
		Expect(on(fragmented(), "explain", "du")).To(prints(1, `
Pod default/du fits on none of 3 nodes.

POOL  NODES  CLOSEST  VERDICT
cnf   2      cnf-0    app needs 8 CPUs in one zone; free: 6, 6
... and 1 node that the pod is not meant for.

Any one of these gets it running:
  - ask for cpu: 6 instead of 8 for app (the most that fits) [cnf-0]
  - end or move default/web; `+"`kubectl numa defrag`"+` looks for safe moves [cnf-0]
  - set the kubelet's topologyManagerPolicy to best-effort in pool cnf; alignment is then no longer assured [cnf-0]

A cluster autoscaler will not add a node for this pod, because a node's totals have room for it.
`))
	})

	It("capacity", func() {
		Expect(on(build.Of(build.NewNode("cnf-0").Free(14, 14)), "capacity", "-f", manifest)).To(prints(0, `
Deployment default/du: there is room for 2 more pods. Node totals suggest 3.

POOL  NODES  FIT  BY TOTALS  WHY NO MORE
cnf   1      2    3          app needs 8 CPUs in one zone; free: 6, 6
`))
	})

	It("defrag", func() {
		Expect(on(fragmented(), "defrag", "pod/du")).To(prints(0, `
Pod default/du fits on cnf-0 after 1 move. Nothing has been changed.
Add --apply to make the moves, or take these steps:

kubectl cordon cnf-0
# Its replacement has room on cnf-1; wait until it runs.
printf %s '{"kind":"Eviction","apiVersion":"policy/v1","metadata":{"name":"web"},"deleteOptions":{"preconditions":{"uid":"776562"}}}' | `+
			`kubectl create --raw /api/v1/namespaces/default/pods/web/eviction -f -
kubectl uncordon cnf-0
`))
	})

	It("doctor", func() {
		Expect(on(build.Of(build.NewNode("cnf-0").Policy("none")), "doctor")).To(prints(1, `
FAILURE (kubelet): topologyManagerPolicy is none, so nothing is aligned
  Nodes:  cnf-0
  Remedy: set it to single-numa-node in the kubelet's configuration, or set untuned on the node group

Ran 12 checks on 1 node: 1 failure, 0 warnings.
`))
	})
})

func decodes[T any](kind string, args ...string) {
	for _, format := range []string{"json", "yaml"} {
		var typed T
		var header answer.Header
		out := []byte(on(fragmented(), append(args, "-o", format)...).Out)
		Expect(yaml.UnmarshalStrict(out, &typed)).To(Succeed())
		Expect(yaml.Unmarshal(out, &header)).To(Succeed())
		Expect(header.TypeMeta).To(And(HaveField("APIVersion", "kubectl.nearside.dev/v1"), HaveField("Kind", kind)))
	}
}

var _ = DescribeTable("json and yaml",
	func(decode func(string, ...string), kind string, args ...string) { decode(kind, args...) },
	Entry("top", decodes[answer.Usage], "Usage", "top"),
	Entry("explain", decodes[answer.Explanation], "Explanation", "explain", "default/du"),
	Entry("explain for several pods", decodes[answer.List[answer.Explanation]], "List", "explain", "-f", manifest, "-f", manifest),
	Entry("capacity", decodes[answer.Capacity], "Capacity", "capacity", "-f", manifest),
	Entry("defrag", decodes[answer.Plan], "Plan", "defrag", "du"),
	Entry("doctor", decodes[answer.Diagnosis], "Diagnosis", "doctor"),
	Entry("report", decodes[answer.FleetReport], "FleetReport", "report"),
)

var _ = DescribeTable("a mistake",
	func(want string, args ...string) { Expect(on(fragmented(), args...)).To(failsWith(want)) },
	Entry(nil, "name a pod or KIND/NAME, or give a manifest with -f", "explain"),
	Entry(nil, "name a pod", "explain", "du", "-f", manifest),
	Entry(nil, "give it with -f", "explain", manifest),
	Entry(nil, "a file has pods, but not their workloads", "explain", "deploy/du"),
	Entry(nil, `no pod "du" in namespace "ran"`, "explain", "du", "-n", "ran"),
	Entry(nil, "missing.yaml: no such file", "explain", "-f", "missing.yaml"),
	Entry(nil, "there is no pod in -", "explain", "-f", "-"),
	Entry(nil, "use json or yaml", "top", "-o", "wide"),
	Entry(nil, `there is no node "cnf-9"`, "top", "cnf-9"),
	Entry(nil, "no node matches", "top", "--pool", "gpu"),
	Entry(nil, "--selector", "doctor", "-l", "a b c"),
	Entry(nil, "from 1 to 6", "defrag", "du", "--max-moves", "7"),
	Entry(nil, "name the page with --to", "report", "page.html"),
)

var _ = Describe("input", func() {
	It("is the same from a file, a folder, standard input, and as Windows saves it", func() {
		s := saved(fragmented())
		want := run("", "explain", "--from", s, "-f", manifest)
		Expect(want).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("needs 8 CPUs"))))
		Expect(run("", "explain", "--from", s, "-f", "testdata")).To(Equal(want))
		Expect(run("\ufeff"+strings.ReplaceAll(read(manifest), "\n", "\r\n"), "explain", "--from", s, "-f", "-")).To(Equal(want))
		Expect(run(read(s), "explain", "--from", "-", "-f", manifest)).To(Equal(want))
	})

	It("must be in the namespace of -n", func() {
		inRAN := file("du.yaml", strings.Replace(read(manifest), "  name: du\n", "  name: du\n  namespace: ran\n", 1))
		Expect(on(fragmented(), "explain", "-f", inRAN, "-n", "web")).To(failsWith("is in namespace ran, not web"))
	})

	DescribeTable("that is no snapshot is refused",
		func(content func() string, want string) {
			Expect(run("", "top", "--from", file("s", content()))).To(failsWith(want))
		},
		Entry("empty", func() string { return "" }, "is empty"),
		Entry("a manifest", func() string { return read(manifest) }, "is not a snapshot"),
		Entry("another kind", func() string { return `{"kind": "Usage"}` }, `its kind is "Usage"`),
		Entry("cut short", func() string { return read(saved(fragmented()))[:500] }, "cut short"),
		Entry("two in a row", func() string { return strings.Repeat(read(saved(fragmented())), 2) }, "after top-level value"),
		Entry("of a later format", func() string {
			return `{"apiVersion": "kubectl.nearside.dev/v2", "kind": "Snapshot", "release": "v9.0.0", "nodes": 3}`
		}, `read it with release "v9.0.0"`),
	)

	It("is never overwritten by the report", func() {
		s := saved(fragmented())
		before := read(s)
		Expect(run("", "report", "--from", s, "--to", s)).To(failsWith("the snapshot that is being read"))
		Expect(read(s)).To(Equal(before))
	})
})

var _ = Describe("names from a snapshot", func() {
	It("cannot steer the terminal", func() {
		s := fragmented()
		s.Nodes[2].Name = "evil\x1b[2J\nline"
		s.Gaps = []snapshot.Gap{{Message: "\x1b]0;title\a"}}
		Expect(on(s, "top").Out).To(And(ContainSubstring("evil?[2J line"), Not(ContainSubstring("\x1b"))))
	})

	DescribeTable("have no control character or bidi override in any output",
		func(args ...string) {
			const hostile = "evil\x1b[2J\a\x7f\u009b\u202e"
			s := fragmented()
			s.Nodes[2].Name = hostile
			s.Gaps = []snapshot.Gap{{Message: hostile}}
			result := on(s, args...)
			Expect(result.Out + result.Err).To(And(ContainSubstring("evil"), Not(MatchRegexp(`[^\n\P{C}]`))))
		},
		Entry(nil, "top"),
		Entry(nil, "top", "-o", "json"),
		Entry(nil, "top", "-o", "yaml"),
		Entry(nil, "doctor", "-o", "yaml"),
		Entry(nil, "explain", "du", "-o", "yaml"),
		Entry(nil, "report", "--to", "-"),
		Entry("an error", "explain", "-f", "evil\x1b\u009b\u202e.yaml"),
	)

	It("stay one word in a plan's commands", func() {
		s := build.Of(build.NewNode("a").Free(16, 0).Run(0, build.Replica("web", 12)), build.NewNode("b").Free(12, 0).Taint("x"))
		s.Pods[1].Name = "web; echo 'hi'"
		s.Pods[1].Spec.Tolerations = append(s.Pods[1].Spec.Tolerations, toleratesX)
		Expect(on(s, "defrag", "-f", manifest).Out).To(And(
			ContainSubstring(`{"name":"web; echo '\''hi'\''"}`), ContainSubstring(` '/api/v1/namespaces/default/pods/web%3B%20echo%20%27hi%27/eviction' `)))
	})
})

var _ = Describe("completion", func() {
	DescribeTable("offers",
		func(want string, args ...string) {
			line := append([]string{"__complete", args[0], "--from", saved(fragmented())}, args[1:]...)
			Expect(run("", line...).Out).To(Equal(want + ":4\n"))
		},
		Entry("pods", "db\ndu\n", "explain", "d"),
		Entry("nodes", "cnf-0\ncnf-1\n", "top", "cnf"),
		Entry("formats", "json\nyaml\n", "top", "-o", ""),
	)
})

var _ = It("documents every field of its output", func() {
	manual := read(filepath.Join("..", "..", "..", "docs", "kubectl-numa.md"))
	sources, err := os.ReadDir(filepath.Join("..", "answer"))
	Expect(err).NotTo(HaveOccurred())
	fields := 0
	for _, source := range sources {
		for _, tag := range jsonName.FindAllStringSubmatch(read(filepath.Join("..", "answer", source.Name())), -1) {
			fields++
			Expect(strings.Contains(manual, "`"+tag[1]+"`")).To(BeTrue(), "the manual lacks field %s", tag[1])
		}
	}
	Expect(fields).To(BeNumerically(">", 50))
})

var (
	jsonName   = regexp.MustCompile(`json:"(\w+)`)
	toleratesX = corev1.Toleration{Key: "x", Operator: corev1.TolerationOpExists}
)
