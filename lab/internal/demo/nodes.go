package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/lab/internal/standin/openshift"
)

const (
	clusterName = "demo.k8s.local"
	newcomer    = "i-0f3a9c2e71b5d8064"
)

type nodesDemo struct {
	lab     *cluster.Lab
	group   fleet.Group
	sandbox *cloudtest.Sandbox
	ec2     *cloudtest.EC2
}

// runNodes shows the nodes module in its own DaemonSet: a new node is labelled from its instance's tags, and so
// joins a node group and gets its exporter. A typo in the configuration does not stop it. EC2 is a stand-in.
func runNodes(ctx context.Context) (err error) {
	groups, err := fleet.Default()
	if err != nil {
		return err
	}
	d := &nodesDemo{group: groups[0], ec2: cloudtest.NewEC2()}
	defer d.ec2.Close()
	d.group.Count = 0
	heading("A lab whose node group selects on %s, and has no node yet", d.role())
	if d.lab, err = cluster.Start(ctx, cluster.Options{Fleet: fleet.Fleet{d.group}, Log: os.Stdout}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.lab.Stop()) }()
	if d.sandbox, err = cloudtest.NewSandbox(d.lab.Dir); err != nil {
		return err
	}
	defer d.sandbox.Close()
	if err := play(ctx, d.lab, d.cutOff, d.enable, d.misspell, d.join, d.awaitLabels, d.awaitExporter); err != nil {
		return err
	}
	if strays := d.sandbox.Calls(); len(strays) > 0 {
		return fmt.Errorf("requests that were not for the stand-in: %v", strays)
	}
	return nil
}

func (d *nodesDemo) role() string { return openshift.RoleLabelPrefix + d.group.PoolName() }

func (d *nodesDemo) run(ctx context.Context, input string, lines ...string) error {
	return show(ctx, d.lab, d.lab.Kubeconfig, input, lines...)
}

func (d *nodesDemo) cutOff(ctx context.Context) error {
	heading("The control plane gets the taints of a node that has no network")
	return d.run(ctx, "", fmt.Sprintf("kubectl taint nodes -l %s%s %s:NoSchedule %s:NoSchedule",
		openshift.RoleLabelPrefix, fleet.ControlPlane, corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable))
}

func (d *nodesDemo) configure(ctx context.Context, name string) error {
	config := "{cloud: aws, clusterName: " + name + ", enableCloudIPAM: true}"
	settings := fmt.Sprintf("{region: %s, endpoint: %q}", cloudtest.Region, d.ec2.URL)
	fmt.Printf("config.yaml: %s\nsettings.yaml: %s\n", config, settings)
	files := corev1ac.ConfigMap("nearside-nodes", cluster.Namespace).WithData(map[string]string{"config.yaml": config, "settings.yaml": settings})
	return d.lab.Client.Apply(ctx, files, client.FieldOwner("demo"))
}

func (d *nodesDemo) enable(ctx context.Context) error {
	heading("Applying config/nodes, with a stand-in for EC2")
	first := d.lab.Nodes()[0].Name
	instance := cloudtest.NewEC2Instance("i-0c41d7e59a2b36f80", clusterName).Attached(0, 0, "2001:db8:0:1::/80")
	instance.DNSName = first
	if err := errors.Join(d.identify(ctx, first, instance), d.configure(ctx, clusterName), d.applyDaemonSet(ctx)); err != nil {
		return err
	}
	return d.awaitEvent(ctx, first, "PodCIDRAssigned")
}

// applyDaemonSet adds the sandbox's variables first, so that the module never runs outside it.
func (d *nodesDemo) applyDaemonSet(ctx context.Context) error {
	root, err := assets.Checkout()
	if err != nil {
		return err
	}
	objects, err := install.Render(filepath.Join(root, "config", "nodes"))
	if err != nil {
		return err
	}
	object := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "DaemonSet" })]
	var daemons appsv1.DaemonSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &daemons); err != nil {
		return err
	}
	container := &daemons.Spec.Template.Spec.Containers[0]
	for name, value := range d.sandbox.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&daemons); err != nil {
		return err
	}
	return install.Apply(ctx, d.lab.Config, d.lab.Client, objects)
}

func (d *nodesDemo) misspell(ctx context.Context) error {
	heading("Someone misspells the cluster's name")
	if err := d.configure(ctx, "demo.k8s.locl"); err != nil {
		return err
	}
	const doctor = "kubectl numa doctor --checks modules"
	if err := d.lab.Await(ctx, "doctor's warning", func(ctx context.Context) error {
		cmd, err := d.lab.Command(ctx, d.lab.Kubeconfig, "", doctor)
		if err != nil {
			return err
		}
		if out, err := cmd.CombinedOutput(); !bytes.Contains(out, []byte("last valid configuration")) {
			return errors.Join(fmt.Errorf("it says: %s", out), err)
		}
		return nil
	}); err != nil {
		return err
	}
	return d.run(ctx, "", doctor)
}

func (d *nodesDemo) join(ctx context.Context) error {
	heading("Instance %s starts, and its kubelet registers with no role", newcomer)
	instance := cloudtest.NewEC2Instance(newcomer, clusterName).Labelled(d.role(), "").
		Labelled("example.com/rack", "r7").Labelled("example.com/owner", "Radio & Core").Attached(0, 0, "2001:db8:0:2::/80")
	for _, tag := range instance.Tags {
		fmt.Printf("tag %s=%s\n", tag.Key, tag.Value)
	}
	if _, err := d.lab.AddNode(ctx, newcomer, d.group, func(n *node.Node) { n.Labels = nil }); err != nil {
		return err
	}
	return d.identify(ctx, newcomer, instance)
}

// identify starts an instance and ties a Node to it, as a cloud controller manager would.
func (d *nodesDemo) identify(ctx context.Context, name string, instance cloudtest.EC2Instance) error {
	d.ec2.Put(instance)
	blank := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	identified := &corev1.Node{ObjectMeta: blank.ObjectMeta, Spec: corev1.NodeSpec{ProviderID: instance.ProviderID()}}
	return d.lab.Client.Patch(ctx, identified, client.MergeFrom(blank))
}

func (d *nodesDemo) awaitLabels(ctx context.Context) error {
	heading("The last valid configuration labels it")
	return d.awaitEvent(ctx, newcomer, "Labelled")
}

// awaitEvent prints a Node's events once one has the reason.
func (d *nodesDemo) awaitEvent(ctx context.Context, name, reason string) error {
	var events corev1.EventList
	if err := d.lab.Await(ctx, "node "+name, func(ctx context.Context) error {
		if err := d.lab.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": name}); err != nil {
			return err
		}
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason }) {
			return fmt.Errorf("it has no %s event", reason)
		}
		return nil
	}); err != nil {
		return err
	}
	for _, event := range events.Items {
		fmt.Printf("%s  %-7s  %-15s  %s\n", name, event.Type, event.Reason, event.Message)
	}
	return nil
}

func (d *nodesDemo) awaitExporter(ctx context.Context) error {
	heading("The node has joined its group")
	if err := d.lab.AwaitReports(ctx, newcomer); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := d.lab.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": newcomer},
		client.MatchingLabels{wellknown.ExporterLabel: wellknown.Exporter}); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		fmt.Printf("Exporter %s is Ready, and has published NodeResourceTopology %s.\n", pod.Name, newcomer)
	}
	fmt.Printf("Calls to EC2: %d\n", len(d.ec2.Calls()))
	return nil
}
