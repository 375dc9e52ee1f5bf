package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/numa"
	release "github.com/nearside-operator/nearside/internal/version"
)

// pageSize is the number of objects in one request, as in kubectl.
const pageSize = 500

// Options says how much to load.
type Options struct {
	// Namespace is read alone where the user may not list a resource in all of them.
	Namespace string
	// Placement adds what decides where a pod may go: budgets, quotas, defaults, volumes and definitions.
	Placement bool
	// Devices adds DRA devices, and the claims that have them. Placement implies it.
	Devices bool
	// Owners adds the objects of [Owners].
	Owners bool
	// Support adds the objects of [Support].
	Support bool
	// Modules adds which modules are turned on, and how they are.
	Modules bool
	// Disks adds what the disks module has in the cluster.
	Disks bool
	Now   func() time.Time
	// Progress, if set, is told how many objects have been read. Calls do not overlap.
	Progress func(objects int)
}

// Load reads the cluster. It needs to list nodes and NodeResourceTopologies;
// whatever else is forbidden or not served becomes a [Gap].
func Load(ctx context.Context, client rest.Interface, options Options) (*Snapshot, error) {
	l := &loader{Options: options, client: client, snapshot: &Snapshot{
		TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: Kind},
		Release:  release.Version,
	}}
	s := l.snapshot
	if err := l.readVersion(ctx); err != nil {
		return nil, err
	}
	// Reports come before pods, so that a pod which a report lists is not taken for one that has gone.
	s.Taken = metav1.NewTime(options.Now().Truncate(time.Second))
	if err := l.readTopologies(ctx); err != nil {
		return nil, err
	}
	if err := l.readAll(ctx, l.sources()); err != nil {
		return nil, err
	}
	s.Namespace = s.installNamespace()
	if err := l.readOptional(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Gaps, func(a, b Gap) int { return cmp.Compare(a.Resource, b.Resource) })
	return s, nil
}

// readOptional reads what the options add, some of which depends on what is already read.
func (l *loader) readOptional(ctx context.Context) error {
	s := l.snapshot
	if l.Placement || l.Devices {
		if err := l.readDRA(ctx); err != nil {
			return err
		}
	}
	if l.Placement {
		if err := l.readDefinitions(ctx); err != nil {
			return err
		}
	}
	if l.Support {
		s.Support = &Support{}
		if err := l.readAll(ctx, supportSources(s.Support, s.Namespace)); err != nil {
			return err
		}
	}
	if l.Modules {
		if err := l.readModules(ctx); err != nil {
			return err
		}
	}
	if l.Disks {
		s.Disks = &Disks{}
		if err := l.readAll(ctx, disksSources(s.Disks)); err != nil {
			return err
		}
	}
	return nil
}

type loader struct {
	Options
	client rest.Interface

	mu       sync.Mutex
	snapshot *Snapshot
	objects  int
}

// source is one list to read.
type source struct {
	// api is a group and version, or "v1".
	api, resource string
	// namespace confines the list, and namespaced lets it fall back to the user's namespace.
	namespace  string
	namespaced bool
	// fields and labels are selectors.
	fields, labels string
	// required lists may not be forbidden, and optional APIs may be absent without remark.
	required, optional bool
	// consequence tells the user what follows if the list cannot be read.
	consequence string
	// keep stores the items of one page, and returns their number.
	keep func(items json.RawMessage) (int, error)
}

// into keeps items in a list, after strip has removed what must not be kept.
func into[T any, P interface {
	*T
	metav1.Object
}](list *[]T, strip func(P)) func(json.RawMessage) (int, error) {
	return each(func(item *T) {
		stripMeta(P(item))
		if strip != nil {
			strip(item)
		}
		*list = append(*list, *item)
	})
}

// each keeps only what note takes from the items.
func each[T any](note func(*T)) func(json.RawMessage) (int, error) {
	return func(items json.RawMessage) (int, error) {
		var page []T
		if err := json.Unmarshal(items, &page); err != nil {
			return 0, err
		}
		for i := range page {
			note(&page[i])
		}
		return len(page), nil
	}
}

