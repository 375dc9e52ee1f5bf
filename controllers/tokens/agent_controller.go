package tokens

import (
	"context"
	"errors"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// These are the exporter's, and the agent's too.
const (
	exporterContainer  = "resource-topology-exporter"
	podResourcesVolume = "host-podresources"
)

// agentReconciler runs an agent wherever an exporter runs, since only there can the effect of tokens be foreseen.
type agentReconciler struct{ *installation }

// SetupWithManager registers the controller.
func (r *agentReconciler) SetupWithManager(mgr ctrl.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{{}} })
	return ctrl.NewControllerManagedBy(mgr).Named("tokens-agent").
		Watches(&appsv1.DaemonSet{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(r)
}

// Reconcile keeps one DaemonSet of agents for each of exporters.
func (r *agentReconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var exporters appsv1.DaemonSetList
	if err := r.cached.List(ctx, &exporters, client.InNamespace(r.Namespace), client.HasLabels{wellknown.PoolLabel}); err != nil {
		return ctrl.Result{}, err
	}
	var agents []client.Object
	names := sets.New[string]()
	for i := range exporters.Items {
		if ds := agentsBeside(exporters.Items[i].DeepCopy(), r.Env); ds != nil {
			agents = append(agents, ds)
			names.Insert(ds.Name)
		}
	}
	applyErr := r.install(ctx, agents...)
	pruneErr := r.helper.Prune(ctx, &appsv1.DaemonSetList{}, func(ds client.Object) bool { return !names.Has(ds.GetName()) },
		client.InNamespace(r.Namespace), client.HasLabels{tokens.AgentLabel})
	return ctrl.Result{}, errors.Join(applyErr, pruneErr)
}

// agentsBeside renders the agents for the nodes of one pool's exporters. It returns nil for another kind of DaemonSet.
func agentsBeside(exporters *appsv1.DaemonSet, env host.Env) *appsv1.DaemonSet {
	theirs := &exporters.Spec.Template.Spec
	exporter := podinfo.Container(theirs, exporterContainer)
	socket := slices.IndexFunc(theirs.Volumes, func(v corev1.Volume) bool { return v.Name == podResourcesVolume })
	if exporter == nil || exporter.SecurityContext == nil || theirs.Affinity == nil || socket < 0 {
		return nil
	}
	pool := exporters.Labels[wellknown.PoolLabel]
	labels := map[string]string{tokens.AgentLabel: pool}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: agentPod(env.Image, theirs.Volumes[socket])}
	pod := &template.Spec
	pod.NodeSelector, pod.Tolerations, pod.Affinity.NodeAffinity = theirs.NodeSelector, theirs.Tolerations, theirs.Affinity.NodeAffinity
	pod.PriorityClassName, pod.ImagePullSecrets = theirs.PriorityClassName, theirs.ImagePullSecrets
	pod.Containers[0].SecurityContext.SELinuxOptions = exporter.SecurityContext.SELinuxOptions
	if env.Cluster.Platform.IsOpenShiftFamily() {
		// The exporter's account may use an SCC that allows host paths. The agent gets no token of it.
		pod.ServiceAccountName = theirs.ServiceAccountName
		pod.Containers[0].SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "container_device_plugin_t", Level: "s0"}
		template.Annotations = map[string]string{
			"openshift.io/required-scc":               "resource-topology-exporter-v2",
			"target.workload.openshift.io/management": `{"effect": "PreferredDuringScheduling"}`,
		}
	}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: objectName + "-" + pool, Labels: labels},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template,
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
				Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("10%"))},
			},
		},
	}
}

// agentPod has no token and no capability. It asks for no CPU, since any would cost its node one that pods could pin.
func agentPod(image wellknown.Image, podResources corev1.Volume) corev1.PodSpec {
	anyAgent := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: tokens.AgentLabel, Operator: metav1.LabelSelectorOpExists}}}
	offer := corev1.DownwardAPIVolumeFile{
		Path: "offer.json", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations['" + tokens.OfferAnnotation + "']"},
	}
	return corev1.PodSpec{
		OS: &corev1.PodOS{Name: corev1.Linux}, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		// The kubelet's sockets are root's.
		SecurityContext: &corev1.PodSecurityContext{
			RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// A node that moves to another pool must not have two agents.
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: anyAgent}},
		}},
		Volumes: []corev1.Volume{
			podResources,
			// The kubelet does not move this directory along with its root.
			{Name: "host-device-plugins", VolumeSource: corev1.VolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: path.Clean(pluginapi.DevicePluginPath), Type: new(corev1.HostPathDirectory)},
			}},
			{Name: "offer", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{offer}}}},
		},
		Containers: []corev1.Container{{
			Name: "agent", Image: image.Name, ImagePullPolicy: image.PullPolicy, Command: []string{"/bin/nearside", thisModule.Name},
			Args: []string{"--offer=/offer/offer.json", "--device-plugins-dir=/host-device-plugins", "--podresources-socket=/host-podresources/kubelet.sock"},
			VolumeMounts: []corev1.VolumeMount{
				{Name: podResourcesVolume, MountPath: "/host-podresources", ReadOnly: true},
				{Name: "host-device-plugins", MountPath: "/host-device-plugins"},
				{Name: "offer", MountPath: "/offer", ReadOnly: true},
			},
			Resources:                corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}
