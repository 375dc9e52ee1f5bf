package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

// completionTimeout keeps a shell from hanging on a cluster that is away.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for a flag that does not exist
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func (a *app) completeFlags(root *cobra.Command) {
	completeFlag(root, "output", oneOf(string(formatJSON), string(formatYAML)))
	completeFlag(root, "namespace", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(a.names(cmd.Context(), "namespaces", ""), typed)
	})
	completeFlag(root, "context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // a broken one has no contexts
		return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	})
}

func (a *app) completePods(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	namespace, _, err := a.namespace()
	if err != nil {
		return matching(nil, typed)
	}
	if kind, _, qualified := strings.Cut(typed, "/"); qualified {
		return matching(a.qualifiedNames(cmd.Context(), kind, namespace), typed)
	}
	return matching(a.names(cmd.Context(), "pods", namespace), typed)
}

// qualifiedNames lists the objects of a kind as KIND/NAME.
func (a *app) qualifiedNames(ctx context.Context, kind, namespace string) []string {
	config, err := a.restConfig()
	if err != nil || a.offline() {
		return nil
	}
	config.Timeout = completionTimeout
	f, err := finderFor(config)
	if err != nil {
		return nil
	}
	mapping, err := f.mapping(kind)
	if err != nil {
		return nil
	}
	names := listNames(ctx, config, mapping.Resource, namespace)
	for i := range names {
		names[i] = kind + "/" + names[i]
	}
	return names
}

func (a *app) completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return matching(nil, typed)
	}
	return matching(a.names(cmd.Context(), "nodes", ""), typed)
}

func matching(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || text.Printable(name, "") != name
	}), cobra.ShellCompDirectiveNoFileComp
}

// names lists pods, nodes or namespaces. On any error there is nothing to offer.
func (a *app) names(ctx context.Context, resource, namespace string) []string {
	if a.offline() {
		return a.namesInSnapshot(ctx, resource, namespace)
	}
	config, err := a.restConfig()
	if err != nil {
		return nil
	}
	config.Timeout = completionTimeout
	return listNames(ctx, config, corev1.SchemeGroupVersion.WithResource(resource), namespace)
}

func listNames(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, namespace string) []string {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return namesIn(list.Items, namespace)
}

func (a *app) namesInSnapshot(ctx context.Context, resource, namespace string) []string {
	if a.from == "-" || a.fleet == "-" {
		return nil
	}
	s, err := a.snapshot(ctx, snapshot.Options{})
	if err != nil {
		return nil
	}
	return map[string][]string{"pods": namesIn(s.Pods, namespace), "nodes": namesIn(s.Nodes, ""), "namespaces": namesIn(s.Namespaces, "")}[resource]
}

func namesIn[T any, P interface {
	*T
	metav1.Object
}](objects []T, namespace string) []string {
	var names []string
	for i := range objects {
		if object := P(&objects[i]); object.GetNamespace() == namespace {
			names = append(names, object.GetName())
		}
	}
	return names
}
