package cli_test

import (
	"bytes"
	"compress/gzip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
)

func packed(text string) string {
	var content bytes.Buffer
	packer := gzip.NewWriter(&content)
	Expect(packer.Write([]byte(text))).To(Equal(len(text)))
	Expect(packer.Close()).To(Succeed())
	return content.String()
}

func snapshotWith(fields string) string {
	return `{"apiVersion": "kubectl.nearside.dev/v1", "kind": "Snapshot", ` + fields + "}"
}

func podWithCPU(amount string) string {
	return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "resources": {"limits": {"cpu": ` + amount + `}}}]}}`
}

var _ = DescribeTable("a small snapshot that would cost gigabytes is refused",
	func(content func() string, want string) {
		Expect(run(content(), "top", "--from", "-")).To(And(failsWith("standard input is refused as a snapshot"), failsWith(want)))
	},
	Entry("with a tiny amount", func() string { return snapshotWith(`"nodes": [{"status": {"capacity": {"cpu": "1e-999999999"}}}]`) },
		`nodes[0].status.capacity.cpu: the exponent of "1e-999999999" is past 999`),
	Entry("with empty pods", func() string { return packed(snapshotWith(`"pods": [` + strings.Repeat("{},", 2_000_000) + "{}]")) }, "empty objects"),
	Entry("with empty zones", func() string {
		return packed(snapshotWith(`"nodeResourceTopologies": [{"zones": [` + strings.Repeat("{},", 3_000_000) + "{}]}]"))
	}, "empty objects"),
	Entry("with 3 GiB of blanks", func() string { return strings.Repeat(packed(strings.Repeat(" ", 1<<20)), 3<<10) }, "unpacks to more than 250 times its size"),
	Entry("with all pods on one node", func() string {
		return snapshotWith(`"pods": [` + strings.Repeat(`{"spec": {"nodeName": "n"}},`, snapshot.MaxPodsPerNode+1) + "{}]")
	}, `node "n" has more than 5000 pods`),
)

var _ = DescribeTable("a small manifest that would cost gigabytes is refused",
	func(content func() string, want string) {
		Expect(run(content(), "explain", "-f", "-", "--from", saved(fragmented()))).To(failsWith(want))
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content())
		Expect(err).NotTo(HaveOccurred())
		Expect(run(utf16, "explain", "-f", "-", "--from", saved(fragmented()))).To(failsWith(want))
	},
	Entry("with a tiny amount without quotes", func() string { return podWithCPU("1e-999999999") }, "spec.containers[0].resources.limits.cpu: the exponent"),
	Entry("with an exponent that wraps", func() string { return podWithCPU(`"1e2147483648"`) }, `the exponent of "1e2147483648" is past 999`),
	Entry("with aliases", func() string { return "- &a " + strings.Repeat("x", 100_000) + strings.Repeat("\n- *a", 20_000) }, "aliases repeat more than"),
	Entry("with deep mappings", func() string { return strings.Repeat("{a: ", 9000) + strings.Repeat("}", 9000) }, "nested more than 100 deep"),
	Entry("with Lists in Lists", func() string {
		return strings.Repeat(`{"apiVersion": "v1", "kind": "List", "items": [`, 4000) + strings.Repeat("]}", 4000)
	}, "nested more than 100 deep"),
	Entry("with millions of numbers", func() string { return "a: [" + strings.Repeat("1,", 3_000_000) + "]" }, "more than 1000000 keys and values"),
)

var _ = It("loses only the node whose report in a snapshot has a costly amount", func() {
	var content bytes.Buffer
	Expect(fragmented().Write(&content, false)).To(Succeed())
	damaged := strings.Replace(content.String(), `"available":"6"`, `"available":"1e-999999999"`, 1)
	Expect(run(damaged, "top", "--from", "-").Out).To(And(ContainSubstring("cnf-0: the node's report cannot be read"), MatchRegexp(`cnf-1 +0 +#`)))
	Expect(run(damaged, "doctor", "--from", "-", "--checks", "reports")).To(And(HaveField("Code", 1), HaveField("Out", And(
		ContainSubstring("NodeResourceTopology cnf-0 cannot be read: zones[0].resources[0].available: the exponent"), Not(ContainSubstring("cnf-1"))))))
})
