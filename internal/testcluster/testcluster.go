// Package testcluster gives specs a real API server with Nearside's shipped manifests installed.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
)

// Namespace is where config/default installs the manager.
const Namespace = "nearside"

// Cluster is etcd and an API server with RBAC. No controller or kubelet runs.
type Cluster struct {
	*envtest.Environment
	// Client is an administrator's.
	Client client.Client
}

// Start starts a cluster that lasts as long as the test, and installs config/default.
func Start(t helpers.TestingT, scheme *runtime.Scheme) *Cluster {
	t.Helper()
	helpers.KubernetesProgram(t, "kube-apiserver")
	c, err := start(context.Background(), scheme)
	if err != nil {
		t.Fatalf("starting an API server: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Fatalf("stopping the API server: %v", err)
		}
	})
	return c
}

func start(ctx context.Context, scheme *runtime.Scheme) (*Cluster, error) {
	env := &envtest.Environment{Scheme: scheme, ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute}
	// OpenShift turns this plugin on, and it asks for more rights.
	env.ControlPlane.GetAPIServer().Configure().Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	config, err := env.Start()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Environment: env}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	if c.Client, err = client.New(config, client.Options{Scheme: scheme}); err == nil {
		err = c.Install(ctx, "config/default")
	}
	if err != nil {
		return nil, errors.Join(err, env.Stop())
	}
	return c, nil
}

// Render builds a kustomization, given by its path in the repository.
func Render(dir string) ([]*unstructured.Unstructured, error) {
	root, err := moduleDir("github.com/nearside-operator/nearside")
	if err != nil {
		return nil, err
	}
	return install.Render(filepath.Join(root, dir))
}

// Install applies a kustomization, and waits until its CRDs are served.
func (c *Cluster) Install(ctx context.Context, dir string) error {
	objects, err := Render(dir)
	if err != nil {
		return err
	}
	return install.Apply(ctx, c.Config, c.Client, objects)
}

// InstallOpenShiftAPIs installs the CRDs of the openshift/api module that the operator uses.
func (c *Cluster) InstallOpenShiftAPIs() error {
	root, err := moduleDir("github.com/openshift/api")
	if err != nil {
		return err
	}
	paths, err := install.OpenShiftCRDs(root, false)
	if err != nil {
		return err
	}
	_, err = envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: paths, MaxTime: time.Minute})
	return err
}

// As returns the configuration of a ServiceAccount of Namespace. Its token is bound to pod, unless that is nil.
func (c *Cluster) As(ctx context.Context, account string, pod *corev1.Pod) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{}
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	err := c.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: account}}, request)
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, err
}

func moduleDir(module string) (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("locating module %s: %w", module, err)
	}
	return strings.TrimSpace(string(out)), nil
}