func (l *loader) sources() []source {
	s := l.snapshot
	const ours = "nodetopology.openshift.io/v1"
	sources := []source{
		{api: "v1", resource: "nodes", required: true, keep: each(s.noteNode)},
		{api: "v1", resource: ResourcePods, namespaced: true, keep: into(&s.Pods, stripPod),
			consequence: "node totals leave out other namespaces' pods, pools are unknown, and every report is taken as current"},
		{api: "v1", resource: "namespaces", keep: into(&s.Namespaces, nil), consequence: "routing by namespace label is unknown"},
		{api: ours, resource: ResourceOperators, optional: true, keep: into(&s.Operators, nil), consequence: "node groups are unknown"},
		{api: ours, resource: ResourceSchedulers, optional: true, keep: into(&s.Schedulers, nil), consequence: "the scheduler is taken to have its default name"},
		{api: machineConfigAPI, resource: "machineconfigpools", optional: true, keep: into(&s.Pools, nil),
			consequence: "a pool's nodes are known only by their exporters"},
	}
	if l.Owners {
		sources = append(sources, s.Owners.sources()...)
	}
	if !l.Placement {
		return sources
	}
	return append(sources, []source{
		{api: "policy/v1", resource: ResourceBudgets, keep: into(&s.Budgets, nil), consequence: "no pod is proposed for a move"},
		{api: "v1", resource: "limitranges", namespaced: true, keep: into(&s.LimitRanges, nil), consequence: "namespace defaults may be missed"},
		{api: "v1", resource: "resourcequotas", namespaced: true, keep: into(&s.Quotas, nil), consequence: "quotas may be missed"},
		{api: "node.k8s.io/v1", resource: ResourceRuntimeClasses, keep: into(&s.RuntimeClasses, nil),
			consequence: "a runtime class's overhead and selector are not counted"},
		{api: "v1", resource: "persistentvolumeclaims", namespaced: true, keep: into(&s.Claims, stripClaim), consequence: "volumes may not be checked"},
		{api: "v1", resource: "persistentvolumes", keep: into(&s.Volumes, stripVolume), consequence: "volumes are not checked"},
	}...)
}

func (l *loader) readVersion(ctx context.Context) error {
	var info version.Info
	body, err := l.client.Get().AbsPath("/version").Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot reach the cluster: %w; check the kubeconfig, or read a snapshot with --from", err)
	}
	l.snapshot.ServerVersion = info.GitVersion
	return nil
}

func (l *loader) readTopologies(ctx context.Context) error {
	keep := each(func(topology *numa.Topology) {
		stripMeta(topology)
		l.snapshot.AddTopology(topology)
	})
	return l.read(ctx, source{api: v1alpha2.SchemeGroupVersion.String(), resource: ResourceTopologies, required: true, keep: keep,
		consequence: "no node has a report; create a NUMAResourcesOperator"})
}

func (l *loader) readAll(ctx context.Context, sources []source) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, src := range sources {
		group.Go(guard.Task(func() error { return l.read(ctx, src) }))
	}
	return group.Wait()
}

func (l *loader) read(ctx context.Context, src source) error {
	switch err := l.list(ctx, src); {
	case err == nil, apierrors.IsNotFound(err) && src.optional:
	case apierrors.IsNotFound(err):
		l.addGap(src, "the cluster does not serve "+src.resource)
	case !apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s: %w", src.resource, err)
	case src.required:
		return fmt.Errorf("%w; the plugin needs to list nodes and %s", err, ResourceTopologies)
	default:
		l.addGap(src, l.fallBack(ctx, src))
	}
	return nil
}

// fallBack reads a forbidden list from the user's namespace if it can, and returns the cause of the gap.
func (l *loader) fallBack(ctx context.Context, src source) string {
	src.namespace = l.Namespace
	if src.namespaced && l.list(ctx, src) == nil {
		return fmt.Sprintf("you may not list %s outside namespace %s", src.resource, l.Namespace)
	}
	return "you may not list " + src.resource
}

func (l *loader) addGap(src source, cause string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	message := cause + ", so " + cmp.Or(src.consequence, "the snapshot has none")
	l.snapshot.Gaps = append(l.snapshot.Gaps, Gap{Resource: src.resource, Message: message})
}

func (l *loader) list(ctx context.Context, src source) error {
	for next := ""; ; {
		body, err := l.request(src, next).Do(ctx).Raw()
		if err != nil {
			return err
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return err
		}
		count, err := src.keep(page.Items)
		if err != nil {
			return err
		}
		l.advance(count)
		next = page.Metadata.Continue
		if next == "" {
			return nil
		}
	}
}

func (l *loader) request(src source, next string) *rest.Request {
	root := "/apis"
	if src.api == "v1" {
		root = "/api"
	}
	request := l.client.Get().AbsPath(root, src.api).NamespaceIfScoped(src.namespace, src.namespace != "").
		Resource(src.resource).SetHeader("Accept", "application/json").Param("limit", strconv.Itoa(pageSize))
	for _, param := range [][2]string{{"continue", next}, {"fieldSelector", src.fields}, {"labelSelector", src.labels}} {
		if param[1] != "" {
			request.Param(param[0], param[1])
		}
	}
	return request
}

func (l *loader) advance(objects int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.objects += objects
	if l.Progress != nil {
		l.Progress(l.objects)
	}
}
