package exporter

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

// The values of [numa.Config.Source].
const (
	sourceConfigz   = "configz"
	sourceFile      = "file"
	sourceConfigMap = "configmap"
	sourceFlags     = "flags"
	sourceNone      = "none"
)

// sources are the places from which the kubelet's configuration can be learned.
type sources struct {
	configz configFile
	file    configFile
	// fileComplete says that, according to the user, nothing overrides the file and its drop-ins.
	fileComplete bool
	// stated is what the operator or the user says that the kubelet should run.
	stated numa.Config
	// earlier is what another exporter process has published in this run of the kubelet.
	// It keeps the node schedulable when a new pod, or an edit of the group, loses a source.
	earlier numa.Config

	kubeletStart time.Time
	allocatable  *podresourcesv1.AllocatableResourcesResponse
}

// choose returns the most reliable configuration that agrees with the kubelet's behaviour, and why it may be wrong.
func (s *sources) choose() (config numa.Config, inexact string) {
	if s.configz.Values != nil {
		return from(sourceConfigz, *s.configz.Values), ""
	}
	const inherited = "the kubelet's settings are those of an earlier report, and will be lost when it restarts "
	fileProblem, statedProblem := s.fileProblem(), s.statedProblem()
	causes := fmt.Sprintf("(/configz: %s)", s.configz.Problem)
	if fileProblem != "" {
		causes += fmt.Sprintf(" (its file: %s)", fileProblem)
	}
	switch {
	case fileProblem == "" && s.fileComplete && s.file.Doubt == "":
		return from(sourceFile, *s.file.Values), ""
	case s.earlier.Source == sourceConfigz, s.earlier.Source == sourceFile && fileProblem != "":
		return s.earlier, inherited + causes
	case fileProblem == "":
		return s.fromDoubtfulFile(causes)
	case statedProblem == "":
		return s.stated, s.statedDoubt() + " " + causes
	}
	return numa.Config{Source: sourceNone, TopologyPolicy: numa.PolicyUnknown},
		fmt.Sprintf("the kubelet's configuration is not known %s (the pool's ConfigMap: %s)", causes, statedProblem)
}

func (s *sources) fromDoubtfulFile(causes string) (numa.Config, string) {
	if s.file.Doubt == "" {
		return from(sourceFile, *s.file.Values), "the kubelet's settings come from its file, which flags and drop-ins can override " + causes +
			"; name any drop-ins with the group's kubelet.configDir, and if no flag overrides them, set kubelet.configIsComplete"
	}
	if s.earlier.Source == sourceFile {
		return s.earlier, s.file.Doubt
	}
	return from(sourceFile, *s.file.Values), s.file.Doubt
}

func (s *sources) statedDoubt() string {
	if s.stated.Source == sourceConfigMap {
		return "the kubelet's settings come from the pool's ConfigMap, which can differ from what the node runs"
	}
	if cpu, _ := kubelet.RunningPolicies(s.allocatable); cpu == numa.CPUPolicyStatic && s.stated.CPUPolicy == "" {
		return "the kubelet's settings come from the exporter's flags, and the CPU manager's options are not known"
	}
	return "the kubelet's settings come from the exporter's flags, which can differ from what the node runs"
}

func (s *sources) fileProblem() string {
	switch {
	case s.file.Values == nil:
		return cmp.Or(s.file.Problem, "it was not read")
	case s.file.Modified.After(s.kubeletStart):
		return "it has changed since the kubelet started; restart the kubelet"
	}
	if found := s.contradictsDefaulted(s.file.Values); found != "" {
		return found + "; name its drop-ins with the group's kubelet.configDir, and move flags into one of them"
	}
	return ""
}

// contradictsDefaulted takes an unset policy as the kubelet's default.
func (s *sources) contradictsDefaulted(config *numa.Config) string {
	return s.contradiction(cmp.Or(config.CPUPolicy, numa.CPUPolicyNone), cmp.Or(config.MemoryPolicy, numa.MemoryPolicyNone))
}

func (s *sources) statedProblem() string {
	if s.stated.TopologyPolicy == "" {
		return "it gives no topologyManagerPolicy"
	}
	if s.stated.Source == sourceConfigMap {
		return s.contradictsDefaulted(&s.stated)
	}
	return s.contradiction(s.stated.CPUPolicy, s.stated.MemoryPolicy)
}

// contradiction detects a configuration that the kubelet's flags override, or that the node does not run yet.
func (s *sources) contradiction(cpu, memory string) string {
	runningCPU, runningMemory := kubelet.RunningPolicies(s.allocatable)
	var found []string
	if cpu != "" && cpu != runningCPU {
		found = append(found, fmt.Sprintf("it has cpuManagerPolicy %s but the kubelet runs %s", cpu, runningCPU))
	}
	if memory != "" && memory != runningMemory {
		found = append(found, fmt.Sprintf("it has memoryManagerPolicy %s but the kubelet runs %s", memory, runningMemory))
	}
	return strings.Join(found, ", ")
}

// stated lays the topology flags over the --config file, and that over the environment.
func (o *Options) stated(configMap numa.Config) numa.Config {
	config := from(sourceConfigMap, configMap)
	if o.Policy != "" || configMap.TopologyPolicy == "" {
		config.Source = sourceFlags
	}
	config.TopologyPolicy = cmp.Or(numa.Policy(o.Policy), configMap.TopologyPolicy, numa.Policy(o.envPolicy))
	config.TopologyScope = cmp.Or(numa.Scope(o.Scope), configMap.TopologyScope, numa.Scope(o.envScope))
	return config
}

func from(source string, config numa.Config) numa.Config {
	config.Source = source
	return config
}
