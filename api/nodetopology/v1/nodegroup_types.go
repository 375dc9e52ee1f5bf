package v1

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeGroup is a set of nodes that run the exporter with the same settings.
// +kubebuilder:validation:XValidation:rule="(has(self.machineConfigPoolSelector) ? 1 : 0) + (has(self.poolName) ? 1 : 0) + (has(self.nodeSelector) ? 1 : 0) == 1",message="set exactly one of machineConfigPoolSelector, poolName and nodeSelector"
// +kubebuilder:validation:XValidation:rule="!has(self.name) || has(self.nodeSelector)",message="name is only for a group with nodeSelector; other groups take their pool's name"
// +kubebuilder:validation:XValidation:rule="!has(self.nodeSelector) || !has(self.annotations) || !('config.node.openshift-kni.io/selinux-policy' in self.annotations) || self.annotations['config.node.openshift-kni.io/selinux-policy'] != 'custom'",message="the custom SELinux policy is installed through a MachineConfigPool; use poolName instead of nodeSelector"
type NodeGroup struct {
	// MachineConfigPoolSelector picks a MachineConfigPool by its labels. OpenShift only.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="MachineConfigPool selector"
	MachineConfigPoolSelector *metav1.LabelSelector `json:"machineConfigPoolSelector,omitempty"`

	// PoolName names a MachineConfigPool on OpenShift, or a NodePool on HyperShift.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="poolName must be the name of a pool: lower-case letters, digits, '-' and '.', and not empty"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Pool name",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text"}
	PoolName *string `json:"poolName,omitempty"`

	// NodeSelector picks nodes by their labels, on any platform. An empty selector picks every node.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Node selector"
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Name stands for a nodeSelector group in status and in the names of its objects.
	// By default it is derived from the selector.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name,omitempty"`

	// Annotations are switches for this group.
	// +optional
	// +kubebuilder:validation:XValidation:rule="size(self) <= 8",message="a node group takes at most 8 annotations"
	Annotations map[string]string `json:"annotations,omitempty"`

	// DisablePodsFingerprinting is the old form of config.podsFingerprinting, which outranks it.
	// +optional
	DisablePodsFingerprinting *bool `json:"disablePodsFingerprinting,omitempty"`

	// Config tunes the group's exporter.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Exporter settings"
	Config *NodeGroupConfig `json:"config,omitempty"`

	// Kubelet says how the exporter reaches the kubelet of these nodes.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Kubelet access"
	Kubelet *KubeletAccess `json:"kubelet,omitempty"`

	// Untuned says that these kubelets align nothing on purpose, so that the KubeletAligned
	// condition and `kubectl numa doctor` do not ask for more. It changes no verdict.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Untuned on purpose",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:booleanSwitch"}
	Untuned bool `json:"untuned,omitempty"`
}

// PodsFingerprinting says which pods go into a report's fingerprint.
// +kubebuilder:validation:Enum=Disabled;Enabled;EnabledExclusiveResources
type PodsFingerprinting string

// The fingerprint covers no pod, every pod, or those that hold exclusive resources.
const (
	PodsFingerprintingDisabled           PodsFingerprinting = "Disabled"
	PodsFingerprintingEnabled            PodsFingerprinting = "Enabled"
	PodsFingerprintingExclusiveResources PodsFingerprinting = "EnabledExclusiveResources"
)

// InfoRefreshMode says how much the exporter relies on its timer. It always scans at once after a change that it sees.
// +kubebuilder:validation:Enum=Periodic;Events;PeriodicAndEvents
type InfoRefreshMode string

// Events slows the timer to at least a minute. The other two leave it as it is set.
const (
	InfoRefreshPeriodic          InfoRefreshMode = "Periodic"
	InfoRefreshEvents            InfoRefreshMode = "Events"
	InfoRefreshPeriodicAndEvents InfoRefreshMode = "PeriodicAndEvents"
)

