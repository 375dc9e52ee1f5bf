package autoscaling_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

var clusterAutoscaler = autoscaler{
	name: "cluster-autoscaler", guard: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
	toAdd: 6 * time.Second, toRemove: 12 * time.Second, prepare: prepareClusterAutoscaler,
}

// kwokProvider makes a node group, which may be empty, of each template.
const kwokProvider = `
apiVersion: v1alpha1
readNodesFrom: configmap
configmap: {name: kwok-provider-templates}
nodegroups: {fromNodeAnnotationKey: example.com/node-group}
nodes: {skipTaint: true}
`

func prepareClusterAutoscaler(ctx context.Context, types fleet.Fleet) (args, env []string) {
	var templates []string
	for i := range types {
		node := idleNode(&types[i])
		node.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
		node.Labels[corev1.LabelInstanceTypeStable] = types[i].Name
		node.Annotations = map[string]string{"example.com/node-group": types[i].Name}
		// The provider copies the status to each new Node, which must not be Ready before it has a kubelet.
		node.Status.Conditions = nil
		templates = append(templates, string(Must(yaml.Marshal(node))))
	}
	for name, data := range map[string]map[string]string{
		"kwok-provider-config":    {"config": kwokProvider},
		"kwok-provider-templates": {"templates": strings.Join(templates, "---\n")},
	} {
		Expect(lab.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}, Data: data})).To(Succeed())
	}
	return []string{
		"--kubeconfig=" + lab.Kubeconfig, "--v=1",
		// Only times differ from the defaults.
		"--scan-interval=1s", "--scale-down-unneeded-time=5s", "--scale-down-delay-after-add=0s",
		"--unremovable-node-recheck-timeout=1s", "--node-delete-delay-after-taint=1s",
	}, []string{"KWOK_PROVIDER_MODE=local", "POD_NAMESPACE=" + metav1.NamespaceSystem}
}
