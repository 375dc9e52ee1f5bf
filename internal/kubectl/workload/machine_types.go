package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// instance is a VirtualMachineInstance, or the template for one.
type instance struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              instanceSpec `json:"spec"`
}

type instanceSpec struct {
	Domain       domain `json:"domain"`
	Architecture string `json:"architecture"`
	Networks     []struct {
		Multus *struct {
			NetworkName string `json:"networkName"`
		} `json:"multus"`
	} `json:"networks"`
	Volumes []struct {
		Name          string                                    `json:"name"`
		ContainerDisk *struct{}                                 `json:"containerDisk"`
		Claim         *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
		DataVolume    *reference                                `json:"dataVolume"`
	} `json:"volumes"`
	LivenessProbe  execProbe `json:"livenessProbe"`
	ReadinessProbe execProbe `json:"readinessProbe"`

	NodeSelector      map[string]string                 `json:"nodeSelector"`
	Affinity          *corev1.Affinity                  `json:"affinity"`
	Tolerations       []corev1.Toleration               `json:"tolerations"`
	Spread            []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	SchedulerName     string                            `json:"schedulerName"`
	PriorityClassName string                            `json:"priorityClassName"`
	ResourceClaims    []corev1.PodResourceClaim         `json:"resourceClaims"`
}

type execProbe struct {
	Exec *struct{} `json:"exec"`
}

type domain struct {
	CPU struct {
		Cores   int32 `json:"cores"`
		Sockets int32 `json:"sockets"`
		Threads int32 `json:"threads"`
		pinning
	} `json:"cpu"`
	Memory    guestMemory `json:"memory"`
	Resources struct {
		Requests                corev1.ResourceList `json:"requests"`
		Limits                  corev1.ResourceList `json:"limits"`
		OvercommitGuestOverhead bool                `json:"overcommitGuestOverhead"`
	} `json:"resources"`
	IOThreadsPolicy string    `json:"ioThreadsPolicy"`
	IOThreads       ioThreads `json:"ioThreads"`
	LaunchSecurity  struct {
		SEV *struct{} `json:"sev"`
		SNP *struct{} `json:"snp"`
	} `json:"launchSecurity"`
	Devices struct {
		passthrough
		Interfaces []struct {
			Model string    `json:"model"`
			SRIOV *struct{} `json:"sriov"`
			Passt *struct{} `json:"passtBinding"`
		} `json:"interfaces"`
		TPM *struct {
			Enabled *bool `json:"enabled"`
		} `json:"tpm"`
		Graphics         *bool `json:"autoattachGraphicsDevice"`
		PodInterface     *bool `json:"autoattachPodInterface"`
		SerialConsole    *bool `json:"autoattachSerialConsole"`
		LogSerialConsole *bool `json:"logSerialConsole"`
	} `json:"devices"`
}

type pinning struct {
	Dedicated       bool `json:"dedicatedCpuPlacement,omitempty"`
	IsolateEmulator bool `json:"isolateEmulatorThread,omitempty"`
}

type guestMemory struct {
	Guest     resource.Quantity `json:"guest,omitzero"`
	Hugepages struct {
		PageSize string `json:"pageSize,omitempty"`
	} `json:"hugepages,omitzero"`
}

type ioThreads struct {
	Count int32 `json:"supplementalPoolThreadCount,omitempty"`
}

type passthrough struct {
	GPUs        []hostDevice `json:"gpus,omitempty"`
	HostDevices []hostDevice `json:"hostDevices,omitempty"`
}

type hostDevice struct {
	// Resource is empty for a device that comes from a claim.
	Resource corev1.ResourceName `json:"deviceName,omitempty"`
}

type instanceTypeSpec struct {
	CPU struct {
		Guest           int32 `json:"guest"`
		Dedicated       bool  `json:"dedicatedCPUPlacement,omitempty"`
		IsolateEmulator bool  `json:"isolateEmulatorThread,omitempty"`
	} `json:"cpu"`
	Memory struct {
		guestMemory
		OvercommitPercent int64 `json:"overcommitPercent,omitempty"`
	} `json:"memory"`
	passthrough
	IOThreads     ioThreads         `json:"ioThreads,omitzero"`
	NodeSelector  map[string]string `json:"nodeSelector,omitempty"`
	SchedulerName string            `json:"schedulerName,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

type virtualMachineSpec struct {
	Running      bool       `json:"running"`
	RunStrategy  string     `json:"runStrategy"`
	InstanceType *reference `json:"instancetype"`
	Template     instance   `json:"template"`
}
