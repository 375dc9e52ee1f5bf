package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/standin/patchpanel"
)

//go:embed spp.yaml
var declared string

const (
	namespace = metav1.NamespaceDefault
	nfvPod    = "edge-nfv-1-pod"
)

type sppDemo struct {
	*cluster.Lab
	standIn *patchpanel.StandIn
}

// runSPP shows a DPDK switch being placed in one NUMA zone and re-patched, in a lab.
func runSPP(ctx context.Context) (err error) {
	heading("A lab: the real manager, exporter and kubelet managers, with stand-ins for SPP's programs")
	d := &sppDemo{}
	if d.Lab, d.standIn, err = patchpanel.StartLab(ctx, 2, nil, os.Stdout); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	return play(ctx, d.Lab, d.occupy, d.place, d.repatch, d.restore)
}

func (d *sppDemo) kubectl(ctx context.Context, input, args string) error {
	return show(ctx, d.Lab, d.Kubeconfig, input, "kubectl "+args)
}

func (d *sppDemo) occupy(ctx context.Context) error {
	heading("Other pods leave cnf-0 with room for the switch, but only across its two zones")
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("12"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	for _, name := range []string{"radio-0", "radio-1"} {
		if err := d.Client.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{
			NodeName: "cnf-0", Containers: []corev1.Container{{Name: "radio", Image: "radio", Resources: corev1.ResourceRequirements{Limits: limits}}},
		}}); err != nil {
			return err
		}
	}
	return d.kubectl(ctx, "", "wait --for=condition=Ready pod/radio-0 pod/radio-1")
}

func (d *sppDemo) place(ctx context.Context) error {
	heading("The switch goes where it fits in one zone")
	fmt.Println(declared)
	if err := d.kubectl(ctx, declared, "apply -f -"); err != nil {
		return err
	}
	object, err := d.awaitSwitch(ctx)
	if err != nil {
		return err
	}
	if err := d.kubectl(ctx, "", "get spp -o wide"); err != nil {
		return err
	}
	fmt.Println("\nEach lcore is mapped onto a CPU that the kubelet granted:")
	for _, r := range d.standIn.Runs(namespace)[1:] {
		fmt.Println(" ", strings.Join(r.Command, " "))
	}
	if object.Status.Node != "cnf-1" || !meta.IsStatusConditionTrue(object.Status.Conditions, v1.ConditionAligned) {
		return fmt.Errorf("the switch is in zones %s of %s", object.Status.Zones, object.Status.Node)
	}
	return nil
}

func (d *sppDemo) awaitSwitch(ctx context.Context) (*v1.Spp, error) {
	object := &v1.Spp{}
	return object, d.Await(ctx, "the switch", func(ctx context.Context) error {
		if err := d.Client.Get(ctx, types.NamespacedName{Namespace: namespace, Name: "edge"}, object); err != nil {
			return err
		}
		if state := cluster.State(object.Status.Conditions); state.Type != nearsidev1.ConditionAvailable || state.ObservedGeneration != object.Generation {
			return fmt.Errorf("%s: %s", state.Type, state.Message)
		}
		return nil
	})
}

func (d *sppDemo) repatch(ctx context.Context) error {
	heading("Send phy:1 to a new socket. The other patches carry on")
	nfv := d.standIn.Running(namespace, nfvPod).Process
	before := len(nfv.Commands())
	fmt.Println("Before:", strings.Join(nfv.Paths(), "  "))
	err := d.kubectl(ctx, "", `patch spp edge --type=json -p [{"op":"add","path":"/spec/nfvs/0/resources/-","value":"vhost:2"},`+
		`{"op":"replace","path":"/spec/nfvs/0/patches/2/dst","value":"vhost:2"}]`)
	if err == nil {
		_, err = d.awaitSwitch(ctx)
	}
	fmt.Println("Sent:  ", strings.Join(nfv.Commands()[before:], "; "))
	fmt.Println("After: ", strings.Join(nfv.Paths(), "  "))
	if err == nil && !slices.Contains(nfv.Paths(), "phy:1>vhost:2") {
		err = errors.New("the patch was not made")
	}
	return err
}

func (d *sppDemo) restore(ctx context.Context) error {
	heading("Kill spp_nfv, which loses its ports and patches")
	old := d.standIn.Running(namespace, nfvPod)
	paths := old.Process.Paths()
	old.Kill()
	if err := d.Await(ctx, "the patches", func(context.Context) error {
		if r := d.standIn.Running(namespace, nfvPod); r == nil || !slices.Equal(r.Process.Paths(), paths) {
			return errors.New("they are not restored")
		}
		return nil
	}); err != nil {
		return err
	}
	fmt.Println("Restored:", strings.Join(paths, "  "))
	_, err := d.awaitSwitch(ctx)
	return errors.Join(err, d.kubectl(ctx, "", "events --for spp/edge"))
}
