package server_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/client-go/tools/clientcmd"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

const guardedPod = `
apiVersion: v1
kind: Pod
metadata: {name: app, labels: {app: web}}
spec: {nodeName: one, containers: [{name: app, image: app}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
`

var _ = Describe("The real kubectl", func() {
	var (
		w             *workload
		home, program string
	)
	command := func(ctx context.Context, line string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, strings.Fields(line)...)
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "config")}
		return cmd
	}
	run := func(ctx context.Context, line, input string) (string, error) {
		cmd := command(ctx, line)
		cmd.Stdin = strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		GinkgoWriter.Printf("$ kubectl %s\n%s", line, output)
		return string(output), err
	}
	BeforeEach(func(ctx SpecContext) {
		program = KubernetesProgram(GinkgoT(), "kubectl")
		w, home = serve(ctx, "a", nil, "one"), GinkgoT().TempDir()
		Expect(clientcmd.WriteToFile(w.ca.Kubeconfig(w.address.String()), filepath.Join(home, "config"))).To(Succeed())
	})

	It("gets, describes and watches", func(ctx SpecContext) {
		Expect(run(ctx, "get nodes", "")).To(MatchRegexp(`^NAME +STATUS +ROLES +AGE +VERSION\none +Ready +control-plane +\S+ +v1.36.0\n$`))
		Expect(run(ctx, "get pods -A --sort-by .spec.nodeName", "")).To(MatchRegexp(`kube-system +etcd-one +1/1 +Running`))
		Expect(run(ctx, "describe node one", "")).To(And(ContainSubstring("RenewTime"), ContainSubstring("kube-apiserver-one")))
		Expect(run(ctx, "get --raw /readyz", "")).To(Equal("ok"))

		watch := Must(gexec.Start(command(ctx, "get nodes --watch"), GinkgoWriter, GinkgoWriter))
		defer func() { watch.Kill().Wait() }()
		Eventually(watch).Should(gbytes.Say(`one +Ready`))
		w.run(cloud.Machine{Name: "worker", Node: true, Faults: infrav1.Faults{Node: infrav1.NodeNotReady}})
		Eventually(watch).Should(gbytes.Say(`worker +NotReady`))
	})

	It("scales", func(ctx SpecContext) {
		Must(run(ctx, "-n kube-system scale deployment coredns --replicas 5", ""))
		refusal, _ := run(ctx, "-n kube-system scale deployment coredns --current-replicas 2 --replicas 1", "")
		Expect(refusal).To(ContainSubstring("was 5"))
		Must(run(ctx, "-n kube-system scale deployment coredns --current-replicas 5 --replicas 0", ""))
		Expect(run(ctx, "-n kube-system get deployment coredns -o jsonpath={.spec.replicas}", "")).To(Equal("0"))
	})

	It("explains", func(ctx SpecContext) {
		Expect(run(ctx, "explain pods.spec.containers.resources", "")).To(And(
			ContainSubstring("Limits describes the maximum amount"), MatchRegexp(`claims\s+<\[\]ResourceClaim>`)))
		Expect(run(ctx, "explain deployments --recursive", "")).To(MatchRegexp(`replicas\s+<integer>`))
		Expect(run(ctx, "explain noderesourcetopologies.zones", "")).To(ContainSubstring("resources"))
	})

	It("applies, cordons and drains, within a disruption budget", func(ctx SpecContext) {
		Must(run(ctx, "apply -f -", guardedPod))
		Must(run(ctx, "cordon one", ""))
		Expect(run(ctx, "get node one", "")).To(ContainSubstring("Ready,SchedulingDisabled"))
		drain := Must(gexec.Start(command(ctx, "drain one --force"), GinkgoWriter, GinkgoWriter))
		Eventually(drain.Err).Should(gbytes.Say("PodDisruptionBudget web needs 1 healthy pods"))
		drain.Kill().Wait()

		Expect(run(ctx, "apply -f -", strings.Replace(guardedPod, "minAvailable", "maxUnavailable", 1))).To(
			Equal("pod/app unchanged\npoddisruptionbudget.policy/web configured\n"))
		Expect(run(ctx, "drain one --force", "")).To(And(ContainSubstring("pod/app evicted"), ContainSubstring("node/one drained")))
		Expect(run(ctx, "get pods -A -o name", "")).To(And(ContainSubstring("etcd-one"), Not(ContainSubstring("pod/app"))))
	})
})
