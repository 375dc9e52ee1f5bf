// Package vm_test runs the disks module on the VM lane's real kubelet, with real filesystems. `make e2e-disks` sets it up.
package vm_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
	"github.com/nearside-operator/nearside/lab/internal/vm"
)

const manager = "--namespace=nearside deployment/numaresources-controller-manager"

func TestDisksOnRealKubelet(t *testing.T) {
	if !vm.Isolated() {
		t.Skip("run make e2e-disks")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(8 * time.Minute)
	SetDefaultEventuallyPollingInterval(3 * time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Module disks on a real kubelet")
}

// laneLog is the path of one of the lane's logs, which are beside its kubeconfig.
func laneLog(name string) string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "logs", name+".log")
}

// try runs kubectl with the words of a line, and then with the rest as they are.
func try(ctx context.Context, input, line string, rest ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "kubectl", append(strings.Fields("--namespace=writer "+line), rest...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s%s", line, err, output, &complaints)
	}
	return string(output), err
}

func kubectl(ctx context.Context, line string, rest ...string) string {
	GinkgoHelper()
	return Must(try(ctx, "", line, rest...))
}

func poll(line string, rest ...string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return try(ctx, "", line, rest...) }
}

func field(object, path string) func(context.Context) (string, error) {
	return poll("get "+object, "--output=jsonpath="+path)
}

func inWriter(script string) func(context.Context) (string, error) {
	return poll("exec writer-0 -- sh -ec", script)
}

func inExisting(script string) func(context.Context) (string, error) {
	return poll("--namespace=existing exec db-0 -- sh -ec", script)
}

func onNode(script string) func(context.Context) (string, error) {
	return poll("--namespace=kube-system exec loopcsi --container=driver -- sh -ec", script)
}

func apply(ctx context.Context, manifests string) {
	GinkgoHelper()
	images := strings.NewReplacer("${REGISTRY}", vm.Registry, "controller:latest", vm.Registry+"/manager:e2e")
	Must(try(ctx, images.Replace(manifests), "--namespace= apply --server-side --filename=-"))
}

var _ = BeforeSuite(func(ctx SpecContext) {
	DeferCleanup(Must(storage.StartControllers(ctx, os.Getenv("KUBECONFIG"), laneLog("storage"))).Kill)
	apply(ctx, string(Must(os.ReadFile("testdata/driver.yaml"))))
	apply(ctx, string(Must(os.ReadFile("testdata/existing.yaml"))))
	apply(ctx, kubectl(ctx, "kustomize ../../../../config/default"))
	for _, role := range []string{"nearside-module-disks", "nearside-module-disks-hot-add"} {
		kubectl(ctx, "create clusterrolebinding "+role+" --clusterrole="+role+" --serviceaccount=nearside:numaresources-controller-manager")
	}
	kubectl(ctx, "set env "+manager+" MODULES=disks DISKS_INTERVAL=5s GOMAXPROCS=2")
	Eventually(ctx, func() error {
		_, err := try(ctx, `{"apiVersion": "discoblocks.ondat.io/v1", "kind": "DiskConfig", "metadata": {"name": "probe"},
			"spec": {"storageClassName": "missing", "podSelector": {}}}`, "--namespace=default create --dry-run=server --filename=-")
		return err
	}).Should(MatchError(ContainSubstring("does not exist")), "the webhook should answer through its Service")
	apply(ctx, string(Must(os.ReadFile("testdata/workload.yaml"))))
})

var _ = JustAfterEach(func(ctx SpecContext) {
	if CurrentSpecReport().Failed() {
		for _, line := range []string{
			"get pods,pvc,jobs --all-namespaces", "get diskconfigs --output=yaml", "get events --all-namespaces --field-selector=reason!=MissingClusterDNS",
			"logs --tail=30 " + manager, "--namespace=kube-system logs loopcsi --all-containers --tail=15",
		} {
			GinkgoWriter.Println(try(ctx, "", line))
		}
	}
})

