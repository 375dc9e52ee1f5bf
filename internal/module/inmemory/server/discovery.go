package server

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/handler3"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// serveDocument answers the requests that are not for objects.
func serveDocument(w http.ResponseWriter, r *http.Request, gitVersion string) error {
	if r.Method != http.MethodGet {
		return apierrors.NewMethodNotSupported(schema.GroupResource{}, r.Method)
	}
	switch location := path.Clean(r.URL.Path); location {
	case "/healthz", "/livez", "/readyz":
		_, _ = io.WriteString(w, "ok") // the client may be gone
		return nil
	case "/version":
		info := version.Info{GitVersion: gitVersion, Platform: "linux/amd64"}
		if v, err := utilversion.ParseGeneric(gitVersion); err == nil {
			info.Major, info.Minor = strconv.Itoa(int(v.Major())), strconv.Itoa(int(v.Minor()))
		}
		return writeJSON(w, http.StatusOK, info)
	default:
		if document := documents()[location]; document != nil {
			return writeJSON(w, http.StatusOK, document)
		}
		if document := openAPIDocuments[location]; document != nil {
			return writeJSON(w, http.StatusOK, document())
		}
		return errNoPath
	}
}

func resourceName(kind *store.Kind, subresource string) string {
	return path.Join(kind.Resource, subresource)
}

// resourcesOf lists a kind's resource and subresources. Requests are routed by it, so discovery cannot disagree.
func resourcesOf(kind *store.Kind) []metav1.APIResource {
	describe := func(subresource, name string, verbs ...string) metav1.APIResource {
		return metav1.APIResource{Name: resourceName(kind, subresource), Kind: name, Namespaced: kind.Namespaced, Verbs: verbs}
	}
	main := describe("", kind.Kind, "get", "list", "watch")
	main.SingularName, main.ShortNames = strings.ToLower(kind.Kind), kind.ShortNames
	if kind == store.Topologies { // they follow from the machines' shapes
		return []metav1.APIResource{main}
	}
	main.Verbs = append(main.Verbs, "create", "update", "patch", "delete", "deletecollection")
	resources := []metav1.APIResource{main}
	if kind.HasStatus() {
		resources = append(resources, describe("status", kind.Kind, "get", "update", "patch"))
	}
	if kind == store.Pods {
		eviction := describe("eviction", "Eviction", "create")
		eviction.Group, eviction.Version = store.Budgets.Group, store.Budgets.Version
		resources = append(resources, eviction, describe("binding", "Binding", "create"), describe("portforward", "PodPortForwardOptions", "get", "create"))
	}
	if replicas, _, _ := scaleFields(kind.New()); replicas != nil {
		scale := describe("scale", scaleKind.Kind, "get", "update", "patch")
		scale.Group, scale.Version = scaleKind.Group, scaleKind.Version
		resources = append(resources, scale)
	}
	return resources
}

func rootOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func kindsByVersion() map[schema.GroupVersion][]*store.Kind {
	kinds := map[schema.GroupVersion][]*store.Kind{}
	for _, kind := range store.Kinds {
		kinds[kind.GroupVersion()] = append(kinds[kind.GroupVersion()], kind)
	}
	return kinds
}

// documents are the same for all clusters.
var documents = sync.OnceValue(func() map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	typed := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	kinds := kindsByVersion()
	groups := metav1.APIGroupList{TypeMeta: typed("APIGroupList")}
	schemas := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	for _, gv := range slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupVersion) int { return strings.Compare(a.Group, b.Group) }) {
		root, list := rootOf(gv), metav1.APIResourceList{TypeMeta: typed("APIResourceList"), GroupVersion: gv.String()}
		for _, kind := range kinds[gv] {
			list.APIResources = append(list.APIResources, resourcesOf(kind)...)
		}
		all[root] = marshal(list)
		schemas.Paths[root[1:]] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: openAPIRoot + root}
		if only := (metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}); gv.Group != "" {
			group := metav1.APIGroup{TypeMeta: typed("APIGroup"), Name: gv.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only}
			all["/apis/"+gv.Group], groups.Groups = marshal(group), append(groups.Groups, group)
		}
	}
	all["/api"] = marshal(metav1.APIVersions{TypeMeta: typed("APIVersions"), Versions: []string{"v1"}})
	all["/apis"], all[openAPIRoot] = marshal(groups), marshal(schemas)
	all["/"] = marshal(metav1.RootPaths{Paths: append(slices.Sorted(maps.Keys(all)), "/healthz", "/livez", "/readyz", "/version")})
	return all
})

func marshal[T any](document T) json.RawMessage {
	data, err := json.Marshal(document)
	utilruntime.Must(err)
	return data
}
