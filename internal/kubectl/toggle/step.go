package toggle

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

// Step is one write. It creates an object if Before is nil, deletes it if After is, and otherwise patches it.
type Step struct {
	Before, After client.Object
	// Unlocked lets the step be taken although the object has changed since it was read.
	// It is for one that keeps changing, where the write does not depend on the rest of it.
	Unlocked bool
}

var errChanged = errors.New("was changed meanwhile; run the command again")

func takeAll(ctx context.Context, c client.Client, steps []Step) (taken []Step, err error) {
	for i, s := range steps {
		err := s.take(ctx, c)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && s.Before != nil {
			return steps[:i], fmt.Errorf("%s %s %w", s.kind().Kind, s.target().GetName(), errChanged)
		}
		if err != nil {
			return steps[:i], fmt.Errorf("cannot %s %s %s: %w", s.action(), s.kind().Kind, s.target().GetName(), err)
		}
	}
	return steps, nil
}

func (s Step) take(ctx context.Context, c client.Client) error {
	switch object := s.target().DeepCopyObject().(client.Object); {
	case s.Before == nil:
		return c.Create(ctx, object)
	case s.After == nil && s.Unlocked:
		return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
	case s.After == nil:
		return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())}))
	case s.Unlocked:
		return c.Patch(ctx, object, client.MergeFrom(s.Before))
	case s.kind().Kind == "Deployment":
		// A plain merge patch would rewrite every container, without the fields that are newer than this plugin.
		return c.Patch(ctx, object, client.StrategicMergeFrom(s.Before, client.MergeFromWithOptimisticLock{}))
	default:
		return c.Patch(ctx, object, client.MergeFromWithOptions(s.Before, client.MergeFromWithOptimisticLock{}))
	}
}

func (s Step) action() string {
	switch {
	case s.Before == nil:
		return "create"
	case s.After == nil:
		return "delete"
	}
	return "update"
}

func (s Step) target() client.Object {
	if s.After == nil {
		return s.Before
	}
	return s.After
}

func (s Step) kind() schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(s.target(), Scheme()) // the client reports a kind that is not registered
	return kind
}

func (s Step) answer() answer.Step {
	object := s.target().DeepCopyObject().(client.Object)
	object.SetManagedFields(nil)
	object.GetObjectKind().SetGroupVersionKind(s.kind())
	return answer.Step{
		Action: s.action(), Object: runtime.RawExtension{Object: object},
		Target: answer.Ref{Kind: s.kind().Kind, Namespace: object.GetNamespace(), Name: object.GetName()},
	}
}
