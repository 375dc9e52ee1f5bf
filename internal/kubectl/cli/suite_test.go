package cli_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/nearside-operator/nearside/internal/kubectl/cli"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Command line")
}

// manifest is a Deployment of two pods with 8 CPUs each.
const manifest = "testdata/deployment.yaml"

type outcome struct {
	Code     int
	Out, Err string
}

// run has no cluster to reach: its kubeconfig is empty.
func run(stdin string, args ...string) outcome {
	var out, errOut bytes.Buffer
	code := cli.Run(context.Background(), append([]string{args[0], "--kubeconfig", os.DevNull}, args[1:]...), cli.Environment{
		IOStreams: genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut},
		Now:       func() time.Time { return build.Now },
		Getenv:    func(string) string { return "" },
	})
	return outcome{code, out.String(), errOut.String()}
}

func on(s *snapshot.Snapshot, args ...string) outcome {
	return run("", append(args, "--from", saved(s))...)
}

func saved(s *snapshot.Snapshot) string {
	var content bytes.Buffer
	Expect(s.Write(&content, true)).To(Succeed())
	return file("snapshot.json.gz", content.String())
}

func file(name, content string) string {
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func read(path string) string {
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// fragmented has 12 CPUs free on one node and 10 on another, and no zone with 8. Pod "du" waits for 8.
func fragmented() *snapshot.Snapshot {
	s := build.Of(
		build.NewNode("cnf-0").Free(16, 6).Run(0, build.Replica("web", 4)).Run(0, build.Pinned("db", 6)),
		build.NewNode("cnf-1").Free(5, 5),
		build.NewNode("master").Taint("node-role.kubernetes.io/control-plane").With(func(n *build.Node) { n.Report, n.Exporter = nil, nil }),
	)
	s.Pods = append(s.Pods, *build.Pinned("du", 8).Pod)
	return s
}

func prints(code int, text string) OmegaMatcher {
	return BeComparableTo(outcome{Code: code, Out: strings.TrimPrefix(text, "\n")})
}

func failsWith(text string) OmegaMatcher {
	return And(HaveField("Code", 2), HaveField("Out", BeEmpty()), HaveField("Err", And(HavePrefix("error: "), ContainSubstring(text))))
}
