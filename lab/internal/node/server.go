package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"

	"k8s.io/client-go/kubernetes"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// handler serves the part of the kubelet's HTTPS API that Nearside and kubectl logs use.
func (n *Node) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /configz", n.guarded(n.serveConfig, "configz", "proxy"))
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.guarded(n.serveLog, "proxy"))
	return mux
}

// guarded lets in a caller who may get one of these subresources of the Node.
func (n *Node) guarded(next http.HandlerFunc, subresources ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !n.up.isOpen() {
			http.Error(w, "the kubelet is stopped", http.StatusServiceUnavailable)
			return
		}
		// All that is served here counts among the kubelet's debugging handlers.
		if !*n.Kubelet.Config().EnableDebuggingHandlers {
			http.NotFound(w, r)
			return
		}
		if Authorize(n.client, w, r, n.Name, subresources...) != "" {
			next(w, r)
		}
	}
}

// Authorize names the caller if it may get one of these subresources of a Node. If not, it answers as a kubelet does.
func Authorize(client kubernetes.Interface, w http.ResponseWriter, r *http.Request, node string, subresources ...string) (caller string) {
	user, err := authenticate(client, r)
	if err != nil {
		http.Error(w, "Unauthorized: "+err.Error(), http.StatusUnauthorized)
		return ""
	}
	for _, subresource := range subresources {
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user.Username, Groups: user.Groups, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "get", Resource: "nodes", Subresource: subresource, Name: node,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			http.Error(w, "Authorization error: "+err.Error(), http.StatusInternalServerError)
			return ""
		}
		if review.Status.Allowed {
			return user.Username
		}
	}
	http.Error(w, fmt.Sprintf("Forbidden (user=%s, verb=get, resource=nodes, subresources=%v)", user.Username, subresources), http.StatusForbidden)
	return ""
}

func authenticate(client kubernetes.Interface, r *http.Request) (authenticationv1.UserInfo, error) {
	if chains := r.TLS.VerifiedChains; len(chains) > 0 {
		return authenticationv1.UserInfo{Username: chains[0][0].Subject.CommonName, Groups: chains[0][0].Subject.Organization}, nil
	}
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found {
		return authenticationv1.UserInfo{}, errors.New("no credentials")
	}
	review, err := client.AuthenticationV1().TokenReviews().Create(r.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	if !review.Status.Authenticated {
		return authenticationv1.UserInfo{}, errors.New("invalid token")
	}
	return review.Status.User, nil
}

func (n *Node) serveConfig(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]*v1beta1.KubeletConfiguration{"kubeletconfig": n.Kubelet.Config()}) // the caller may have left
}

// serveLog honours --tail and --follow. Errors in writing mean that the caller has left.
func (n *Node) serveLog(w http.ResponseWriter, r *http.Request) {
	path := n.findLog(r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container"))
	log, err := os.Open(path)
	if err != nil {
		fmt.Fprintln(w, "This container has no log: the lab runs only Nearside's own programs.")
		return
	}
	defer log.Close()
	if lines, err := strconv.Atoi(r.FormValue("tailLines")); err == nil && lines >= 0 {
		_, _ = log.Seek(0, io.SeekEnd)
		fmt.Fprintln(w, process.Tail(path, lines))
	}
	for {
		_, err := io.Copy(w, log)
		if err != nil || r.FormValue("follow") != "true" || http.NewResponseController(w).Flush() != nil || !guard.Sleep(r.Context(), time.Second/4) {
			return
		}
	}
}

// findLog matches the caller's names against the node's pods, so that they never make a path.
func (n *Node) findLog(namespace, pod, container string) string {
	for _, w := range n.allWorkers() {
		for _, c := range w.containers {
			if w.pod.Namespace == namespace && w.pod.Name == pod && c.spec.Name == container {
				return c.logFile()
			}
		}
	}
	return ""
}
