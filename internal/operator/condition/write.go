package condition

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Write stores the status of after, which has the conditions that [Set.Conclude] returned, unless it
// is that of before. It also shows them in the metric, and records events for those that are news.
// Stored is false with no error if the object has changed or gone meanwhile. The recorder may be nil.
func (s *Set) Write(ctx context.Context, cli client.StatusClient, recorder record.EventRecorder, before, after client.Object) (stored bool, err error) {
	Export(after, s.conditions)
	if equality.Semantic.DeepEqual(before, after) {
		return true, nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	switch err := cli.Status().Patch(ctx, after, patch, client.FieldOwner(wellknown.ManagedBy)); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("writing status: %w", err)
	}
	if recorder != nil {
		s.Announce(recorder, after)
	}
	return true, nil
}
