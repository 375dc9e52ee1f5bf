package managers

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubelet/config/v1beta1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	kubeletv1beta1 "k8s.io/kubernetes/pkg/kubelet/apis/config/v1beta1"
	"k8s.io/kubernetes/pkg/kubelet/apis/config/validation"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	evictionapi "k8s.io/kubernetes/pkg/kubelet/eviction/api"
	"k8s.io/utils/cpuset"
)

// settings is a configuration after the steps that the kubelet takes between
// reading its file and building its managers.
type settings struct {
	effective    *v1beta1.KubeletConfiguration
	config       kubeletconfig.KubeletConfiguration
	gates        featuregate.FeatureGate // nil for the defaults
	reservedCPUs cpuset.CPUSet
	capacity     corev1.ResourceList
	reservation  corev1.ResourceList
}

func resolve(machine Machine, given *v1beta1.KubeletConfiguration) (*settings, error) {
	s := &settings{effective: given.DeepCopy(), capacity: machine.capacity()}
	if s.effective == nil {
		s.effective = &v1beta1.KubeletConfiguration{}
	}
	// Defaulting panics on an unknown gate, so gates come first.
	for _, step := range []func(Machine) error{s.readGates, s.setDefaults, s.reserveCPUs, s.validate, s.reserve} {
		if err := step(machine); err != nil {
			return nil, err
		}
	}
	pods := int64(s.config.MaxPods)
	if s.config.PodsPerCore > 0 {
		pods = min(pods, int64(s.config.PodsPerCore)*s.capacity.Cpu().Value())
	}
	s.capacity[corev1.ResourcePods] = *resource.NewQuantity(pods, resource.DecimalSI)
	return s, nil
}

func (s *settings) readGates(Machine) error {
	if len(s.effective.FeatureGates) == 0 {
		return nil
	}
	gates := utilfeature.DefaultMutableFeatureGate.DeepCopy()
	if err := gates.SetFromMap(s.effective.FeatureGates); err != nil {
		return fmt.Errorf("featureGates: %w", err)
	}
	s.gates = gates
	return nil
}

func (s *settings) setDefaults(Machine) error {
	c := s.effective
	kubeletv1beta1.SetObjectDefaults_KubeletConfiguration(c)
	if c.EvictionHard == nil || *c.MergeDefaultEvictionSettings {
		thresholds := maps.Clone(eviction.DefaultEvictionHard)
		maps.Copy(thresholds, c.EvictionHard)
		c.EvictionHard = thresholds
	}
	if !*c.LocalStorageCapacityIsolation {
		delete(s.capacity, corev1.ResourceEphemeralStorage)
	}
	return nil
}

// reserveCPUs lets an explicit set of CPUs replace the reserved amounts.
func (s *settings) reserveCPUs(machine Machine) (err error) {
	c := s.effective
	if s.reservedCPUs, err = parseCPUs(c.ReservedSystemCPUs, cpuset.New(machine.CPUs()...)); err != nil {
		return fmt.Errorf("reservedSystemCPUs: %w", err)
	}
	if s.reservedCPUs.IsEmpty() {
		return nil
	}
	delete(c.KubeReserved, "cpu")
	if c.SystemReserved == nil {
		c.SystemReserved = map[string]string{}
	}
	c.SystemReserved["cpu"] = strconv.Itoa(s.reservedCPUs.Size())
	return nil
}

// A range such as 0-9999999999 would take all memory to expand.
var hugeCPUID = regexp.MustCompile(`\d{6,}`)

func parseCPUs(list string, online cpuset.CPUSet) (cpuset.CPUSet, error) {
	if !hugeCPUID.MatchString(list) {
		cpus, err := cpuset.Parse(list)
		if err != nil {
			return cpus, fmt.Errorf("%q is not a CPU list such as \"0-1,16\"", list)
		}
		if cpus.IsSubsetOf(online) {
			return cpus, nil
		}
	}
	return cpuset.New(), fmt.Errorf("%q names CPUs that the machine lacks; it has %s", list, online)
}

