package upgrade_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/clusterapi"
)

// contents prints what identifies the Nodes of a workload cluster, and what a user has put there.
const contents = `kubectl get nodes,configmaps -o jsonpath={range.items[*]}{.kind}/{.metadata.name}={.data.note};{end}`

// inMemoryCase has a cluster from the last release's template, under Cluster API's own managers.
type inMemoryCase struct {
	management *clusterapi.Management
	workload   *clusterapi.Workload
	machines   []string
	contents   string
}

func (*inMemoryCase) name() string { return "inmemory" }

func (c *inMemoryCase) prepare() {
	Expect(clusterv1.AddToScheme(lab.Client.Scheme())).To(Succeed())
	Expect(controlplanev1.AddToScheme(lab.Client.Scheme())).To(Succeed())
	c.management = &clusterapi.Management{Lab: lab}
	DeferCleanup(c.management.StopManagers)
	Expect(c.management.StartManagers(ctx)).To(Succeed())
}

func (c *inMemoryCase) create() {
	c.workload = &clusterapi.Workload{Name: "rehearsal", Version: clusterapi.OldVersion, ControlPlane: 1, Workers: 1, Checkout: last.tree}
	Expect(c.management.Apply(ctx, c.workload)).To(Succeed())
	Eventually(c.management.Settled).WithArguments(ctx, c.workload).Should(Succeed())
	Must(c.inside("kubectl create configmap notes --from-literal=note=kept"))
	c.machines, c.contents = c.machineUIDs(), Must(c.inside(contents))
	Expect(c.contents).To(And(ContainSubstring("Node/"), ContainSubstring("ConfigMap/notes=kept")))
}

// inside runs a line in the workload cluster, whose address changes with the manager's pod.
func (c *inMemoryCase) inside(line string) (string, error) {
	kubeconfig, err := c.management.WriteWorkloadKubeconfig(ctx, c.workload)
	if err != nil {
		return "", err
	}
	return next.try(kubeconfig, "", line)
}

func (c *inMemoryCase) machineUIDs() (uids []string) {
	for _, machine := range Must(c.management.Machines(ctx, c.workload)) {
		uids = append(uids, string(machine.UID))
	}
	return uids
}

func (c *inMemoryCase) expectToCarryOn() {
	Eventually(c.inside).WithArguments(contents).Should(Equal(c.contents))
	Expect(c.inside("kubectl numa top")).To(ContainSubstring(c.workload.Name))

	By("adding a worker from the stored template")
	c.workload.Workers++
	Expect(c.management.Apply(ctx, c.workload)).To(Succeed())
	Eventually(c.management.Settled).WithArguments(ctx, c.workload).Should(Succeed())
	Expect(c.machineUIDs()).To(ContainElements(c.machines))
}
