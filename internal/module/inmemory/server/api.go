package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

var paths = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

var errNoPath = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

// request is one request for a cluster's objects.
type request struct {
	*endpoint
	*http.Request
	w           http.ResponseWriter
	key         store.Key
	subresource string
}

// serveAPI returns an error only if it has not begun to answer.
func (e *endpoint) serveAPI(w http.ResponseWriter, r *http.Request) error {
	if len(r.TLS.VerifiedChains) == 0 {
		return apierrors.NewUnauthorized("present a client certificate from this cluster's authority, such as that in its kubeconfig Secret")
	}
	reply, serving := e.cluster.Route()
	switch {
	case !serving:
		return apierrors.NewServiceUnavailable("the cluster has no API server")
	case !guard.Sleep(r.Context(), reply.Latency):
		return r.Context().Err()
	case reply.Fail:
		return apierrors.NewInternalError(fmt.Errorf("InMemoryMachine %s has spec.faults.apiServer.errorPercent", reply.Machine))
	}
	info, err := paths.NewRequestInfo(r)
	switch {
	case err != nil:
		return apierrors.NewBadRequest(err.Error())
	case reply.NoQuorum && (info.IsResourceRequest && info.Subresource != "portforward" || info.Path == "/readyz"):
		return apierrors.NewServiceUnavailable("etcd has lost its quorum")
	case !info.IsResourceRequest:
		return serveDocument(w, r, reply.Version)
	}
	i := slices.IndexFunc(store.Kinds, func(k *store.Kind) bool {
		return k.Resource == info.Resource && k.Group == info.APIGroup && k.Version == info.APIVersion
	})
	if i < 0 || len(info.Parts) > 3 {
		return errNoPath
	}
	return (&request{endpoint: e, Request: r, w: w, key: keyOf(store.Kinds[i], info), subresource: info.Subresource}).serve(info.Verb)
}

func keyOf(kind *store.Kind, info *apirequest.RequestInfo) store.Key {
	key := store.Key{Kind: kind, Namespace: info.Namespace}
	if kind == store.Namespaces { // the parser takes a namespace to be inside itself
		key.Namespace = ""
	}
	if len(info.Parts) > 1 { // and it takes a name from a list's selector too
		key.Name = info.Parts[1]
	}
	return key
}

func (r *request) serve(verb string) error {
	kind, named := r.key.Kind, r.key.Name != ""
	everywhere := verb == "list" || verb == "watch"
	if inNamespace := r.key.Namespace != ""; inNamespace != kind.Namespaced && (inNamespace || !everywhere) {
		return errNoPath
	}
	i := slices.IndexFunc(resourcesOf(kind), func(resource metav1.APIResource) bool { return resource.Name == resourceName(kind, r.subresource) })
	if i < 0 {
		return errNoPath
	}
	needsName := r.subresource != "" || verb == "update" || verb == "patch"
	if !slices.Contains(resourcesOf(kind)[i].Verbs, verb) || needsName && !named || !needsName && verb == "create" && named {
		return apierrors.NewMethodNotSupported(kind.GroupResource(), verb)
	}
	r.cluster.Heartbeat(kind, time.Now())
	if r.subresource == "portforward" {
		return r.portForward()
	}
	if r.Method != http.MethodGet {
		// The answer ends only after this, so a client's next request sees what the kubelets made of its write.
		defer r.cluster.SyncPods()
	}
	switch r.subresource {
	case "eviction":
		return r.evict()
	case "binding":
		return r.bind()
	case "scale":
		return r.scale(verb)
	}
	return verbs[verb](r)
}

var verbs = map[string]func(*request) error{
	"get": (*request).get, "list": (*request).list, "watch": (*request).watch, "create": (*request).create,
	"update": (*request).update, "patch": (*request).patch, "delete": (*request).delete, "deletecollection": (*request).deleteCollection,
}

// writeJSON answers in JSON, which every client accepts.
func writeJSON[T any](w http.ResponseWriter, code int, body T) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // our connections all have deadlines
	_, _ = w.Write(data)                                                             // the client may be gone
	return nil
}

// writeTimeout is how long a client may leave an answer unread.
const writeTimeout = time.Minute

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	_ = writeJSON(w, int(status.Code), status) // a Status always marshals
}

var statusType = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.TypeMeta = statusType
	return &status
}

func success(code int) *metav1.Status {
	return &metav1.Status{TypeMeta: statusType, Status: metav1.StatusSuccess, Code: int32(code)}
}
