package cache

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// apiPoll is how often a missing API is asked for.
const apiPoll = 2 * time.Second

// optionalAPI lists and watches a kind whose CRD may be missing, in which case the kind has no objects.
// A plain informer would never sync, and the scheduler would not start.
type optionalAPI struct{ *toolscache.ListWatch }

// IsWatchListSemanticsUnSupported makes the informer begin with a list.
func (optionalAPI) IsWatchListSemanticsUnSupported() bool { return true }

// NewOptionalAPI returns the source of an informer for a kind that may not be served yet.
func NewOptionalAPI(list toolscache.ListWithContextFunc, open toolscache.WatchFuncWithContext) toolscache.ListerWatcher {
	listOrEmpty := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		objects, err := list(ctx, options)
		if apierrors.IsNotFound(err) {
			return &metav1.List{}, nil
		}
		return objects, err
	}
	// A watch has no version only after that empty list. It then begins with the objects that exist when it opens.
	openWhenServed := func(ctx context.Context, options metav1.ListOptions) (events watch.Interface, err error) {
		err = wait.PollUntilContextCancel(ctx, apiPoll, true, func(context.Context) (bool, error) {
			events, err = open(ctx, options)
			if apierrors.IsNotFound(err) && options.ResourceVersion == "" {
				return false, nil
			}
			return true, err
		})
		return events, err
	}
	return optionalAPI{&toolscache.ListWatch{ListWithContextFunc: listOrEmpty, WatchFuncWithContext: openWhenServed}}
}
