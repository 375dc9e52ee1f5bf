package snapshot

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

// readDefinitions leaves no gap for a list that it cannot read. Most clusters
// serve none of them, and a workload that needs a missing definition says so itself.
func (l *loader) readDefinitions(ctx context.Context) error {
	kinds := workload.DefinitionKinds
	items, read := make([][]json.RawMessage, len(kinds)), make([]bool, len(kinds))
	var group errgroup.Group
	group.SetLimit(4)
	for i := range kinds {
		group.Go(guard.Task(func() error {
			items[i], read[i] = l.listDefinitions(ctx, &kinds[i])
			return ctx.Err()
		}))
	}
	if err := group.Wait(); err != nil {
		return err
	}
	all, incomplete := &l.snapshot.Definitions, map[string]bool{}
	for i := range kinds {
		kind := &kinds[i]
		for _, item := range items[i] {
			// One tenant's faulty object must not cost everybody their answers.
			read[i] = all.Add(kind, kind.Resource, item) == nil && read[i]
		}
		incomplete[kind.Group] = incomplete[kind.Group] || !read[i]
	}
	for group, lacks := range incomplete {
		if !lacks {
			all.Listed = append(all.Listed, group)
		}
	}
	slices.Sort(all.Listed)
	all.Strip(func(annotation string) bool { return hasAnyPrefix(annotation, keptAnnotations) })
	return nil
}

// listDefinitions falls back to the user's namespace. The items are then not all there are.
func (l *loader) listDefinitions(ctx context.Context, kind *workload.DefinitionKind) (items []json.RawMessage, all bool) {
	src := source{api: kind.APIVersion(), resource: kind.Resource, keep: each(func(item *json.RawMessage) { items = append(items, *item) })}
	err := l.list(ctx, src)
	if apierrors.IsForbidden(err) && kind.Namespaced {
		src.namespace = l.Namespace
		_ = l.list(ctx, src) // the list is incomplete either way
	}
	return items, err == nil || apierrors.IsNotFound(err)
}
