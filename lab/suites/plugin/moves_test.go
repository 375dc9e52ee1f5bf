package plugin_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	marks "github.com/nearside-operator/nearside/internal/kubectl/cordon"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
)

// applying starts defrag --apply with that text as its standard input.
func applying(stdin string, args ...string) *gexec.Session {
	GinkgoHelper()
	return applyingWith(strings.NewReader(stdin), args...)
}

func applyingWith(stdin io.Reader, args ...string) *gexec.Session {
	GinkgoHelper()
	program, err := assets.Program("kubectl-numa")
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.Command(program, append([]string{"defrag", "--apply"}, args...)...)
	cmd.Env, cmd.Stdin = []string{"KUBECONFIG=" + lab.Kubeconfig}, stdin
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

func expectExit(session *gexec.Session, code int, said string) {
	GinkgoHelper()
	Expect(session.Wait().ExitCode()).To(Equal(code))
	Expect(string(session.Out.Contents()) + string(session.Err.Contents())).To(MatchRegexp("(?s)" + said))
}

// bindRole gives the user "mover" one of the shipped roles.
func bindRole(file string) {
	GinkgoHelper()
	root, err := assets.Checkout()
	Expect(err).NotTo(HaveOccurred())
	content, err := os.ReadFile(filepath.Join(root, "config", "plugin", file))
	Expect(err).NotTo(HaveOccurred())
	role := &rbacv1.ClusterRole{}
	Expect(yaml.UnmarshalStrict(content, role)).To(Succeed())
	create(role)
	create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "mover"}},
	})
}

func nodeNamed(name string) *corev1.Node {
	node := &corev1.Node{}
	Expect(lab.Client.Get(ctx, client.ObjectKey{Name: name}, node)).To(Succeed())
	return node
}

var isOpen = And(HaveField("Spec.Unschedulable", false), HaveField("Annotations", Not(HaveKey(ContainSubstring("defrag")))))

// gated is not ready until the spec opens its gate, which holds a run at its wait for the replacement.
func gated(p build.Pod) build.Pod {
	p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/open"}}
	return p
}

func openGate(app, node string) {
	GinkgoHelper()
	Eventually(pods).WithArguments(client.MatchingLabels{"app": app}).Should(ConsistOf(And(HaveField("Spec.NodeName", node), HaveField("Status.Phase", corev1.PodRunning))))
	const open = `{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`
	Expect(lab.Client.Status().Patch(ctx, &pods(client.MatchingLabels{"app": app})[0], client.RawPatch("application/strategic-merge-patch+json", []byte(open)))).To(Succeed())
}

func nodeOfApp(app string) string { return pods(client.MatchingLabels{"app": app})[0].Spec.NodeName }

// denyRealEvictions stands for a webhook with side effects, which knows a dry run only by the request's own flag.
func denyRealEvictions() {
	GinkgoHelper()
	clustertest.RefuseEvictions(ctx, lab.Client, "dry-runs-only", admissionv1.Validation{Expression: "request.dryRun"})
}

func cordonFindings() []answer.Finding {
	return ask[answer.Diagnosis]("doctor", "--checks", "cordons").Findings
}