// fill writes random files to a disk until it is 85% full.
func fill(ctx context.Context, in func(string) func(context.Context) (string, error), disk string) {
	GinkgoHelper()
	Must(in(`cd ` + disk + `; need=$(df -Pk . | awk 'NR == 2 { print int((($3 + $4) * 0.85 - $3) / 4096) + 1 }')
		for i in $(seq $need); do dd if=/dev/urandom of=$(mktemp -p . data.XXXXXX) bs=1M count=4 2>/dev/null; done`)(ctx))
}

var _ = Describe("A StatefulSet that was there before the module", func() {
	It("has its claim grow on a kubelet that signs its own certificate, with no change to the pod", func(ctx SpecContext) {
		const grown = "df -Pm /data | awk 'NR == 2 { printf \"%d\", ($2 > 64) }'"
		identity := field("--namespace=existing pod/db-0", "{.metadata.uid} {.metadata.generation} {.status.containerStatuses[0].restartCount}")
		Eventually(ctx, inExisting(grown)).Should(Equal("0"))
		own := Must(cert.ParseCertsPEM([]byte(Must(onNode("cat /var/lib/kubelet/pki/kubelet.crt")(ctx)))))
		Expect(own[0].Issuer.CommonName).To(ContainSubstring("-ca@"), "the kubelet should have signed its certificate")
		fill(ctx, inExisting, "/data")
		before, sums := Must(identity(ctx)), Must(inExisting("sha256sum /data/data.*")(ctx))

		apply(ctx, string(Must(os.ReadFile("testdata/existing-config.yaml"))))
		Eventually(ctx, field("--namespace=existing pvc/data-db-0", "{.status.capacity.storage}")).Should(Equal("96Mi"))
		Expect(inExisting(grown)(ctx)).To(Equal("1"))
		Expect(inExisting("sha256sum /data/data.*")(ctx)).To(Equal(sums))
		Expect(identity(ctx)).To(Equal(before))
		Expect(field("--namespace=nearside events --field-selector=reason=Started", "{.items[*].involvedObject.name}")(ctx)).To(ContainSubstring("disks-certificate-"))
		Eventually(ctx, field("--namespace=nearside pods", "{.items[*].metadata.name}")).ShouldNot(ContainSubstring("disks-certificate-"))
	})
})

