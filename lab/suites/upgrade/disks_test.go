package upgrade_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

const diskConfig = `
apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata: {name: %[1]s}
spec:
  storageClassName: standard
  podSelector: {app: %[1]s}
  availabilityMode: %[2]s
  mountPointPattern: /data/disk-%%d
  capacity: 1Gi
  policy: {maximumCapacityOfDisk: 2Gi, maximumNumberOfDisks: 2, coolDown: 10s}
`

const diskWorkload = `
apiVersion: apps/v1
kind: %[2]s
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {disks: "yes"}
      tolerations: [{key: disks, operator: Exists}]
      containers: [{name: app, image: example.com/app}]
`

// diskUsers has a workload for each mode in which a pod finds its disks again.
var diskUsers = []struct{ name, kind, mode string }{
	{"db", "StatefulSet", "ReadWriteOrdinal"}, {"agent", "DaemonSet", "ReadWriteDaemon"}, {"web", "Deployment", "ReadWriteSame"},
}

// disksCase has pods with disks, one of which has had a second disk added. The storage and its kubelet are stand-ins.
type disksCase struct {
	storage *storage.StandIn
	// before has the claims of each workload.
	before map[string][]string
	// admissions counts what became of the pods that were tried until stopProbing.
	admissions  map[string]int
	stopProbing func()
}

func (*disksCase) name() string { return "disks" }

func (c *disksCase) prepare() {
	Expect(disksv1.AddToScheme(lab.Client.Scheme())).To(Succeed())
	DeferCleanup(Must(storage.StartControllers(ctx, lab.Kubeconfig, lab.LogFile("storage"))).Kill)
	c.storage = Must(storage.Start(ctx, lab.ControlPlane))
	DeferCleanup(c.storage.Stop)
	Expect(lab.Client.Create(ctx, storage.Class("standard"))).To(Succeed())
	kubectl("", "-n nearside set env deployment/"+wellknown.ManagerName+" DISKS_INTERVAL=1s")
}

func (c *disksCase) create() {
	// The node runs nothing, so it is kept for these workloads.
	Must(c.storage.AddNode(ctx, "storage-0", map[string]string{"disks": "yes"}))
	kubectl("", "taint node storage-0 disks:NoSchedule")
	for _, user := range diskUsers {
		Eventually(next.try).WithArguments(lab.Kubeconfig, fmt.Sprintf(diskConfig, user.name, user.mode), "kubectl apply -f -").ShouldNot(BeEmpty())
		eventually(diskConfigNamed(user.name)).Should(HaveField("Status.Conditions", Not(BeEmpty())))
		kubectl(fmt.Sprintf(diskWorkload, user.name, user.kind), "apply -f -")
		Eventually(mountedClaims).WithArguments(user.name).Should(HaveLen(1))
	}
	first := mountedClaims("db")[0]
	Eventually(func() []corev1.PersistentVolumeClaim {
		c.fill(first)
		return Must(lab.Clientset.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})).Items
	}).Should(HaveLen(len(diskUsers) + 1))
	kubectl("", "delete pod db-0")
	Eventually(mountedClaims).WithArguments("db").Should(HaveLen(2))

	c.before = map[string][]string{}
	for _, user := range diskUsers {
		c.before[user.name] = mountedClaims(user.name)
	}
	c.admissions = map[string]int{}
	c.stopProbing = repeat(250*time.Millisecond, c.probe)
}

// probe tries a selected pod. The webhook is down while the lease changes hands, and a pod that came in then would write to its container.
func (c *disksCase) probe() {
	pod := pinned(metav1.NamespaceDefault, "probe", 1, "")
	pod.Labels = map[string]string{"app": "web"}
	switch err := lab.Client.Create(ctx, pod, client.DryRunAll); {
	case err != nil:
		c.admissions["refused"]++
	case slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }):
		c.admissions["with disks"]++
	default:
		c.admissions["without disks"]++
	}
}

func diskConfigNamed(name string) *disksv1.DiskConfig {
	return &disksv1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
}

// mountedClaims lists the claims of a workload's running pods.
func mountedClaims(workload string) (names []string) {
	for _, pod := range Must(lab.Clientset.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: "app=" + workload})).Items {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil && pod.Status.Phase == corev1.PodRunning {
				names = append(names, volume.PersistentVolumeClaim.ClaimName)
			}
		}
	}
	return names
}

func claimNamed(name string) *corev1.PersistentVolumeClaim {
	return Must(lab.Clientset.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{}))
}

// fill writes until a claim's volume is nearly full, and returns its capacity.
func (c *disksCase) fill(name string) string {
	claim := claimNamed(name)
	c.storage.Change(claim, func(v *storage.Volume) { v.Used = storage.Space(claim) / 100 * 95 })
	return claim.Status.Capacity.Storage().String()
}

func (c *disksCase) expectToCarryOn() {
	c.stopProbing()
	AddReportEntry("selected pods, at four a second", fmt.Sprint(c.admissions))
	Expect(c.admissions).To(And(HaveKey("with disks"), Not(HaveKey("without disks"))))

	for _, user := range diskUsers {
		eventually(diskConfigNamed(user.name)).Should(HaveField("Status.Served", true))
		for _, name := range c.before[user.name] {
			Eventually(claimNamed).WithArguments(name).Should(HaveField("OwnerReferences", Not(ContainElement(HaveField("Kind", "PersistentVolumeClaim")))))
		}
	}

	By("giving each workload's next pod the disks that it had")
	kubectl("", "delete pods -l app")
	for _, user := range diskUsers {
		Eventually(mountedClaims).WithArguments(user.name).Should(Equal(c.before[user.name]))
	}

	By("growing the disk that the last release added")
	Eventually(c.fill).WithArguments(c.before["db"][1]).Should(Equal("2Gi"))
}
