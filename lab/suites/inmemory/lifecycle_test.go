package inmemory_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/clusterapi"
)

// footprint is what the manager's process holds open.
type footprint struct{ Goroutines, Files float64 }

func footprintOf(ctx context.Context, lab *clusterapi.Management) (footprint, error) {
	metrics, err := lab.Metrics(ctx)
	return footprint{metrics["go_goroutines"], metrics["process_open_fds"]}, err
}

// Each step is taken by both clusters side by side: one from plain objects with RSA keys, one from a ClusterClass with ECDSA keys.
var _ = Describe("Under Cluster API's own managers, a cluster", Ordered, Label("managers"), func() {
	var (
		// lab is the last of labs, which are those that run.
		lab  *clusterapi.Management
		labs []*clusterapi.Management
		// idle is the manager's footprint before any cluster.
		idle      footprint
		workloads = []*clusterapi.Workload{
			{Name: "plain", Version: clusterapi.OldVersion, ControlPlane: 3, Workers: 2, KeyAlgorithm: "RSA-2048"},
			{Name: "classy", Version: clusterapi.OldVersion, ControlPlane: 3, Workers: 2, FromClass: true},
		}
	)
	settle := func(ctx context.Context) {
		GinkgoHelper()
		for _, w := range workloads {
			Eventually(lab.Settled).WithArguments(ctx, w).Should(Succeed())
		}
	}
	change := func(ctx context.Context, edit func(*clusterapi.Workload)) {
		GinkgoHelper()
		for _, w := range workloads {
			edit(w)
			Expect(lab.Apply(ctx, w)).To(Succeed())
		}
		settle(ctx)
	}
	kubectl := func(ctx context.Context, w *clusterapi.Workload, input, line string) (string, error) {
		return lab.Run(ctx, Must(lab.WriteWorkloadKubeconfig(ctx, w)), input, line)
	}
	machines := func(ctx context.Context, w *clusterapi.Workload) (names []string) {
		for _, machine := range Must(lab.Machines(ctx, w)) {
			names = append(names, machine.Name)
		}
		return names
	}
	clusterOf := func(ctx context.Context, w *clusterapi.Workload) *clusterv1.Cluster {
		cluster := &clusterv1.Cluster{}
		Expect(lab.Client.Get(ctx, w.Key(), cluster)).To(Succeed())
		return cluster
	}
	haveTheirNodes := func(ctx context.Context) {
		GinkgoHelper()
		for _, w := range workloads {
			Expect(strings.Fields(Must(kubectl(ctx, w, "", "kubectl get nodes -o jsonpath={..metadata.name}")))).To(ConsistOf(machines(ctx, w)))
		}
	}

	bindPod := func(ctx context.Context, w *clusterapi.Workload) {
		GinkgoHelper()
		worker := Must(kubectl(ctx, w, "", "kubectl get noderesourcetopologies -o jsonpath={.items[0].metadata.name}"))
		Must(kubectl(ctx, w, clusterapi.BoundPod(worker), "kubectl create -f -"))
	}
	// startLab returns once the new lab is at rest.
	startLab := func(ctx context.Context) {
		GinkgoHelper()
		lab = Must(clusterapi.StartWithClusterctl(ctx, GinkgoWriter))
		labs = append(labs, lab)
		Expect(lab.StartManagers(ctx)).To(Succeed())
		Expect(lab.AwaitProvider(ctx)).To(Succeed())
		// The manager's informers and workers are still starting when it says that the module runs.
		Eventually(func(g Gomega) {
			idle = Must(footprintOf(ctx, lab))
			GinkgoWriter.Printf("Before any cluster: %+v\n", idle)
			g.Consistently(footprintOf).WithArguments(ctx, lab).Within(5 * time.Second).ProbeEvery(time.Second).Should(Equal(idle))
		}).Should(Succeed())
	}
	leaveNothing := func(ctx context.Context, lab *clusterapi.Management, idle footprint, addresses []string) {
		GinkgoHelper()
		Eventually(lab.Run).WithArguments(ctx, lab.Kubeconfig, "",
			"kubectl get -o name clusters,kubeadmcontrolplanes,machinedeployments,machines,kubeadmconfigs,inmemoryclusters,inmemorymachines,secrets").Should(BeEmpty())
		for _, address := range addresses {
			Expect(new(net.Dialer).DialContext(ctx, "tcp", address)).Error().To(MatchError(syscall.ECONNREFUSED))
		}
		Eventually(footprintOf).WithArguments(ctx, lab).WithTimeout(2 * time.Minute).Should(And(
			HaveField("Goroutines", BeNumerically("<=", idle.Goroutines)), HaveField("Files", BeNumerically("<=", idle.Files))))
	}
	addresses := func(ctx context.Context) (all []string) {
		for _, w := range workloads {
			all = append(all, clusterOf(ctx, w).Spec.ControlPlaneEndpoint.String())
		}
		return all
	}
	// addWorkers proves that all three managers have found the clusters.
	addWorkers := func(ctx context.Context) {
		GinkgoHelper()
		for _, w := range workloads {
			w.Workers++
		}
		Expect(lab.Apply(ctx, workloads[0])).To(Succeed())
		Expect(lab.Client.Patch(ctx, clusterOf(ctx, workloads[1]), client.RawPatch(types.JSONPatchType,
			fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/topology/workers/machineDeployments/0/replicas", "value": %d}]`, workloads[1].Workers)))).To(Succeed())
		settle(ctx)
	}

	BeforeAll(func(ctx SpecContext) {
		if os.Getenv(clusterapi.ProviderEnv) == "" {
			Skip("`make test-inmemory` builds Cluster API's managers and clusterctl, and runs this")
		}
		DeferCleanup(func() {
			for _, lab := range labs {
				Expect(lab.Stop()).To(Succeed())
			}
		})
		startLab(ctx)
	})

	JustAfterEach(func(ctx SpecContext) {
		if CurrentSpecReport().Failed() && lab != nil {
			objects, _ := lab.Run(ctx, lab.Kubeconfig, "", "kubectl get clusters,kubeadmcontrolplanes,machines,inmemorymachines")
			GinkgoWriter.Println(objects, lab.Logs())
		}
	})

	DescribeTable("can be generated by clusterctl", func(ctx SpecContext, flavor, kind string) {
		manifest := Must(lab.Clusterctl(ctx, "generate", "cluster", "generated", "--flavor", flavor, "--kubernetes-version", clusterapi.OldVersion))
		Expect(lab.Run(ctx, lab.Kubeconfig, manifest, "kubectl create --dry-run=server -f -")).To(ContainSubstring(kind))
	}, Entry("from plain objects", "", "kubeadmcontrolplane."), Entry("from a ClusterClass", "topology", "clusterclass."))

	It("becomes Available", func(ctx SpecContext) {
		change(ctx, func(*clusterapi.Workload) {})
		haveTheirNodes(ctx)
	})

	It("has its control plane spread over the failure domains, and templates that tell their capacity", func(ctx SpecContext) {
		for _, w := range workloads {
			Expect(strings.Fields(Must(kubectl(ctx, w, "", `kubectl get nodes -l node-role.kubernetes.io/control-plane -o jsonpath={..topology\.kubernetes\.io/zone}`)))).
				To(ConsistOf("zone-a", "zone-b", "zone-c"))
		}
		Expect(lab.Run(ctx, lab.Kubeconfig, "", "kubectl get inmemorymachinetemplate plain-workers -o jsonpath={.status.capacity.cpu}")).To(Equal("36"))
	})

	It("tells kubectl numa how many pods would fit, beside those that are bound", func(ctx SpecContext) {
		w := workloads[0]
		Expect(kubectl(ctx, w, clusterapi.PinnedPod, "kubectl numa capacity -f -")).To(ContainSubstring("there is room for 4 more pods. Node totals suggest 6."))
		bindPod(ctx, w)
		Expect(kubectl(ctx, w, clusterapi.PinnedPod, "kubectl numa capacity -f -")).To(ContainSubstring("there is room for 3 more pods. Node totals suggest 5."))
		Expect(kubectl(ctx, w, "", "kubectl numa doctor --ignore memory_policy --strict")).To(ContainSubstring("0 failures, 0 warnings"))
	})

	It("scales up and down", func(ctx SpecContext) {
		change(ctx, func(w *clusterapi.Workload) { w.ControlPlane, w.Workers = 5, 4 })
		change(ctx, func(w *clusterapi.Workload) { w.ControlPlane, w.Workers = 3, 2 })
		haveTheirNodes(ctx)
	})

	It("rolls to a new Kubernetes version", func(ctx SpecContext) {
		change(ctx, func(w *clusterapi.Workload) { w.Version = clusterapi.NewVersion })
		haveTheirNodes(ctx)
		for _, w := range workloads {
			Expect(kubectl(ctx, w, "", "kubectl version")).To(ContainSubstring("Server Version: " + clusterapi.NewVersion))
			Eventually(kubectl).WithArguments(ctx, w, "", "kubectl -n kube-system get ds kube-proxy -o yaml").Should(ContainSubstring("kube-proxy:" + clusterapi.NewVersion))
		}
	})

	DescribeTable("has a MachineHealthCheck replace", func(ctx SpecContext, controlPlane bool, faults string) {
		var sick []string
		for _, w := range workloads {
			all := Must(lab.Machines(ctx, w))
			machine := all[slices.IndexFunc(all, func(m clusterv1.Machine) bool {
				return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) == controlPlane
			})]
			sick = append(sick, machine.Name)
			infra := &infrav1.InMemoryMachine{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Spec.InfrastructureRef.Name}}
			Expect(lab.Client.Patch(ctx, infra, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"faults": `+faults+`}}`)))).To(Succeed())
		}
		Eventually(func(g Gomega) {
			// A control plane does not watch etcd or its pods. Left alone, it looks every ten minutes.
			g.Expect(lab.Run(ctx, lab.Kubeconfig, "", fmt.Sprint("kubectl annotate kubeadmcontrolplanes --all --overwrite look=", time.Now().Unix()))).Error().To(Succeed())
			for i, w := range workloads {
				g.Expect(machines(ctx, w)).NotTo(ContainElement(sick[i]))
			}
		}).WithPolling(10 * time.Second).Should(Succeed())
		settle(ctx)
		haveTheirNodes(ctx)
	},
		Entry("a worker that goes NotReady", false, `{"node": "NotReady"}`),
		Entry("a control-plane machine whose etcd dies", true, `{"etcd": {"down": true}}`),
	)

	It("is rolled out by its ClusterClass when that refers to another template", func(ctx SpecContext) {
		classy := workloads[1]
		before := machines(ctx, classy)
		Expect(lab.Run(ctx, lab.Kubeconfig, `{"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha1", "kind": "InMemoryMachineTemplate",
			"metadata": {"name": "small"}, "spec": {"template": {}}}`, "kubectl create -f -")).Error().To(Succeed())
		class := &clusterv1.ClusterClass{ObjectMeta: metav1.ObjectMeta{Namespace: classy.Key().Namespace, Name: "inmemory"}}
		Expect(lab.Client.Patch(ctx, class, client.RawPatch(types.JSONPatchType,
			[]byte(`[{"op": "replace", "path": "/spec/workers/machineDeployments/0/infrastructure/templateRef/name", "value": "small"}]`)))).To(Succeed())
		Eventually(func() []string {
			return slices.DeleteFunc(machines(ctx, classy), func(name string) bool { return !slices.Contains(before, name) })
		}).Should(HaveLen(classy.ControlPlane))
		settle(ctx)
		Expect(kubectl(ctx, classy, "", "kubectl get noderesourcetopologies")).To(ContainSubstring("No resources found"))
	})

	It("comes back on the provider's new address, with what was written and no machine replaced", func(ctx SpecContext) {
		before, hosts := map[string][]string{}, map[string]string{}
		for _, w := range workloads {
			before[w.Name], hosts[w.Name] = machines(ctx, w), clusterOf(ctx, w).Spec.ControlPlaneEndpoint.Host
			Expect(kubectl(ctx, w, "", "kubectl create configmap note --from-literal=from=before")).Error().To(Succeed())
		}
		Expect(lab.RestartProvider(ctx)).To(Succeed())
		restarted := time.Now()
		for _, w := range workloads {
			Eventually(clusterOf).WithArguments(ctx, w).ShouldNot(HaveField("Spec.ControlPlaneEndpoint.Host", hosts[w.Name]))
			Expect(kubectl(ctx, w, "", "kubectl get configmap note -o jsonpath={.data.from}")).To(Equal("before"))
			Eventually(func() *metav1.Condition {
				return meta.FindStatusCondition(clusterOf(ctx, w).Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition)
			}).Should(And(HaveField("Status", metav1.ConditionTrue), HaveField("LastTransitionTime.Time", BeTemporally(">", restarted))))
		}
		addWorkers(ctx)
		for _, w := range workloads {
			Expect(machines(ctx, w)).To(ContainElements(before[w.Name]))
		}
		haveTheirNodes(ctx)
	})

	It("is moved by clusterctl to another management cluster, with what was written just before and no machine replaced", func(ctx SpecContext) {
		const contents = "kubectl get -A nodes,configmaps,noderesourcetopologies -o jsonpath={range.items[*]}{.metadata.name}={.zones[*].resources[*].available},{end}"
		source, sourceIdle, sourceAddresses := lab, idle, addresses(ctx)
		startLab(ctx)
		target := lab

		lab = source
		bindPod(ctx, workloads[0])
		before, held := map[string][]string{}, map[string]string{}
		for _, w := range workloads {
			Must(kubectl(ctx, w, "", "kubectl create configmap last-moment"))
			before[w.Name], held[w.Name] = machines(ctx, w), Must(kubectl(ctx, w, "", contents))
		}
		Must(source.Clusterctl(ctx, "move", "--to-kubeconfig", target.Kubeconfig))
		leaveNothing(ctx, source, sourceIdle, sourceAddresses)
		lab, labs = target, labs[1:]
		Expect(source.Stop()).To(Succeed())

		settle(ctx)
		for _, w := range workloads {
			Expect(kubectl(ctx, w, "", contents)).To(And(Equal(held[w.Name]), ContainSubstring("last-moment")))
		}
		Expect(kubectl(ctx, workloads[0], "", "kubectl get pod bound")).To(ContainSubstring("Running"))
		addWorkers(ctx)
		for _, w := range workloads {
			Expect(machines(ctx, w)).To(ContainElements(before[w.Name]))
		}
	})

	It("is deleted with no listener, goroutine or object left", func(ctx SpecContext) {
		listening := addresses(ctx)
		for _, w := range workloads {
			Expect(lab.Client.Delete(ctx, clusterOf(ctx, w))).To(Succeed())
		}
		leaveNothing(ctx, lab, idle, listening)
	})
})
