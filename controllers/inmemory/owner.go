package inmemory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// Whoever creates an object can name any owner in it. So an owner counts only if it has that UID, and names the object in turn.

// clusterOf returns nil if no Cluster owns the object.
func clusterOf(ctx context.Context, c client.Reader, obj *infrav1.InMemoryCluster) (*clusterv1.Cluster, error) {
	return ownerOf(ctx, c, obj, clusterv1.ClusterKind, func(cluster *clusterv1.Cluster) bool {
		return cluster.Spec.InfrastructureRef == referenceTo(inMemoryClusterKind, obj)
	})
}

// machineOf returns nil if no Machine owns the object.
func machineOf(ctx context.Context, c client.Reader, obj *infrav1.InMemoryMachine) (*clusterv1.Machine, error) {
	return ownerOf(ctx, c, obj, machineKind, func(machine *clusterv1.Machine) bool {
		return machine.Spec.InfrastructureRef == referenceTo(inMemoryMachineKind, obj)
	})
}

func referenceTo(kind string, obj client.Object) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: obj.GetName()}
}

func ownerOf[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, obj client.Object, kind string, pointsBack func(P) bool) (P, error) {
	for _, ref := range ownerRefs(obj, kind) {
		owner, err := find[T, P](ctx, c, obj.GetNamespace(), ref.Name)
		if err != nil || owner != nil && owner.GetUID() == ref.UID && pointsBack(owner) {
			return owner, err
		}
	}
	return nil, nil
}

// ownerRefs returns the object's references to one of Cluster API's kinds.
func ownerRefs(obj client.Object, kind string) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.Kind != kind || !strings.HasPrefix(ref.APIVersion, clusterv1.GroupVersion.Group+"/")
	})
}

func markOwnerless(obj conditioned, kind string) {
	reason, message := infrav1.ReasonWaitingForOwner, fmt.Sprintf("no %s owns the object; name it in a %[1]s's spec.infrastructureRef", kind)
	if refs := ownerRefs(obj, kind); len(refs) > 0 {
		reason = infrav1.ReasonOwnerMismatch
		message = fmt.Sprintf("no %s %s has the UID %s and names the object in its spec.infrastructureRef; correct that, or remove the owner reference",
			kind, refs[0].Name, refs[0].UID)
	}
	mark(obj, infrav1.ConditionReady, false, reason, message)
}