var _ = Describe("A pod that keeps writing", Ordered, func() {
	const firstSize, checksums = "df -Pm /data/disk-0 | awk 'NR == 2 { printf \"%d\", ($2 > 64) }'", "cd /data; sha256sum disk-*/data.*"
	var uid, sums, second string
	events := field("events --field-selector=involvedObject.name=writer-0", "{.items[*].reason}")

	// onSecondDisk reads the added disk where the driver has it mounted, which needs neither pod.
	onSecondDisk := func(ctx context.Context) string {
		return Must(onNode(`cd /var/lib/kubelet/plugins/kubernetes.io/csi/*/$(printf %s ` + second + ` | sha256sum | cut -d' ' -f1)/globalmount; sha256sum data.*`)(ctx))
	}

	It("has its disk grow when it fills", func(ctx SpecContext) {
		Eventually(ctx, inWriter(firstSize)).Should(Equal("0"))
		uid = Must(field("pod/writer-0", "{.metadata.uid}")(ctx))
		fill(ctx, inWriter, "/data/disk-0")
		Eventually(ctx, field("pvc", "{.items[*].status.capacity.storage}")).Should(Equal("96Mi"))
		Expect(inWriter(firstSize)(ctx)).To(Equal("1"))
	})

	It("gets a second disk while it runs, and cannot write to one that is not there", func(ctx SpecContext) {
		Expect(inWriter("mkdir /data/disk-1")(ctx)).Error().To(MatchError(ContainSubstring("Read-only file system")))
		fill(ctx, inWriter, "/data/disk-0")
		Eventually(ctx, events).Should(ContainSubstring("DiskMounted"))
		Expect(field("pod/writer-0", "{.metadata.uid} {.status.containerStatuses[0].restartCount}")(ctx)).To(Equal(uid + " 0"))
		second = Must(field("pvc --selector=discoblocks-index=1", "{.items[0].spec.volumeName}")(ctx))
		fill(ctx, inWriter, "/data/disk-1")
		sums = Must(inWriter(checksums)(ctx))
		Expect(sums).To(And(ContainSubstring("disk-0/data."), ContainSubstring("disk-1/data.")))
	})

	It("has the second disk grow too", func(ctx SpecContext) {
		Eventually(ctx, field("pvc", "{.items[*].status.capacity.storage}")).Should(Equal("96Mi 96Mi"))
	})

	It("keeps it when the container restarts, and when the holder is evicted", func(ctx SpecContext) {
		kubectl(ctx, "delete pod --selector=nearside.dev/holder-for --wait=false")
		_, _ = inWriter("kill 1")(ctx) // the container may end before the reply
		Eventually(ctx, field("pod/writer-0", "{.status.containerStatuses[0]['restartCount', 'ready']}")).Should(Equal("1 true"))
		Expect(inWriter(checksums)(ctx)).To(Equal(sums))
		Expect(field("pods --selector=nearside.dev/holder-for", "{.items[0].status.containerStatuses[0].state}")(ctx)).To(ContainSubstring("running"))
	})

	It("loses nothing to the kubelet's clean-up when it is deleted while the operator is down", func(ctx SpecContext) {
		kubectl(ctx, "scale --replicas=0 "+manager)
		Eventually(ctx, field("pods --namespace=nearside", "{.items[*].metadata.name}")).Should(BeEmpty())
		before := onSecondDisk(ctx)
		refusals := func() int {
			var count int
			for line := range strings.Lines(string(Must(os.ReadFile(laneLog("guest"))))) {
				if strings.Contains(line, "UnmountVolume.TearDown failed") && strings.Contains(line, uid) && strings.Contains(line, "discoblocks-anchor") {
					count++
				}
			}
			return count
		}

		kubectl(ctx, "delete pod/writer-0 --wait=false")
		Eventually(ctx, refusals).Should(BeNumerically(">=", 3), "the kubelet should try, and fail, to remove the anchor volume")
		Expect(onSecondDisk(ctx)).To(Equal(before))

		By("also when it is then deleted by force")
		kubectl(ctx, "delete pod/writer-0 --force --grace-period=0")
		Eventually(ctx, refusals).Should(BeNumerically(">", refusals()))
		Expect(onSecondDisk(ctx)).To(Equal(before))

		By("and its successor is refused rather than started without its disks")
		Eventually(ctx, field("events --field-selector=reason=FailedCreate", "{.items[*].message}")).Should(ContainSubstring("DiskConfig data selects this pod"))
	})

	It("starts again with both disks and every checksum, and leaves nothing behind", func(ctx SpecContext) {
		kubectl(ctx, "scale --replicas=1 "+manager)
		Eventually(ctx, events).Should(ContainSubstring("DiskUnmounted"))
		// The StatefulSet controller has backed off, after being refused the pod many times.
		kubectl(ctx, "annotate statefulset/writer retry=now")
		Eventually(ctx, inWriter(checksums)).Should(Equal(sums))
		Expect(field("pod/writer-0", "{.metadata.uid}")(ctx)).NotTo(Equal(uid))
		Eventually(ctx, field("pods", "{.items[*].metadata.name}")).Should(Equal("writer-0"))
		Eventually(ctx, field("jobs --namespace=nearside", "{.items[*].metadata.name}")).Should(BeEmpty())
		Eventually(ctx, onNode("ls /var/lib/kubelet/pods")).ShouldNot(ContainSubstring(uid))
	})
})
