package nodes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
)

// prunedRoles are the labels that kops-controller removes from a Node unless its own source has them.
var prunedRoles = []string{cloud.RolePrefix + "api-server", cloud.RolePrefix + "control-plane", cloud.RolePrefix + "node"}

// kopsCacheTime is how long kops-controller keeps an instance or a file, where it keeps them at all.
var kopsCacheTime = time.Hour

func hasRole(labels map[string]string) bool {
	return slices.ContainsFunc(prunedRoles, func(key string) bool { _, present := labels[key]; return present })
}

// labelSource derives a Node's labels from its instance, and from a state store unless state is nil.
type labelSource struct {
	identifier Identifier
	state      *kops.State
}

// answer is what a source says of one Node.
type answer struct {
	labels map[string]string
	// invalid are the labels that were left out, since the API server would refuse all for them.
	invalid, invalidKeys []string
	// extraRoles are keys of labels that kops-controller prunes, as the cloud does not give them.
	extraRoles []string
	// kopsCachesStore is set if kops-controller labels the Node from its cached copy of the same store.
	kopsCachesStore bool
}

func (s labelSource) lookUp(ctx context.Context, node *corev1.Node) (answer, error) {
	if node.Spec.ProviderID == "" {
		return answer{}, errNoProviderID
	}
	identity, err := s.identifier.Identify(ctx, node)
	if err != nil {
		return answer{}, err
	}
	a := answer{labels: map[string]string{}}
	if s.state != nil && !identity.FromClusterAPI {
		if a, err = s.readStore(ctx, node, identity); err != nil {
			return answer{}, err
		}
	}
	// The cloud's labels outrank the store's, since kops-controller would put them back.
	maps.Copy(a.labels, identity.Labels)
	if identity.Lifecycle != "" {
		a.labels[cloud.RolePrefix+identity.Lifecycle+"-worker"] = "true"
	}
	a.invalid, a.invalidKeys = dropInvalid(a.labels)
	return a, nil
}

func (s labelSource) readStore(ctx context.Context, node *corev1.Node, identity *Identity) (a answer, err error) {
	if a.labels, err = s.state.Labels(ctx, identity.Group); err != nil {
		return a, err
	}
	for _, key := range prunedRoles {
		// An instance without any role was not made by kOps.
		if _, given := identity.Labels[key]; !given && hasRole(identity.Labels) {
			a.extraRoles = append(a.extraRoles, key)
		}
	}
	if strings.HasPrefix(node.Spec.ProviderID, cloud.GCE+"://") {
		a.kopsCachesStore, err = s.state.IsReadOnGCE(ctx)
	}
	return a, err
}

func dropInvalid(labels map[string]string) (invalid, keys []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(labels[key])) > 0 {
			invalid, keys = append(invalid, fmt.Sprintf("%.100q", key+"="+labels[key])), append(keys, key)
			delete(labels, key)
		}
	}
	return invalid, keys
}
