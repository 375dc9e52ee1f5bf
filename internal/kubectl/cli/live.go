package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
)

// namedSubjects finds the pods and workloads that the arguments name.
func (a *app) namedSubjects(ctx context.Context, args []string) (*advisor.Cluster, []advisor.Subject, error) {
	if len(args) > workload.MaxTemplates {
		return nil, nil, fmt.Errorf("there are %d names, and one command takes %d; give fewer", len(args), workload.MaxTemplates)
	}
	for _, argument := range args {
		if slices.Contains(resource.FileExtensions, filepath.Ext(argument)) {
			return nil, nil, fmt.Errorf("%q looks like a file; give it with -f", argument)
		}
	}
	namespace, _, err := a.namespace()
	if err != nil {
		return nil, nil, err
	}
	names := &resolver{app: a, namespace: namespace, finder: a.newFinder()}
	names.cluster, err = a.cluster(ctx, snapshot.Options{Placement: true, Namespace: names.namespaceOf(args[0])})
	if err != nil {
		return nil, nil, err
	}
	var subjects []advisor.Subject
	for _, argument := range args {
		more, err := names.resolve(ctx, argument)
		if err != nil {
			return nil, nil, err
		}
		repeated := func(s advisor.Subject) bool {
			return slices.ContainsFunc(subjects, func(earlier advisor.Subject) bool { return earlier.Ref() == s.Ref() })
		}
		subjects = append(subjects, slices.DeleteFunc(more, repeated)...)
	}
	return names.cluster, advisor.WithoutOwned(subjects), nil
}

// resolver takes NAME, KIND/NAME as kubectl does, and NAMESPACE/NAME as the commands print a pod.
type resolver struct {
	*app
	namespace string
	cluster   *advisor.Cluster
	finder    func() (*finder, error)
}

// namespaceOf is the namespace to read where the user may not read all.
func (r *resolver) namespaceOf(argument string) string {
	prefix, _, qualified := strings.Cut(argument, "/")
	if !qualified || isPodKind(prefix) || r.offline() {
		return r.namespace
	}
	if f, err := r.finder(); err == nil {
		if _, err := f.mapping(prefix); meta.IsNoMatchError(err) && !strings.Contains(prefix, ".") {
			return prefix
		}
	}
	return r.namespace
}

func isPodKind(prefix string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(prefix), ".")
	return kind == "pod" || kind == "pods" || kind == "po"
}

func (r *resolver) resolve(ctx context.Context, argument string) ([]advisor.Subject, error) {
	prefix, name, qualified := strings.Cut(argument, "/")
	if !qualified || isPodKind(prefix) {
		subject, err := r.cluster.FromCluster(r.namespace, cmp.Or(name, prefix))
		return []advisor.Subject{subject}, err
	}
	subject, noPod := r.cluster.FromCluster(prefix, name)
	switch {
	case noPod == nil:
		return []advisor.Subject{subject}, nil
	case r.offline():
		return nil, fmt.Errorf("there is no pod %q, and a file has pods, but not their workloads; name one of the pods, or give the manifest with -f", argument)
	}
	f, err := r.finder()
	if err != nil {
		return nil, err
	}
	object, err := f.get(ctx, prefix, r.namespace, name)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no kind %q, and %w", prefix, noPod)
	} else if err != nil {
		return nil, fmt.Errorf("%s in namespace %s: %w", argument, r.namespace, err)
	}
	return r.workloadsIn(ctx, workload.Object{Unstructured: object, Where: argument})
}

func (r *resolver) workloadsIn(ctx context.Context, object workload.Object) ([]advisor.Subject, error) {
	manifests, err := r.read(object.Where, []workload.Object{object}, r.surroundings(ctx, r.cluster.Snapshot))
	if err != nil {
		return nil, err
	}
	subjects := make([]advisor.Subject, len(manifests.Workloads))
	for i, w := range manifests.Workloads {
		w.Unedited = w.UID != ""
		subjects[i] = r.cluster.FromFile(w)
	}
	return subjects, nil
}

// surroundings is what the snapshot, and the cluster if there is one, add to a manifest.
func (a *app) surroundings(ctx context.Context, s *snapshot.Snapshot) workload.Cluster {
	cluster := workload.Cluster{Nodes: s.Nodes, Definitions: s.Definitions}
	if a.offline() {
		return cluster
	}
	newFinder := a.newFinder()
	cluster.Get = func(group, kind, namespace, name string) []byte {
		f, err := newFinder()
		if err != nil {
			return nil
		}
		object, err := f.get(ctx, kind+"."+group, namespace, name)
		if err != nil {
			return nil
		}
		content, _ := object.MarshalJSON() // it was decoded from JSON
		return content
	}
	return cluster
}

// finder gets objects of any kind. Unlike kubectl's, it keeps no cache on disk.
type finder struct {
	mapper meta.RESTMapper
	client dynamic.Interface
}

// newFinder puts off its work until a finder is needed.
func (a *app) newFinder() func() (*finder, error) {
	return sync.OnceValues(func() (*finder, error) {
		config, err := a.restConfig()
		if err != nil {
			return nil, err
		}
		return finderFor(config)
	})
}

func finderFor(config *rest.Config) (*finder, error) {
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(kinds)
	client, err := dynamic.NewForConfig(config)
	return &finder{restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil), client}, err
}

// mapping takes a resource or its short name, with a group, or a version and a group, if they are needed.
func (f *finder) mapping(name string) (*meta.RESTMapping, error) {
	versioned, grouped := schema.ParseResourceArg(strings.ToLower(name))
	kind, err := f.mapper.KindFor(grouped.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = f.mapper.KindFor(*versioned)
	}
	if err != nil {
		return nil, err
	}
	return f.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

func (f *finder) get(ctx context.Context, kind, namespace, name string) (*unstructured.Unstructured, error) {
	mapping, err := f.mapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	}
	return f.client.Resource(mapping.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
}
