package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

//go:embed disks.yaml
var disksWorkload string

type disksDemo struct {
	*cluster.Lab
	storage *storage.StandIn
}

// runDisks shows a volume growing, and then getting a second disk, in a lab.
func runDisks(ctx context.Context) (err error) {
	heading("A lab: a real control plane and the real manager, with stand-ins for the storage and its kubelet")
	groups, err := fleet.Default()
	if err != nil {
		return err
	}
	groups[0].Count = 1
	lab, err := cluster.Start(ctx, cluster.Options{Fleet: groups[:1], Bare: true, Log: os.Stdout})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Stop()) }()
	binder, err := storage.StartControllers(ctx, lab.Kubeconfig, lab.LogFile("storage"))
	if err != nil {
		return err
	}
	defer binder.Kill()
	d := &disksDemo{Lab: lab}
	if d.storage, err = storage.Start(ctx, lab.ControlPlane); err != nil {
		return err
	}
	defer d.storage.Stop()
	return play(ctx, lab, d.enable, d.deploy, d.fill, d.restart)
}

func (d *disksDemo) show(ctx context.Context, input string, lines ...string) error {
	return show(ctx, d.Lab, d.Kubeconfig, input, lines...)
}

func (d *disksDemo) enable(ctx context.Context) error {
	heading("Turn the module on, and have it measure every second")
	const manager = "deployment/" + wellknown.ManagerName
	if err := d.show(ctx, "", "kubectl numa enable disks",
		"kubectl -n nearside set env "+manager+" DISKS_INTERVAL=1s", "kubectl -n nearside rollout status "+manager); err != nil {
		return err
	}
	return d.Await(ctx, "the module's webhook", func(ctx context.Context) error {
		const probe = `{"apiVersion": "discoblocks.ondat.io/v1", "kind": "DiskConfig", "metadata": {"name": "probe"},
			"spec": {"storageClassName": "none", "podSelector": {}}}`
		err := d.Clientset.Discovery().RESTClient().Post().AbsPath("/apis/discoblocks.ondat.io/v1/namespaces/default/diskconfigs").
			Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body([]byte(probe)).Do(ctx).Error()
		if !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("it does not refuse a missing class"), err)
		}
		return nil
	})
}

func (d *disksDemo) deploy(ctx context.Context) error {
	heading("A DiskConfig, and a StatefulSet that declares no volume")
	// The node comes only now: it runs nothing, so the manager must not land on it.
	_, err := d.storage.AddNode(ctx, "storage-0", map[string]string{"disks": "yes"})
	if err := errors.Join(err, d.Client.Create(ctx, storage.Class("standard"))); err != nil {
		return err
	}
	fmt.Println(disksWorkload)
	return d.show(ctx, disksWorkload, "kubectl apply -f -")
}

// fill writes to the first disk, a step each second, until there is a second one.
func (d *disksDemo) fill(ctx context.Context) error {
	heading("The pod writes")
	capacities := map[string]bool{}
	err := d.Await(ctx, "a second disk", func(ctx context.Context) error {
		time.Sleep(time.Second)
		claims, err := d.Clientset.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil || len(claims.Items) > 1 {
			return err
		}
		if len(claims.Items) == 1 && claims.Items[0].Status.Phase == corev1.ClaimBound {
			capacities[claims.Items[0].Status.Capacity.Storage().String()] = true
			d.write(&claims.Items[0])
		}
		return errors.New("there is none")
	})
	if err == nil && len(capacities) < 2 {
		err = errors.New("the first disk never grew")
	}
	return errors.Join(err, d.show(ctx, "", "kubectl get diskconfigs", "kubectl events --for pod/db-0"))
}

func (d *disksDemo) write(claim *corev1.PersistentVolumeClaim) {
	const step = 70 << 20
	d.storage.Change(claim, func(v *storage.Volume) {
		v.Used = min(v.Used+step, storage.Space(claim))
		percent := 100 * v.Used / storage.Space(claim)
		fmt.Printf("  [%-20s] %3d%% of %s\n", strings.Repeat("#", int(percent/5)), percent, claim.Status.Capacity.Storage())
	})
}

func (d *disksDemo) restart(ctx context.Context) error {
	heading("At its next start the pod has both disks")
	if err := d.show(ctx, "", "kubectl delete pod db-0"); err != nil {
		return err
	}
	return d.Await(ctx, "the new pod", func(ctx context.Context) error {
		pod, err := d.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, "db-0", metav1.GetOptions{})
		if err != nil {
			return err
		}
		mounts := slices.DeleteFunc(pod.Spec.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return !strings.HasPrefix(m.MountPath, "/data/") })
		if len(mounts) != 2 {
			return fmt.Errorf("it has %d disks", len(mounts))
		}
		for _, mount := range mounts {
			fmt.Printf("  %s  %s\n", mount.MountPath, mount.Name)
		}
		return nil
	})
}
