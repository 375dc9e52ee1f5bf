package snapshot_test

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/doctor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

// FuzzRead requires that a file is refused by name, or else can be examined, and stored and read again.
func FuzzRead(f *testing.F) {
	s := build.Of(build.NewNode("n").GPUs(1).Free(6, 6).Bind(build.Pinned("late", 2)))
	s.Pods = append(s.Pods, *build.Pinned("waiting", 8).Pod)
	for _, packed := range []bool{false, true} {
		var file bytes.Buffer
		NewWithT(f).Expect(s.Write(&file, packed)).To(Succeed())
		f.Add(file.Bytes())
	}
	for _, fields := range []string{
		`"nodes": [{"status": {"allocatable": {"cpu": "1e-999999999"}}}]`,
		`"nodeResourceTopologies": [null, {"zones": [{"resources": [{"available": "1e1.5"}]}]}]`,
		`"nodes": [{}, {}], "pods": [{}, {"spec": {"containers": [{"resources": {"limits": {"cpu": 1e999}}}]}}]`,
	} {
		f.Add([]byte(`{"apiVersion": "kubectl.nearside.dev/v1", "kind": "Snapshot", ` + fields + "}"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		s, err := snapshot.Read("the file", bytes.NewReader(data))
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("the file ")))
			return
		}
		cluster := advisor.New(s)
		g.Expect(cluster.Report(func(int) {})).NotTo(BeNil())
		g.Expect(doctor.Examine(cluster, doctor.Options{Selector: labels.Everything()})).NotTo(BeNil())
		var file bytes.Buffer
		g.Expect(s.Write(&file, false)).To(Succeed())
		g.Expect(snapshot.Read("the copy", &file)).To(HaveField("Pods", HaveLen(len(s.Pods))))
	})
}