var _ = Describe("defrag --apply", func() {
	BeforeEach(func() { DeferCleanup(uncordonAll) })

	Context("with a plan that moves api and then web", func() {
		BeforeEach(func() {
			occupy(cnf1, 10, 10)
			cordon(cnf1, true)
			Eventually(func() string { return numa("top", cnf1).Out }).Should(ContainSubstring("cordoned"))
			run(replicaSet(gated(inPool("cnf", pod("web", "app 4"))), 1))
			run(replicaSet(gated(inPool("cnf", pod("api", "app 6"))), 1))
			openGate("web", cnf0)
			openGate("api", cnf0)
			occupy(cnf0, 14)
			cordon(cnf1, false)
			create(inPool("cnf", pod("du", "app 16")).Pod)
			await("du", "Unschedulable")
		})

		It("changes nothing without consent and rights, and then moves one pod at a time", func() {
			expectExit(applying("n\n", "du"), 1, `after 2 moves.*default/api.*default/web.*Nothing has been changed.*Cordon cnf-0 and evict 2 pods\? \[y/N\]`)
			expectExit(applying("", "du"), 2, "give --yes")
			bindRole("reader_role.yaml")
			Eventually(func() int { return numa("drain-check", gpu0, "--as", "mover").Code }).Should(BeZero())
			expectExit(applying("y\n", "du", "--as", "mover"), 2, "Stopped after 0 of 2 moves.*forbidden")
			Expect(nodeNamed(cnf0)).To(isOpen)
			Expect(nodeOfApp("api")).To(Equal(cnf0))

			bindRole("mover_role.yaml")
			Eventually(func() error {
				return exec.Command(kubectlPath(), "--kubeconfig", lab.Kubeconfig, "--cache-dir", GinkgoT().TempDir(), "auth", "can-i", "patch", "nodes", "--as", "mover").Run()
			}).Should(Succeed())
			session := applying("y\n", "du", "--as", "mover")
			Eventually(session).Should(gbytes.Say("(?s)dry run.*Cordoned cnf-0.*Evicted default/api"))
			expectExit(applying("", "du", "--yes"), 2, "another run of defrag --apply is at work on cnf-0")
			Expect(pods(client.MatchingLabels{"app": "web"})).To(ConsistOf(And(HaveField("Spec.NodeName", cnf0), HaveField("DeletionTimestamp", BeNil()))))
			openGate("api", cnf1)
			openGate("web", cnf1)
			expectExit(session, 0, "Uncordoned cnf-0.*default/du has started on cnf-0.*Made room for Pod default/du with 2 moves")
			Expect(tally("du")).To(HaveKey("Running"))
			Expect(nodeNamed(cnf0)).To(isOpen)
		})

		It("uncordons after an interrupt, and what a kill leaves is found by doctor and lifted by the next run", func() {
			session := applying("", "du", "--yes")
			Eventually(session).Should(gbytes.Say("Evicted default/api"))
			await("api", "Running")
			expectExit(session.Interrupt(), 2, "Uncordoned cnf-0.*Stopped after 1 of 2 moves.*interrupted")
			Expect(nodeNamed(cnf0)).To(isOpen)
			openGate("api", cnf1)
			awaitReports()

			session = applying("", "du", "--yes")
			Eventually(session).Should(gbytes.Say("Evicted default/web"))
			session.Kill().Wait()
			Expect(nodeNamed(cnf0).Spec.Unschedulable).To(BeTrue())
			Expect(cordonFindings()).To(ConsistOf(HaveField("Nodes", []string{cnf0})))
			openGate("web", cnf1)
			expectExit(applying("", "du", "--yes"), 0, "killed has left cnf-0 cordoned.*Uncordoned cnf-0.*needs no moves")
			await("du", "Running")
			Expect(nodeNamed(cnf0)).To(isOpen)
		})

		It("gives way to a run that starts while it asks, whatever that one's clock shows", func() {
			stdin, reply, err := os.Pipe()
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(func() error { return errors.Join(stdin.Close(), reply.Close()) })
			session := applyingWith(stdin, "du")
			Eventually(session.Err).Should(gbytes.Say(`\[y/N\]`))
			other := marks.Holder{Nodes: lab.Clientset.CoreV1().Nodes(), Run: "other", Now: func() time.Time { return time.Now().Add(-time.Hour) }}
			Expect(other.Set(ctx, gpu0, false)).To(BeTrue())
			DeferCleanup(func() { Expect(other.Lift(ctx, gpu0)).To(BeTrue()) })
			Expect(reply.WriteString("y\n")).To(Equal(2))
			expectExit(session, 1, "Uncordoned cnf-0.*Stopped after 0 of 2 moves: another run of defrag --apply is at work on gpu-0")

			session = applying("", "du", "--yes")
			Eventually(session).Should(gbytes.Say("whether it is alive"))
			Expect(other.Renew(ctx, gpu0)).To(Succeed())
			expectExit(session, 2, "another run of defrag --apply is at work on gpu-0")
		})

		It("shows its dry run to admission, and uncordons when admission refuses the real eviction", func() {
			denyRealEvictions()
			expectExit(applying("", "du", "--yes"), 2, "accepts 2 evictions in a dry run.*Uncordoned cnf-0.*Stopped after 0 of 2 moves.*dry-runs-only")
			Expect(nodeNamed(cnf0)).To(isOpen)
		})

		It("stops for a budget that has come since, as the printed plan does", func() {
			printed := regexp.MustCompile(`(?m)^.*/web-\w+/eviction.*$`).FindString(numa("defrag", "du").Out)
			paste := func() (string, error) {
				cmd := exec.Command("sh", "-c", printed)
				cmd.Env = []string{"KUBECONFIG=" + lab.Kubeconfig, "HOME=" + GinkgoT().TempDir(), "PATH=" + filepath.Dir(kubectlPath())}
				out, err := cmd.CombinedOutput()
				return string(out), err
			}
			session := applying("", "du", "--yes")
			Eventually(session).Should(gbytes.Say("Evicted default/api"))
			guard("web", 0)
			openGate("api", cnf1)
			expectExit(session, 1, `Uncordoned cnf-0.*Stopped after 1 of 2 moves: .*web-\w+ must stay \(disruption budget\)`)
			out, err := paste()
			Expect(err).To(HaveOccurred())
			Expect(out).To(ContainSubstring("disruption budget"))
			Expect(nodeOfApp("web")).To(Equal(cnf0))
			unguard()
			Expect(paste()).To(ContainSubstring("Success"))
		})

		It("stops if a replacement is late, and leaves a cordon that somebody else has set", func() {
			session := applying("", "du", "--yes", "--timeout", "3s")
			Eventually(session).Should(gbytes.Say("Evicted default/api"))
			cordon(cnf0, false)
			cordon(cnf0, true)
			Expect(cordonFindings()).To(BeEmpty())
			expectExit(session, 1, "somebody else has changed its cordon.*Stopped after 1 of 2 moves: after 3s")
			Expect(nodeNamed(cnf0).Spec.Unschedulable).To(BeTrue())
			Expect(nodeOfApp("web")).To(Equal(cnf0))
		})
	})

	It("clears two nodes for a whole workload, with replacements that wait for their nodes' other zones", func() {
		for _, node := range []string{cnf0, cnf1} {
			occupy(node, 6, 10)
			run(statefulSet(confinedTo(node, pod("db-"+node, "app 4")), 1))
			remove("fill-" + node + "-0")
			Eventually(tally).WithArguments("fill-" + node + "-0").Should(BeEmpty())
		}
		awaitReports()
		du := replicaSet(inPool("cnf", pod("du", "app 16")), 2)
		manifest, err := os.ReadFile(manifestOf(du))
		Expect(err).NotTo(HaveOccurred())
		create(du)
		Eventually(tally).WithArguments("du").Should(Equal(map[string]int{"Unschedulable": 2}))

		session := applying(string(manifest), "-f", "-", "--yes", "-o", "json")
		expectExit(session, 0, "waits for the cordon to end.*Uncordoned")
		var plan answer.Plan
		Expect(json.Unmarshal(session.Out.Contents(), &plan)).To(Succeed())
		Expect(plan.Applied.Evicted).To(ConsistOf(HaveField("Node", cnf0), HaveField("Node", cnf1)))
		Expect(pods()).To(And(HaveLen(6), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
		Expect([]*corev1.Node{nodeNamed(cnf0), nodeNamed(cnf1)}).To(HaveEach(isOpen))
	})
})
