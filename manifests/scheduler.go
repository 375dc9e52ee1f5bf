package manifests

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// withoutDRA turns off what needs resource.k8s.io/v1, which came with Kubernetes 1.34.
const withoutDRA = "DynamicResourceAllocation=false,DRAAdminAccess=false,DRAPrioritizedList=false,DRASchedulerFilterTimeout=false"

// schedulerConfigAnnotation holds the configuration that a scheduler pod runs, as a part of its template. A pod that read
// the ConfigMap would restart with the configuration of a newer revision, which may be one that crashes.
const schedulerConfigAnnotation = "nearside.dev/scheduler-config"

// Scheduler is the NUMA-aware scheduler.
type Scheduler struct {
	shared, routing  []client.Object
	planning, moving []client.Object
	deployment       *appsv1.Deployment
}

// LoadScheduler reads the embedded templates.
func LoadScheduler() Scheduler {
	return Scheduler{
		shared:     load[client.Object]("scheduler.yaml"),
		routing:    load[client.Object]("scheduler-routing.yaml"),
		planning:   load[client.Object]("scheduler-planning.yaml"),
		moving:     load[client.Object]("scheduler-moving.yaml"),
		deployment: load[*appsv1.Deployment]("scheduler-deployment.yaml")[0],
	}
}

// SchedulerOptions are the scheduler's settings.
type SchedulerOptions struct {
	Namespace string
	Cluster   platform.Cluster
	// Image holds Nearside's own scheduler. Spec.SchedulerImage outranks it.
	Image Image
	Spec  v1.NUMAResourcesSchedulerSpec
	// Replicas is the count to run, whatever Spec says.
	Replicas   int32
	Guaranteed bool
	// EgressPorts are the API server's. With none, every TCP port is open.
	EgressPorts []int32
	// SingleNode is set when the cluster is one node, whose API server is away for a while at each restart.
	SingleNode bool
	// ClassResources are the extended resources that DeviceClasses serve. Routing leaves their pods alone.
	ClassResources []string
}

// Shared renders what must exist before the Deployment.
func (m Scheduler) Shared(o SchedulerOptions) []client.Object {
	granted, _ := m.roomRights(o)
	objects := append(instantiate(slices.Concat(m.shared, granted), o.Namespace, o.EgressPorts), o.configMap())
	if o.roomMode() == v1.MakeRoomMove {
		// The scheduler writes the data. The object stays in other modes, so that switching them does not reset the limits.
		objects = append(objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: wellknown.MovesConfigMap}})
	}
	return objects
}

// Revoked renders the objects that give rights which the scheduler must not have with these settings.
func (m Scheduler) Revoked(o SchedulerOptions) []client.Object {
	_, revoked := m.roomRights(o)
	return instantiate(revoked, o.Namespace, nil)
}

func (m Scheduler) roomRights(o SchedulerOptions) (granted, revoked []client.Object) {
	switch o.roomMode() {
	case v1.MakeRoomMove:
		return slices.Concat(m.planning, m.moving), nil
	case v1.MakeRoomSuggest:
		return m.planning, m.moving
	}
	return nil, slices.Concat(m.moving, m.planning)
}

// Deployment renders the scheduler's Deployment.
func (m Scheduler) Deployment(o SchedulerOptions) *appsv1.Deployment {
	deployment := m.deployment.DeepCopy()
	deployment.Namespace, deployment.Spec.Replicas = o.Namespace, &o.Replicas
	template := &deployment.Spec.Template
	config := o.configMap()
	template.Annotations[configHash], template.Annotations[schedulerConfigAnnotation] = hashOf(config), config.Data[schedulerConfigKey]

	c := podinfo.Container(&template.Spec, "secondary-scheduler")
	c.Args = append(c.Args, fmt.Sprintf("-v=%d", o.Spec.LogLevel.Verbosity()))
	c.Args = append(c.Args, o.Cluster.TLS.Flags("--tls-")...)
	if o.Cluster.Platform.IsOpenShiftFamily() {
		mountReadOnly(c, "serving-cert", "/etc/serving-cert",
			"--tls-cert-file=/etc/serving-cert/tls.crt", "--tls-private-key-file=/etc/serving-cert/tls.key")
	} else {
		// OpenShift assigns a user; elsewhere an image that names none would not start.
		template.Spec.SecurityContext.RunAsUser = new(int64(65532))
	}
	if o.Spec.SchedulerImage == "" {
		c.Image, c.ImagePullPolicy, c.Command = o.Image.Name, o.Image.PullPolicy, []string{"/bin/nearside-scheduler"}
		c.Args = append(c.Args, versionFlags(o.Cluster.Minor)...)
	} else {
		c.Image, c.Command = o.Spec.SchedulerImage, []string{"/bin/kube-scheduler"}
		c.LivenessProbe.HTTPGet.Path, c.ReadinessProbe.HTTPGet.Path = "/healthz", "/healthz" // all that old builds have
		// That path answers before the scheduler has read the cluster, so it says little about a new pod.
		deployment.Spec.MinReadySeconds = 10
		if o.Spec.CacheResyncDebug != v1.CacheResyncDebugDisabled {
			dumpFingerprints(c, "runpfpstatus")
		}
	}
	if o.Guaranteed {
		// A fraction of a CPU, so that the kubelet never pins it.
		amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("600m"), corev1.ResourceMemory: resource.MustParse("1200Mi")}
		c.Resources = corev1.ResourceRequirements{Requests: amounts, Limits: amounts}
	}
	dropUnmountedVolumes(&template.Spec)
	return deployment
}

// versionFlags make the scheduler ask the API server only for what that version serves.
func versionFlags(minor uint) []string {
	emulated := min(max(minor, platform.OldestTestedMinor), platform.NewestTestedMinor)
	flags := []string{fmt.Sprintf("--emulated-version=1.%d", emulated)}
	if minor < platform.OldestTestedMinor {
		flags = append(flags, "--feature-gates="+withoutDRA)
	}
	return flags
}