// NodeGroupConfig tunes the exporter of one group.
type NodeGroupConfig struct {
	// PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
	// The default is EnabledExclusiveResources.
	// +optional
	PodsFingerprinting PodsFingerprinting `json:"podsFingerprinting,omitempty"`

	// InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
	// The default is Periodic.
	// +optional
	InfoRefreshMode InfoRefreshMode `json:"infoRefreshMode,omitempty"`

	// InfoRefreshPeriod is the time between two periodic scans; 0 stops them. The default is 10s.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="infoRefreshPeriod must be a duration such as 10s, and not negative"
	InfoRefreshPeriod *metav1.Duration `json:"infoRefreshPeriod,omitempty"`

	// InfoRefreshPause, when Enabled, keeps the exporter running but withdraws the nodes' reports.
	// +optional
	InfoRefreshPause Toggle `json:"infoRefreshPause,omitempty"`

	// Tolerations of the exporter's pods. There are none by default.
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// DefaultKubeletRootDir is where a kubelet keeps its files unless it is told otherwise.
const DefaultKubeletRootDir = "/var/lib/kubelet"

// KubeletAccess says how the exporter reaches the kubelet.
// +kubebuilder:validation:XValidation:rule="!has(self.stateFiles) || self.stateFiles != 'Disabled' || !(has(self.configFile) || has(self.configDir) || self.?configIsComplete.orValue(false))",message="with stateFiles Disabled no file of the kubelet is read; enable it, or remove configFile, configDir and configIsComplete"
type KubeletAccess struct {
	// RootDir is the kubelet's --root-dir. The default is /var/lib/kubelet.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/[^/]+)+/?$') && !(self + '/').contains('/../')",message="rootDir must be an absolute path below /, without '..'"
	RootDir string `json:"rootDir,omitempty"`

	// ConfigFile is the kubelet's --config. It counts only where the kubelet cannot be asked for its settings.
	// The default is config.yaml in rootDir, and /etc/kubernetes/kubelet.conf on OpenShift.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*)+$')",message="configFile must be the absolute path of a file, made of letters, digits and _@+.- and without '..'"
	ConfigFile string `json:"configFile,omitempty"`

	// ConfigDir is the kubelet's --config-dir, whose drop-ins override configFile.
	// The default is none, and /etc/openshift/kubelet.conf.d on OpenShift.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*){2,}/?$')",message="configDir must be an absolute path at least two levels below /, made of letters, digits and _@+.- and without '..'"
	ConfigDir string `json:"configDir,omitempty"`

	// ConfigIsComplete says that no flag of the kubelet, and no other drop-in, overrides the alignment
	// settings in configFile and configDir. Only then is a report from those files exact.
	// +optional
	ConfigIsComplete bool `json:"configIsComplete,omitempty"`

	// StateFiles, when Disabled, drops the containers that mount the kubelet's root directory. Prediction is then
	// cautious instead of exact, and a self-signed certificate cannot be pinned. The default is Enabled.
	// +optional
	StateFiles Toggle `json:"stateFiles,omitempty"`

	// SELinuxType is the type of the container that calls the kubelet's socket. The default is spc_t,
	// the only one that works on every distribution. OpenShift ignores it, and uses a narrow type.
	// +optional
	// +kubebuilder:validation:Enum=spc_t;container_device_plugin_t;container_t
	SELinuxType string `json:"seLinuxType,omitempty"`

	// InsecureSkipTLSVerify lets the exporter ask a kubelet whose serving certificate is neither
	// signed by the cluster's authority nor the self-signed one in its pki directory.
	// +optional
	InsecureSkipTLSVerify bool `json:"insecureSkipTLSVerify,omitempty"`
}

// EffectiveConfig is the group's Config with every default filled in.
func (g *NodeGroup) EffectiveConfig() NodeGroupConfig {
	var config NodeGroupConfig
	if g.Config != nil {
		g.Config.DeepCopyInto(&config)
	}
	fingerprinting := PodsFingerprintingExclusiveResources
	if g.DisablePodsFingerprinting != nil {
		fingerprinting = PodsFingerprintingEnabled
		if *g.DisablePodsFingerprinting {
			fingerprinting = PodsFingerprintingDisabled
		}
	}
	config.PodsFingerprinting = cmp.Or(config.PodsFingerprinting, fingerprinting)
	config.InfoRefreshMode = cmp.Or(config.InfoRefreshMode, InfoRefreshPeriodic)
	config.InfoRefreshPeriod = cmp.Or(config.InfoRefreshPeriod, &metav1.Duration{Duration: 10 * time.Second})
	config.InfoRefreshPause = cmp.Or(config.InfoRefreshPause, Disabled)
	return config
}

// EffectiveKubelet is the group's Kubelet with every default filled in.
func (g *NodeGroup) EffectiveKubelet() KubeletAccess {
	access := *cmp.Or(g.Kubelet, &KubeletAccess{})
	access.RootDir = cmp.Or(access.RootDir, DefaultKubeletRootDir)
	access.StateFiles = cmp.Or(access.StateFiles, Enabled)
	return access
}
