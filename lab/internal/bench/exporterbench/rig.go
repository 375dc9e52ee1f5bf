// Package exporterbench runs the real exporter by itself, against a real API
// server and lab nodes, and measures it on a large, full node.
package exporterbench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/manifests"
)

// scraper names the role that may get /metrics, and its account.
const scraper = "scraper"

var shipped = manifests.RTEOptions{
	Namespace: cluster.Namespace,
	Cluster:   platform.Cluster{Platform: platform.Kubernetes, ValidatingPolicies: true},
	Image:     manifests.Image{Name: "localhost/nearside:lab"},
}

// auditPolicy logs every write that an exporter attempts, allowed or not.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: ["system:serviceaccount:` + cluster.Namespace + `:rte"]
  verbs: [create, update, patch, delete]
  resources: [{group: ""}, {group: topology.node.k8s.io}]
`

// Rig is a cluster with the exporter's shipped RBAC and admission policy, and no operator or scheduler.
type Rig struct {
	*controlplane.ControlPlane
	Client client.WithWatch

	auditDir string
	mu       sync.Mutex
	nodes    []*node.Node
}

// StartRig starts a rig without nodes. The log receives progress, and may be nil.
func StartRig(ctx context.Context, log io.Writer) (r *Rig, err error) {
	r = &Rig{}
	if r.auditDir, err = os.MkdirTemp("", "nearside-audit-"); err != nil {
		return nil, err
	}
	if err := r.start(ctx, log); err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context, log io.Writer) (err error) {
	policy := filepath.Join(r.auditDir, "policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	r.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{
		NoControllers: true, NoScheduler: true, Log: log,
		APIServerFlags: []string{"--audit-policy-file=" + policy, "--audit-log-path=" + filepath.Join(r.auditDir, "log")},
	})
	if err != nil {
		return err
	}
	if r.Client, err = cluster.NewClient(r.Config); err != nil {
		return err
	}
	for _, object := range append([]client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cluster.Namespace}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": string(r.Authority.PEM)},
		},
		&rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: scraper}, Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}},
		},
	}, manifests.LoadRTE().Shared(shipped)...) {
		if err := r.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return r.InstallCRDs(manifests.LoadAPI().Definition())
}

// Stop ends every process and removes every file of the rig.
func (r *Rig) Stop() error {
	errs := []error{r.StopNodes()}
	if r.ControlPlane != nil {
		errs = append(errs, r.ControlPlane.Stop())
	}
	return errors.Join(append(errs, os.RemoveAll(r.auditDir))...)
}

// AddNode starts a node without an exporter.
func (r *Rig) AddNode(ctx context.Context, spec node.Spec) (*node.Node, error) {
	n, err := node.New(r.ControlPlane, spec)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.nodes = append(r.nodes, n)
	r.mu.Unlock()
	return n, n.Start(ctx)
}

// Exporter says how an exporter differs from the one that the operator renders by default.
type Exporter struct {
	Group v1.NodeGroup
	// Config is the pool's config.yaml.
	Config string
	// Args follow, and so override, the operator's.
	Args []string
	// HostDir, if set, is a directory of the node that the exporter sees as /shared.
	HostDir string
}

// StartExporter creates the pod that the operator's DaemonSet would, in a pool of its own.
func (r *Rig) StartExporter(ctx context.Context, nodeName string, e Exporter) (*corev1.Pod, error) {
	pool := manifests.Pool{Name: nodeName + "-" + rand.String(5), Group: &e.Group}
	pool.Config = manifests.PoolConfig(cluster.Namespace, pool.Name, nil, nil)
	if e.Config != "" {
		pool.Config.Data["config.yaml"] = e.Config
	}
	template := manifests.LoadRTE().DaemonSet(shipped, pool).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Spec.RestartPolicy = cluster.Namespace, pool.Name, nodeName, corev1.RestartPolicyOnFailure
	exporter := podinfo.Container(&pod.Spec, manifests.ExporterContainer)
	exporter.Args = append(exporter.Args, e.Args...)
	if e.HostDir != "" {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: e.HostDir, Type: new(corev1.HostPathDirectoryOrCreate)}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "shared", VolumeSource: source})
		exporter.VolumeMounts = append(exporter.VolumeMounts, corev1.VolumeMount{Name: "shared", MountPath: "/shared"})
	}
	if err := r.Client.Create(ctx, pool.Config); err != nil {
		return nil, err
	}
	return pod, r.Client.Create(ctx, pod)
}

// ScraperToken returns the token of an account that may get /metrics.
func (r *Rig) ScraperToken(ctx context.Context) (string, error) {
	return cluster.Token(ctx, r.Client, scraper, scraper)
}

// StopNodes stops the nodes and their exporters. Their objects stay.
func (r *Rig) StopNodes() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		err = errors.Join(err, n.Stop())
	}
	r.nodes = nil
	return err
}

// Writes returns the HTTP status of each write that a node's exporters have sent, by the API server's audit log.
func (r *Rig) Writes(nodeName string) ([]int32, error) {
	log, err := os.ReadFile(filepath.Join(r.auditDir, "log"))
	if err != nil {
		return nil, err
	}
	var codes []int32
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if slices.Contains(event.User.Extra[serviceaccount.NodeNameKey], nodeName) {
			codes = append(codes, event.ResponseStatus.Code)
		}
	}
	return codes, nil
}
