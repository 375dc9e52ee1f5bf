package snapshot

import (
	"context"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// ResourceClaimTemplates is a resource whose absence changes how a snapshot is read.
const ResourceClaimTemplates = "resourceclaimtemplates"

// readDRA comes after the pods, so that the claims of each bound pod are seen as allocated. It leaves one gap at most for the three lists that it needs.
func (l *loader) readDRA(ctx context.Context) error {
	s, api := l.snapshot, resourcev1.SchemeGroupVersion.String()
	for _, src := range []source{
		{resource: "deviceclasses", keep: into(&s.DeviceClasses, dra.StripClass)},
		{resource: "resourceslices", keep: into(&s.ResourceSlices, nil)},
		{resource: "resourceclaims", keep: into(&s.ResourceClaims, dra.StripClaim)},
	} {
		src.api, src.consequence = api, "DRA devices are not counted"
		switch err := l.list(ctx, src); {
		case apierrors.IsNotFound(err):
			return nil
		case apierrors.IsForbidden(err):
			l.addGap(src, "you may not list "+src.resource)
			return nil
		case err != nil:
			return fmt.Errorf("listing %s: %w", src.resource, err)
		}
	}
	s.HasDRA = true
	sources := []source{{api: api, resource: "devicetaintrules", optional: true, keep: into(&s.DeviceTaintRules, nil),
		consequence: "DRA devices that a rule taints count as free"}}
	if l.Placement {
		sources = append(sources, source{api: api, resource: ResourceClaimTemplates, namespaced: true,
			keep: into(&s.ResourceClaimTemplates, dra.StripTemplate), consequence: "some resource claims may not be checked"})
	}
	return l.readAll(ctx, sources)
}

// AddDRA adds the objects of manifests as applying them would. A claim that exists stays, since it cannot be edited.
func (s *Snapshot) AddDRA(objects workload.DRA) {
	s.DeviceClasses = merge(s.DeviceClasses, objects.Classes)
	s.ResourceClaimTemplates = merge(s.ResourceClaimTemplates, objects.Templates)
	s.ResourceClaims = merge(objects.Claims, s.ResourceClaims)
}

// merge keeps the last object of each name.
func merge[T any, P interface {
	*T
	metav1.Object
}](earlier, later []T) []T {
	all := slices.Concat(earlier, later)
	merged, positions := all[:0], map[[2]string]int{}
	for _, object := range all {
		name := [2]string{P(&object).GetNamespace(), P(&object).GetName()}
		if at, seen := positions[name]; seen {
			merged[at] = object
		} else {
			positions[name], merged = len(merged), append(merged, object)
		}
	}
	return merged
}
