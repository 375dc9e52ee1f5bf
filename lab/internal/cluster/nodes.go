package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/lab/internal/standin/openshift"
)

func (l *Lab) addFleet(ctx context.Context) error {
	l.options.logf("Starting %d worker nodes", l.options.Fleet.Size())
	for _, group := range append(fleet.Fleet{l.controlPlaneGroup()}, l.options.Fleet...) {
		for _, name := range group.NodeNames() {
			if _, err := l.AddNode(ctx, name, group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Lab) controlPlaneGroup() fleet.Group {
	group := fleet.Group{
		Name: fleet.ControlPlane, Count: cmp.Or(l.options.ControlPlaneNodes, 1), Pool: fleet.ControlPlane,
		Zones: 1, CoresPerZone: machine.Each(4), MemoryPerZone: machine.Each(resource.MustParse("16Gi")),
		Taints: []corev1.Taint{{Key: openshift.RoleLabelPrefix + fleet.ControlPlane, Effect: corev1.TaintEffectNoSchedule}},
	}
	switch l.options.Platform {
	case platform.OpenShift:
		master := openshift.RoleLabelPrefix + openshift.Master
		group.Labels, group.Taints[0].Key = map[string]string{master: ""}, master
	case platform.HyperShift:
		group.Count = 0
	case platform.Kubernetes:
	}
	if l.options.Compact {
		group.Count = 0
	}
	return group
}

// AddNode starts one node of a group. The prepare functions run before the cluster learns of it.
func (l *Lab) AddNode(ctx context.Context, name string, group fleet.Group, prepare ...func(*node.Node)) (*node.Node, error) {
	for _, class := range (fleet.Fleet{group}).DeviceClasses() {
		if err := l.Client.Create(ctx, &class); client.IgnoreAlreadyExists(err) != nil {
			return nil, fmt.Errorf("creating DeviceClass %s: %w", class.Name, err)
		}
	}
	n, err := node.New(l.ControlPlane, l.nodeSpec(name, &group))
	if err != nil {
		return nil, err
	}
	for _, apply := range prepare {
		apply(n)
	}
	l.mu.Lock()
	_, taken := l.nodes[name]
	if !taken {
		l.nodes[name] = n
	}
	l.mu.Unlock()
	if taken {
		return nil, errors.Join(fmt.Errorf("the lab already has a node %s", name), n.Stop())
	}
	if err := n.Start(ctx); err != nil {
		return nil, errors.Join(err, l.dropNode(name))
	}
	return n, nil
}

func (l *Lab) nodeSpec(name string, group *fleet.Group) node.Spec {
	spec := node.Spec{
		Name: name, Labels: map[string]string{openshift.RoleLabelPrefix + group.PoolName(): ""}, Taints: group.Taints,
		Machine: fleet.Hardware(group), Devices: fleet.Devices(group), DRA: group.DRA(), Config: &group.Kubelet, Host: group.Host,
		Images: l.options.Images,
	}
	if l.options.Platform != platform.Kubernetes {
		spec.Host.ConfigFile = cmp.Or(spec.Host.ConfigFile, openshift.KubeletConfigFile)
	}
	if l.options.Platform == platform.HyperShift {
		spec.Labels[openshift.RoleLabelPrefix+openshift.Worker], spec.Labels[openshift.NodePoolLabel] = "", group.PoolName()
	}
	if l.options.Compact {
		maps.Copy(spec.Labels, l.controlPlaneGroup().Labels)
		spec.Labels[openshift.RoleLabelPrefix+fleet.ControlPlane] = ""
	}
	maps.Copy(spec.Labels, group.Labels)
	return spec
}

func (l *Lab) dropNode(name string) error {
	l.mu.Lock()
	n := l.nodes[name]
	delete(l.nodes, name)
	l.mu.Unlock()
	if n == nil {
		return fmt.Errorf("the lab has no node %s", name)
	}
	return n.Stop()
}

// RemoveNode stops a node and deletes it. Its pods go at once, where the pod garbage collector would take a minute.
func (l *Lab) RemoveNode(ctx context.Context, name string) error {
	if err := l.dropNode(name); err != nil {
		return err
	}
	if err := l.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	var pods corev1.PodList
	if err := l.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name}); err != nil {
		return err
	}
	for i := range pods.Items {
		if err := l.Client.Delete(ctx, &pods.Items[i], client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Node returns the node of that name, or nil.
func (l *Lab) Node(name string) *node.Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.nodes[name]
}

// Nodes lists all nodes by name, those of the control plane included.
func (l *Lab) Nodes() []*node.Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.nodes), func(a, b *node.Node) int { return cmp.Compare(a.Name, b.Name) })
}

// Workers lists the nodes of the fleet.
func (l *Lab) Workers() []*node.Node {
	return slices.DeleteFunc(l.Nodes(), func(n *node.Node) bool {
		_, inControlPlane := n.Labels[openshift.RoleLabelPrefix+fleet.ControlPlane]
		return inControlPlane && !l.options.Compact
	})
}

// AwaitReports waits until the named nodes, or all Linux workers if none is named,
// each have a NodeResourceTopology and a Ready exporter.
func (l *Lab) AwaitReports(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		for _, n := range l.Workers() {
			if n.Host.OS != corev1.Windows {
				names = append(names, n.Name)
			}
		}
	}
	return l.Await(ctx, "the nodes' reports", func(ctx context.Context) error {
		for ; len(names) > 0; names = names[1:] {
			if err := l.reporting(ctx, names[0]); err != nil {
				return fmt.Errorf("node %s: %w", names[0], err)
			}
		}
		return nil
	})
}

func (l *Lab) reporting(ctx context.Context, name string) error {
	var exporters corev1.PodList
	if err := l.Client.List(ctx, &exporters, client.InNamespace(Namespace),
		client.MatchingLabels{wellknown.ExporterLabel: wellknown.Exporter}, client.MatchingFields{"spec.nodeName": name}); err != nil {
		return err
	}
	if !slices.ContainsFunc(exporters.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podutil.IsPodReady(&pod) }) {
		return errors.New("no exporter is Ready")
	}
	return l.Client.Get(ctx, client.ObjectKey{Name: name}, &nrtv1alpha2.NodeResourceTopology{})
}
