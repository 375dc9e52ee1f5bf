package demo

import (
	"context"
	_ "embed" // for the workload
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

//go:embed dra.yaml
var trainers string

const (
	draFleet = `
- name: gpu
  zones: 2
  coresPerZone: 24
  threadsPerCore: 2
  memoryPerZone: 256Gi
  draDevices: [{driver: gpu.nvidia.com, perZone: 4}]
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
`
	// draPods is the number of replicas, and of GPUs.
	draPods = 8
)

type draDemo struct {
	*cluster.Lab
	// stock and ours count the misaligned pods under each scheduler.
	stock, ours int
}

// runDRA sends pods with pinned CPUs and DRA GPUs to both schedulers.
// It fails unless some are misaligned under the default scheduler, and all run aligned under Nearside's.
func runDRA(ctx context.Context) (err error) {
	groups, err := fleet.Parse(draFleet)
	if err != nil {
		return err
	}
	heading("A lab: the kubelet's own managers on a made-up machine, whose GPUs are published as NVIDIA's DRA driver does it")
	if err := fleet.Describe(os.Stdout, groups); err != nil {
		return err
	}
	fmt.Println()
	d := &draDemo{}
	if d.Lab, err = cluster.Start(ctx, cluster.Options{Fleet: groups, Log: os.Stdout}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	return play(ctx, d.Lab, d.enable, d.runStock, d.clear, d.awaitTokens, d.runOurs, d.compare)
}

func (d *draDemo) enable(ctx context.Context) error {
	heading("The tokens module steers the kubelet, for the pods of Nearside's scheduler")
	return show(ctx, d.Lab, d.Kubeconfig, "", "kubectl numa enable tokens")
}

func (d *draDemo) runStock(ctx context.Context) (err error) {
	d.stock, err = d.runOn(ctx, corev1.DefaultSchedulerName)
	return err
}

func (d *draDemo) runOurs(ctx context.Context) (err error) {
	d.ours, err = d.runOn(ctx, cluster.SchedulerName)
	return err
}

func (d *draDemo) runOn(ctx context.Context, scheduler string) (misaligned int, err error) {
	heading("%d pods of 4 CPUs and one GPU, sent to %s", draPods, scheduler)
	if err := show(ctx, d.Lab, d.Kubeconfig, strings.Replace(trainers, corev1.DefaultSchedulerName, scheduler, 1), "kubectl apply -f -"); err != nil {
		return 0, err
	}
	var pods corev1.PodList
	err = d.Await(ctx, "the pods to run", func(ctx context.Context) error {
		err := d.Client.List(ctx, &pods, inDefault, client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		if err == nil && len(pods.Items) != draPods {
			return fmt.Errorf("%d of %d run", len(pods.Items), draPods)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return d.printZones(ctx, pods.Items)
}

func (d *draDemo) printZones(ctx context.Context, pods []corev1.Pod) (misaligned int, err error) {
	var rows []string
	for i := range pods {
		zones, err := d.ZonesOf(ctx, &pods[i])
		if err != nil {
			return 0, err
		}
		verdict := "yes"
		if !zones.Aligned() {
			verdict = "NO"
			misaligned++
		}
		rows = append(rows, strings.Join([]string{zones.Names[0], zones.Devices.String(), zones.CPUs.String(), verdict, pods[i].Name}, "\t"))
	}
	slices.Sort(rows)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nGPU\tITS ZONE\tZONE OF THE CPUS\tALIGNED\tPOD\n%s\n", strings.Join(rows, "\n"))
	return misaligned, table.Flush()
}

func (d *draDemo) clear(ctx context.Context) error {
	fmt.Println()
	if err := show(ctx, d.Lab, d.Kubeconfig, "", "kubectl delete deployment trainer --cascade=foreground"); err != nil {
		return err
	}
	return d.Await(ctx, "the GPUs to be free", func(ctx context.Context) error {
		var claims resourcev1.ResourceClaimList
		if err := d.Client.List(ctx, &claims, inDefault); err != nil || len(claims.Items) == 0 {
			return err
		}
		return fmt.Errorf("%d claims are left", len(claims.Items))
	})
}

// awaitTokens tries a pod until the module has started, and gives it tokens.
func (d *draDemo) awaitTokens(ctx context.Context) error {
	limits := corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi")}
	limits[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+machine.NVIDIADriver)] = resource.MustParse("1")
	return d.Await(ctx, "the tokens module", func(ctx context.Context) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}, Spec: corev1.PodSpec{
			SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{{Name: "probe", Image: "probe", Resources: corev1.ResourceRequirements{Limits: limits}}},
		}}
		if err := d.Client.Create(ctx, pod, client.DryRunAll); err != nil || tokens.Carried(pod) != nil {
			return err
		}
		return fmt.Errorf("a new pod gets no tokens: %s", pod.Annotations[tokens.ReasonAnnotation])
	})
}

func (d *draDemo) compare(context.Context) error {
	heading("By the kubelet's CPU manager, and the claims' devices")
	fmt.Printf("%s: %d of %d pods are misaligned\n", corev1.DefaultSchedulerName, d.stock, draPods)
	fmt.Printf("%s: %d of %d pods are misaligned\n", cluster.SchedulerName, d.ours, draPods)
	switch {
	case d.ours > 0:
		return fmt.Errorf("%s misaligned %d pods", cluster.SchedulerName, d.ours)
	case d.stock == 0:
		return errors.New("the default scheduler misaligned no pod, so this shows nothing")
	}
	return nil
}
