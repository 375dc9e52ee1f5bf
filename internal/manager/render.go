package manager

import (
	"cmp"
	"errors"
	"io"

	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// render prints what --render asks for. It needs no cluster.
func render(s *settings, out io.Writer) error {
	objects := []client.Object{manifests.LoadAPI().Definition()}
	if !s.render.onlyCRD {
		if s.render.image == "" {
			return errors.New("--render needs --render-image, since there is no pod to take the image from")
		}
		objects = append(objects, operands(s)...)
	}
	printer := printers.NewTypeSetter(controllers.NewScheme()).ToPrinter(&printers.YAMLPrinter{})
	for _, obj := range objects {
		if err := printer.PrintObj(obj, out); err != nil {
			return err
		}
	}
	return nil
}

// operands are the objects of a default pool of worker nodes, and of a default scheduler.
func operands(s *settings) []client.Object {
	const pool = "worker"
	namespace, image := cmp.Or(s.render.namespace, s.Namespace), manifests.Image{Name: s.render.image}
	cluster := platform.Cluster{
		Platform: cmp.Or(s.platform, platform.OpenShift), Version: s.platformVersion, Minor: platform.NewestTestedMinor, ValidatingPolicies: true,
	}
	rte, rteOptions := manifests.LoadRTE(), manifests.RTEOptions{Namespace: namespace, Cluster: cluster, Image: image}
	config := manifests.PoolConfig(namespace, pool, nil, nil)
	objects := append(rte.Shared(rteOptions), config, rte.DaemonSet(rteOptions, manifests.Pool{
		Name: pool, Group: &v1.NodeGroup{}, NodeSelector: map[string]string{"node-role.kubernetes.io/worker": ""}, Config: config,
	}))
	if s.DisableScheduler {
		return objects
	}
	scheduler, options := manifests.LoadScheduler(), manifests.SchedulerOptions{
		Namespace: namespace, Cluster: cluster, Image: image, Replicas: 1,
		Spec: v1.NUMAResourcesSchedulerSpec{SchedulerImage: s.render.schedulerImage},
	}
	return append(append(objects, scheduler.Shared(options)...), scheduler.Deployment(options))
}