func (s *settings) validate(Machine) error {
	err := kubeletv1beta1.Convert_v1beta1_KubeletConfiguration_To_config_KubeletConfiguration(s.effective, &s.config, nil)
	if err != nil {
		return err
	}
	// These two are checked against the host's cgroups, which play no part here.
	s.config.FailCgroupV1, s.config.SingleProcessOOMKill = false, nil
	return validation.ValidateKubeletConfiguration(&s.config, utilfeature.DefaultMutableFeatureGate)
}

// reserve adds up what the system, the kubelet and hard eviction keep from pods.
func (s *settings) reserve(Machine) error {
	s.reservation = corev1.ResourceList{}
	add := func(name corev1.ResourceName, amount resource.Quantity) {
		if _, known := s.capacity[name]; known && !amount.IsZero() {
			amount.Add(s.reservation[name])
			s.reservation[name] = amount
		}
	}
	for field, list := range map[string]map[string]string{"systemReserved": s.config.SystemReserved, "kubeReserved": s.config.KubeReserved} {
		for name, text := range list {
			amount, err := parseReserved(name, text)
			if err != nil {
				return fmt.Errorf("%s.%s: %w", field, name, err)
			}
			add(corev1.ResourceName(name), amount)
		}
	}
	thresholds, err := eviction.ParseThresholdConfig(nil, s.config.EvictionHard, nil, nil, nil)
	if err != nil {
		return fmt.Errorf("evictionHard: %w", err)
	}
	for _, threshold := range thresholds {
		if name, reserves := evictionReserves[threshold.Signal]; reserves {
			capacity := s.capacity[name]
			add(name, *evictionapi.GetThresholdQuantity(threshold.Value, &capacity))
		}
	}
	for name, reserved := range s.reservation {
		if capacity := s.capacity[name]; reserved.Cmp(capacity) > 0 {
			return fmt.Errorf("systemReserved, kubeReserved and evictionHard keep %s of %s, but the machine has %s", &reserved, name, &capacity)
		}
	}
	return nil
}

var evictionReserves = map[evictionapi.Signal]corev1.ResourceName{
	evictionapi.SignalMemoryAvailable: corev1.ResourceMemory,
	evictionapi.SignalNodeFsAvailable: corev1.ResourceEphemeralStorage,
}

func parseReserved(name, text string) (resource.Quantity, error) {
	if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, name) {
		return resource.Quantity{}, errors.New("only cpu, memory, ephemeral-storage and pid can be reserved")
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil || amount.Sign() < 0 {
		return amount, fmt.Errorf("%q is not an amount such as 500m or 1Gi", text)
	}
	return amount, nil
}

// allocatable is what remains for pods, devices apart.
func (s *settings) allocatable() corev1.ResourceList {
	allocatable := s.capacity.DeepCopy()
	take := func(name corev1.ResourceName, amount resource.Quantity) {
		left := allocatable[name]
		left.Sub(amount)
		if left.Sign() < 0 {
			left.Set(0)
		}
		allocatable[name] = left
	}
	for name, amount := range s.reservation {
		take(name, amount)
	}
	for name, amount := range s.capacity {
		if corehelper.IsHugePageResourceName(name) {
			take(corev1.ResourceMemory, amount)
		}
	}
	return allocatable
}

// The managers read feature gates from one variable for the whole process.
var processGates sync.RWMutex

// enter puts these settings' feature gates in force until leave is called.
// Kubelets with the default gates run side by side; any other runs alone.
func (s *settings) enter() (leave func()) {
	if s.gates == nil {
		processGates.RLock()
		return processGates.RUnlock
	}
	processGates.Lock()
	defaults := utilfeature.DefaultFeatureGate
	utilfeature.DefaultFeatureGate = s.gates
	return func() {
		utilfeature.DefaultFeatureGate = defaults
		processGates.Unlock()
	}
}
