package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = It("shows in top and explain the CPUs that the kubelet gave", func() {
	occupy(cnf0, 10, 8)
	usage := ask[answer.Usage]("top", cnf0).Pools[0].Nodes[0]
	Expect(usage.Totals[0]).To(Equal(answer.Total{Amount: answer.Amount{Resource: "cpu", Allocatable: 32, Free: 14}, Stranded: 6}))
	Expect(usage.Largest.CPUs).To(BeEquivalentTo(8))
	for i, pod := range pods() {
		given := lab.Node(cnf0).Kubelet.Placement(pod.UID)["app"]
		Expect(usage.Holders[i]).To(And(HaveField("CPUs", fmt.Sprint(given.CPUs)), HaveField("Zones", given.Zones)))
		Expect(ask[answer.Explanation]("explain", pod.Name).Holders).To(ConsistOf(usage.Holders[i]))
	}
	Expect(numa("__complete", "explain", "fill").Out).To(HavePrefix("fill-cnf-0-0\nfill-cnf-0-1\n"))
})

var _ = Describe("doctor", func() {
	codes := func() []string {
		var codes []string
		for _, finding := range ask[answer.Diagnosis]("doctor", "-l", "node-role.kubernetes.io/cnf").Findings {
			codes = append(codes, finding.Code+" on "+strings.Join(finding.Nodes, ","))
		}
		return codes
	}

	It("passes the lab, and fails it while an exporter is down, as the scheduler does", func() {
		Eventually(codes).Should(BeEmpty())
		Expect(numa("doctor", "--strict")).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("in pool gpu memoryManagerPolicy is not Static"))))

		DeferCleanup(awaitReports)
		resume := lab.Node(cnf1).Suspend(node.Exporter)
		defer resume()
		Eventually(codes).Should(ContainElement("exporter_down on " + cnf1))
		Expect(numa("doctor").Code).To(Equal(1))
		create(confinedTo(cnf1, pod("du", "app 2")).Pod)
		await("du", "Unschedulable")
		Expect(ask[answer.Explanation]("explain", "du").Groups[0].Cause).To(Equal("exporter_down"))
	})

	It("finds the default scheduler's refusal loop, and its pinned pods", func() {
		run(confinedTo(cnf1, pod("lucky", "app 2")).Scheduler(corev1.DefaultSchedulerName).Pod)
		create(replicaSet(confinedTo(cnf0, pod("du", "app 18")).Scheduler(corev1.DefaultSchedulerName), 1))
		Eventually(codes).Should(ContainElements("refusal_loop on "+cnf0, "other_scheduler on "+cnf1))
	})
})

var _ = Describe("gather", func() {
	It("gives the cluster's own answers without the cluster, and holds nothing private", func() {
		const private = "s3cr3t"
		occupy(cnf0, 10, 10)
		du := confinedTo(cnf0, pod("du", "app 8")).With(func(p *corev1.Pod) {
			c := &p.Spec.Containers[0]
			p.Annotations, c.Command, c.Args = map[string]string{"note": private}, []string{private}, []string{private}
			c.Env = []corev1.EnvVar{{Name: "TOKEN", Value: private}}
			c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{private}}}}
		})
		create(du.Pod)
		await("du", "Unschedulable")
		for _, object := range []client.Object{
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "nearside", Name: "theirs"}, StringData: map[string]string{"key": private}},
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "nearside", Name: "theirs"}, Data: map[string]string{"key": private}},
		} {
			create(object)
			DeferCleanup(lab.Client.Delete, ctx, object)
		}

		path := filepath.Join(GinkgoT().TempDir(), "snapshot.json.gz")
		Expect(ask[answer.Gathered]("gather", "--to", path)).To(And(HaveField("Nodes", 4), HaveField("Reports", 3), HaveField("Notes", BeEmpty())))
		for _, command := range [][]string{{"top"}, {"top", cnf0}, {"explain", "du"}, {"capacity", "du"}, {"defrag", "du"}, {"doctor", "--checks", "kubelet,reports"}} {
			Expect(numa(append(command, "--from", path, "--kubeconfig", os.DevNull)...)).To(Equal(numa(command...)), command[0])
		}
		Expect(numa("report", "--to", "-").Out).To(ContainSubstring("app needs 8 CPUs in one zone; free: 6, 6"))

		plain := numa("gather", "--to", "-").Out
		for _, text := range []string{private, "czNjcjN0", `"command"`, `"args"`, `"env"`} {
			Expect(strings.Contains(plain, text)).To(BeFalse(), text)
		}
		s, err := snapshot.Read("the snapshot", strings.NewReader(plain))
		Expect(err).NotTo(HaveOccurred())
		Expect(s.Support).To(And(
			HaveField("CRDs", ContainElement(HaveField("Name", "noderesourcetopologies.topology.node.k8s.io"))),
			HaveField("DaemonSets", HaveLen(2)), HaveField("Deployments", HaveLen(2)),
			HaveField("ConfigMaps", ContainElement(HaveField("Data", ContainElement(ContainSubstring("KubeSchedulerConfiguration"))))),
		))
	})
})

var _ = Describe("rights", func() {
	// grant gives a user of that name the first rules of the shipped role.
	grant := func(user string, rules int) {
		root, err := assets.Checkout()
		Expect(err).NotTo(HaveOccurred())
		content, err := os.ReadFile(filepath.Join(root, "config", "plugin", "reader_role.yaml"))
		Expect(err).NotTo(HaveOccurred())
		role := &rbacv1.ClusterRole{}
		Expect(yaml.UnmarshalStrict(content, role)).To(Succeed())
		role.Name, role.Rules = user, role.Rules[:min(rules, len(role.Rules))]
		create(role)
		create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: user}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		})
	}

	It("are all in the shipped role; with fewer an answer has notes, and with none it is an error", func() {
		occupy(cnf0, 10, 10)
		create(confinedTo(cnf0, pod("du", "app 8")).Pod)
		await("du", "Unschedulable")
		grant("reader", 100)
		Eventually(numa).WithArguments("explain", "du", "--as", "reader").Should(Equal(numa("explain", "du")))

		grant("developer", 2)
		create(&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "developer"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "developer"}},
		})
		Eventually(numa).WithArguments("explain", "du", "--as", "developer").Should(And(HaveField("Code", 1),
			HaveField("Out", And(ContainSubstring("free: 6, 6"), ContainSubstring("you may not list pods outside namespace default")))))

		Expect(numa("top", "--as", "nobody")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring("needs to list nodes and noderesourcetopologies"))))
	})
})
