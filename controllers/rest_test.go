package controllers_test

import (
	"fmt"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// meddle does to the operator's objects, and around them, what other controllers do all day.
func meddle(round int) {
	GinkgoHelper()
	stamp := fmt.Sprint(round)
	for _, name := range []string{"rte", "secondary-scheduler"} {
		editAs("openshift-controller-manager", &corev1.ServiceAccount{ObjectMeta: inNamespace(name)}, func(sa *corev1.ServiceAccount) {
			sa.Secrets, sa.ImagePullSecrets = []corev1.ObjectReference{{Name: "token-" + stamp}}, []corev1.LocalObjectReference{{Name: "pull-" + stamp}}
		})
	}
	editAs("service-ca-operator", &corev1.Service{ObjectMeta: inNamespace("numaresources-rte-metrics-service")}, func(s *corev1.Service) {
		s.Annotations["service.beta.openshift.io/serving-cert-signed-by"], s.Spec.PublishNotReadyAddresses = stamp, true
	})
	editAs("kube-controller-manager", daemonSet("b"), func(ds *appsv1.DaemonSet) { ds.Labels["round"] = stamp })
	editStatus(node("n1"), func(n *corev1.Node) { n.Status.NodeInfo.BootID = stamp })
	republish("n1", func(r *numa.Report) { r.Sequence = int64(round) })
	rollPool("b", int32(round%4), false)
}

func expectRestFor(d time.Duration) {
	GinkgoHelper()
	create(node("n1", "b"), reportOf("n1"), exporterPod("n1"))
	m := install()
	before := m.Writes()
	round := 0
	Consistently(func() []string {
		round++
		meddle(round)
		return m.Writes()[len(before):]
	}).WithTimeout(d).WithPolling(200 * time.Millisecond).Should(BeEmpty())
	Expect(m.rest()).To(HaveLen(len(before)))
	Expect(fetch(&corev1.ServiceAccount{ObjectMeta: inNamespace("rte")}).ImagePullSecrets).To(HaveLen(1))
}

func onlyWhenAsked() {
	if os.Getenv("NEARSIDE_LONG") == "" {
		Skip("run `make test-operator-long`")
	}
}

var _ = Describe("a settled operator", func() {
	It("writes nothing while other controllers fill in fields", func() { expectRestFor(2 * time.Second) })

	It("writes nothing for a minute", Label("long"), func() {
		onlyWhenAsked()
		expectRestFor(time.Minute)
	})

	It("changes nothing when it is restarted", func() {
		install().stop()
		before, nro := managedObjects(), fetch(operator())
		m := start(platform.OpenShift)
		Eventually(m.Writes).Should(ContainElements(HaveSuffix("numaresourcesoperator-b"), HaveSuffix("deployments/secondary-scheduler")))
		m.rest()
		Expect(managedObjects()).To(BeComparableTo(before))
		Expect(fetch(operator())).To(Equal(nro))
	})
})
