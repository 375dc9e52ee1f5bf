package vm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/operator-framework/api/crds"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const olmNamespace = "olm"

// OLM's two operators run beside the control plane, where they need no emulation. The pods that they make run in the guest.
func (l *Lane) startOLM(ctx context.Context) error {
	if err := l.installOLMAPI(ctx); err != nil {
		return err
	}
	if err := l.resolveServices(ctx); err != nil {
		return err
	}
	// While it waits for a Deployment, olm polls as fast as it can, and would take the guest's CPU time.
	if err := l.spawn("olm", "nice", "-n", "12", filepath.Join(l.options.Tools, "olm"),
		"--namespace="+olmNamespace, "--writeStatusName=", "--writePackageServerStatusName="); err != nil {
		return err
	}
	return l.spawn("catalog", filepath.Join(l.options.Tools, "catalog"),
		"--namespace="+olmNamespace, "--writeStatusName=", "--set-workload-user-id",
		"--opmImage="+Registry+"/opm:e2e", "--configmapServerImage="+Registry+"/opm:e2e", "--util-image="+Registry+"/cpb:e2e")
}

func (l *Lane) installOLMAPI(ctx context.Context) error {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, operatorsv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	c, err := client.New(l.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	if err := l.InstallCRDs(crds.CatalogSource(), crds.ClusterServiceVersion(), crds.InstallPlan(), crds.OLMConfig(),
		crds.Operator(), crds.OperatorCondition(), crds.OperatorGroup(), crds.Subscription()); err != nil {
		return err
	}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: olmNamespace}}); err != nil {
		return err
	}
	return l.Await(ctx, "OLM's configuration", func(ctx context.Context) error {
		return c.Create(ctx, &operatorsv1.OLMConfig{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}})
	})
}

// resolveServices stands in for cluster DNS, by which OLM finds a catalog.
// It covers /etc/hosts, in the lane's mount namespace only, with a list of the Services.
func (l *Lane) resolveServices(ctx context.Context) error {
	hosts := filepath.Join(l.Dir, "hosts")
	if err := os.WriteFile(hosts, nil, 0o600); err != nil {
		return err
	}
	if err := syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("covering /etc/hosts: %w", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stops = append(l.stops, stop)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		services, err := l.Clientset.CoreV1().Services("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		var lines strings.Builder
		lines.WriteString("127.0.0.1 localhost\n")
		for _, service := range services.Items {
			fmt.Fprintf(&lines, "%s %s.%s.svc\n", service.Spec.ClusterIP, service.Name, service.Namespace)
		}
		_ = os.WriteFile(hosts, []byte(lines.String()), 0o600) // written again in a moment
	}, time.Second)
	return nil
}
