// Command demo-spp shows a DPDK switch being placed in one NUMA zone and re-patched, in a lab.
package main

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
	"github.com/nearside-operator/nearside/lab/internal/show"
	"github.com/nearside-operator/nearside/lab/internal/standin/patchpanel"
)

//go:embed switch.yaml
var declared string

const (
	namespace = metav1.NamespaceDefault
	nfvPod    = "edge-nfv-1-pod"
)

func main() { show.Main("demo-spp", run) }

type demo struct {
	*cluster.Lab
	standIn *patchpanel.StandIn
}

func run(ctx context.Context) (err error) {
	show.Heading("A lab: the real manager, exporter and kubelet managers, with stand-ins for SPP's programs")
	d := &demo{}
	if d.Lab, d.standIn, err = patchpanel.StartLab(ctx, 2, nil, os.Stdout); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	for _, step := range []func(context.Context) error{d.occupy, d.place, d.repatch, d.restore} {
		if err := step(ctx); err != nil {
			return d.WithLogs(ctx, err)
		}
	}
	return nil
}

func (d *demo) kubectl(ctx context.Context, input, args string) error {
	return show.Command(ctx, d.ControlPlane, input, "kubectl "+args)
}

func (d *demo) occupy(ctx context.Context) error {
	show.Heading("Other pods leave cnf-0 with room for the switch, but only across its two zones")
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

func (d *demo) place(ctx context.Context) error {
	show.Heading("The switch goes where it fits in one zone")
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

func (d *demo) awaitSwitch(ctx context.Context) (*v1.Spp, error) {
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

func (d *demo) repatch(ctx context.Context) error {
	show.Heading("Send phy:1 to a new socket. The other patches carry on")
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

func (d *demo) restore(ctx context.Context) error {
	show.Heading("Kill spp_nfv, which loses its ports and patches")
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
