package advisor_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
)

func TestAdvisor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Advisor")
}

var (
	cluster = build.Of
	node    = build.NewNode
	pinned  = build.Pinned
	replica = build.Replica
)

const host = corev1.LabelHostname

func pod(containers ...string) build.Pod { return build.NewPod("new", containers...) }

// fromFile returns the pod as if a manifest had it.
func fromFile(s *snapshot.Snapshot, p build.Pod) (*advisor.Cluster, advisor.Subject) {
	c := advisor.New(s)
	return c, c.FromFile(workload.OfPod(p.Pod, 1))
}

func explain(s *snapshot.Snapshot, p build.Pod) *answer.Explanation {
	c, subject := fromFile(s, p)
	return c.Explain(subject)
}

func explainLive(s *snapshot.Snapshot, name string) *answer.Explanation {
	GinkgoHelper()
	c := advisor.New(s)
	subject, err := c.FromCluster("default", name)
	Expect(err).NotTo(HaveOccurred())
	return c.Explain(subject)
}

func capacity(s *snapshot.Snapshot, p build.Pod) *answer.Capacity {
	c, subject := fromFile(s, p)
	return c.Capacity(subject, nil)
}

func changed(s *snapshot.Snapshot, change func(*snapshot.Snapshot)) *snapshot.Snapshot {
	change(s)
	return s
}

func noting(text string) OmegaMatcher {
	return HaveField("Notes", ContainElement(ContainSubstring(text)))
}
