package node

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

var _ = Describe("a lab pod", func() {
	It("is probed on its own address, by the port's name", func(ctx context.Context) {
		mux := http.NewServeMux()
		mux.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
		server := httptest.NewTLSServer(mux)
		defer server.Close()
		address := netip.MustParseAddrPort(server.Listener.Addr().String())
		c := &container{
			worker: &worker{address: address.Addr().String()},
			spec:   &corev1.Container{Ports: []corev1.ContainerPort{{Name: "health", ContainerPort: int32(address.Port())}}},
		}
		port := intstr.FromString("health")
		get := func(path string) *corev1.Probe {
			return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: port, Path: path}}}
		}
		Expect(c.passes(ctx, get("/readyz"))).To(BeTrue())
		Expect(c.passes(ctx, get("/missing"))).To(BeFalse())
		Expect(c.passes(ctx, &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}})).To(BeTrue())
	})

	It("gets a ConfigMap's items and its own fields as files", func(ctx context.Context) {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"apiVersion": "v1", "kind": "ConfigMap", "data": {"key": "value"}}`))
		}))
		defer api.Close()
		n := &Node{client: kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL})}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "radio"}}
		v := &volumes{worker: &worker{node: n, pod: pod, object: pod}}
		dir := GinkgoT().TempDir()
		Expect(v.project(ctx, dir, &corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}, Items: []corev1.KeyToPath{{Key: "key", Path: "file"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
			}}},
		}}})).To(Succeed())
		Expect(os.ReadFile(filepath.Join(dir, "file"))).To(BeEquivalentTo("value"))
		Expect(os.ReadFile(filepath.Join(dir, "namespace"))).To(BeEquivalentTo("radio"))
	})
})
