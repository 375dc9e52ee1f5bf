package exporter

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/kubelet"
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

// sources are the accounts of the kubelet's configuration, best first.
type sources struct {
	configz configFile
	file    configFile
	// stated is what the operator or the user says that the kubelet should run.
	stated numa.Config

	kubeletStart time.Time
	allocatable  *podresourcesv1.AllocatableResourcesResponse
}

// choose returns the best account that the kubelet's behaviour bears out, and what is still in doubt about it.
func (s *sources) choose() (config numa.Config, inexact string) {
	if s.configz.Values != nil {
		return from(sourceConfigz, *s.configz.Values), ""
	}
	fileProblem := s.fileProblem()
	if fileProblem == "" {
		return from(sourceFile, *s.file.Values), ""
	}
	statedProblem := s.statedProblem()
	if statedProblem == "" {
		if cpu, _ := kubelet.RunningPolicies(s.allocatable); cpu == numa.CPUPolicyStatic && s.stated.CPUPolicy == "" {
			inexact = "the CPU manager's options are not known"
		}
		return s.stated, inexact
	}
	return numa.Config{Source: sourceNone, TopologyPolicy: numa.PolicyUnknown}, fmt.Sprintf(
		"the kubelet's configuration is not known (/configz: %s) (its file: %s) (the pool's ConfigMap: %s)",
		s.configz.Problem, fileProblem, statedProblem)
}

func (s *sources) fileProblem() string {
	switch file := s.file.Values; {
	case file == nil:
		return s.file.Problem
	case s.file.Modified.After(s.kubeletStart):
		return "it has changed since the kubelet started; restart the kubelet"
	default:
		return s.contradiction(cmp.Or(file.CPUPolicy, numa.CPUPolicyNone), cmp.Or(file.MemoryPolicy, numa.MemoryPolicyNone))
	}
}

func (s *sources) statedProblem() string {
	if s.stated.TopologyPolicy == "" {
		return "it gives no topologyManagerPolicy"
	}
	return s.contradiction(s.stated.CPUPolicy, s.stated.MemoryPolicy)
}

// contradiction catches an account that the kubelet's flags override, or that the node does not run yet.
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
