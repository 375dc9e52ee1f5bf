package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/assets"
)

// Two Kubernetes versions, one upgrade apart, that this Cluster API supports.
const (
	OldVersion = "v1.35.0"
	NewVersion = "v1.36.0"
)

// Workload is what a workload cluster should be. It is made from the templates that we ship for clusterctl.
type Workload struct {
	Name, Version         string
	ControlPlane, Workers int
	// FromClass takes the flavor with a ClusterClass.
	FromClass bool
	// KeyAlgorithm is that of the authorities. The default is the template's.
	KeyAlgorithm string
	// Checkout is the source tree that has the templates. The default is this one.
	Checkout string
}

// Key is that of the Cluster.
func (w *Workload) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: w.Name}
}

// Apply creates the cluster, or changes it to match.
func (m *Management) Apply(ctx context.Context, w *Workload) error {
	root, err := assets.Checkout()
	if err != nil {
		return err
	}
	values := map[string]string{
		"CLUSTER_NAME": w.Name, "KUBERNETES_VERSION": w.Version, "INMEMORY_STARTUP_DURATION": "1s", "INMEMORY_KEY_ALGORITHM": w.KeyAlgorithm,
		"CONTROL_PLANE_MACHINE_COUNT": strconv.Itoa(w.ControlPlane), "WORKER_MACHINE_COUNT": strconv.Itoa(w.Workers),
	}
	templates := []string{"cluster-template.yaml"}
	if w.FromClass {
		templates = []string{"clusterclass-inmemory.yaml", "cluster-template-topology.yaml"}
	}
	for _, name := range templates {
		template, err := os.ReadFile(filepath.Join(cmp.Or(w.Checkout, root), "config", "clusterctl", "templates", name))
		manifest := os.Expand(string(template), func(variable string) string {
			variable, fallback, _ := strings.Cut(variable, ":=")
			return cmp.Or(values[variable], fallback)
		})
		path := filepath.Join(m.Dir, w.Name+"-"+name)
		if err := errors.Join(err, os.WriteFile(path, []byte(manifest), 0o600)); err != nil {
			return err
		}
		if err := m.ApplyFiles(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// Machines lists the cluster's Machines.
func (m *Management) Machines(ctx context.Context, w *Workload) ([]clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := m.Client.List(ctx, &list, client.MatchingLabels{clusterv1.ClusterNameLabel: w.Name})
	return list.Items, err
}

// Settled returns nil if Cluster API finds the cluster to be as it should, and otherwise says what is amiss.
func (m *Management) Settled(ctx context.Context, w *Workload) error {
	var cluster clusterv1.Cluster
	var controlPlane controlplanev1.KubeadmControlPlane
	machines, err := m.Machines(ctx, w)
	if err := errors.Join(err, m.Client.Get(ctx, w.Key(), &cluster)); err != nil {
		return err
	}
	unavailable := holds(w.Name, cluster.Status.Conditions, clusterv1.AvailableCondition)
	if want := w.ControlPlane + w.Workers; len(machines) != want {
		return errors.Join(fmt.Errorf("%s has %d machines of %d", w.Name, len(machines), want), unavailable)
	}
	faults := []error{
		unavailable,
		m.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}, &controlPlane),
	}
	faults = append(faults, holds(controlPlane.Name, controlPlane.Status.Conditions,
		controlplanev1.KubeadmControlPlaneEtcdClusterHealthyCondition, controlplanev1.KubeadmControlPlaneControlPlaneComponentsHealthyCondition))
	for _, machine := range machines {
		faults = append(faults, holds(machine.Name, machine.Status.Conditions, clusterv1.ReadyCondition))
		if info := machine.Status.NodeInfo; info == nil || info.KubeletVersion != w.Version {
			faults = append(faults, fmt.Errorf("%s has no node of %s", machine.Name, w.Version))
		}
	}
	return errors.Join(faults...)
}

func holds(name string, conditions []metav1.Condition, types ...string) error {
	for _, conditionType := range types {
		if c := cmp.Or(meta.FindStatusCondition(conditions, conditionType), &metav1.Condition{}); c.Status != metav1.ConditionTrue {
			return fmt.Errorf("%s is not %s: %s %s", name, conditionType, c.Reason, c.Message)
		}
	}
	return nil
}

// WriteWorkloadKubeconfig writes the cluster's kubeconfig Secret to a file, and returns its path.
func (m *Management) WriteWorkloadKubeconfig(ctx context.Context, w *Workload) (string, error) {
	var secret corev1.Secret
	if err := m.Client.Get(ctx, client.ObjectKey{Namespace: w.Key().Namespace, Name: w.Name + "-kubeconfig"}, &secret); err != nil {
		return "", err
	}
	path := filepath.Join(m.Dir, w.Name+".kubeconfig")
	return path, os.WriteFile(path, secret.Data["value"], 0o600)
}

// PinnedPod wants 10 CPUs of one zone. A worker of the templates has room for two, though its totals suggest three.
const PinnedPod = `apiVersion: v1
kind: Pod
metadata: {name: radio}
spec:
  containers:
  - name: radio
    image: radio
    resources:
      limits: {cpu: 10, memory: 4Gi}
`

// BoundPod is a PinnedPod that names its node, since no scheduler runs in a workload cluster.
func BoundPod(node string) string {
	return strings.Replace(PinnedPod, "{name: radio}", "{name: bound}", 1) + "  nodeName: " + node + "\n"
}
