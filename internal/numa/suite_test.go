package numa_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
)

func TestNUMA(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "NUMA model")
}

const (
	gi  = int64(1) << 30
	gpu = corev1.ResourceName("example.com/gpu")
)

// host builds a report. It starts as an idle single-numa-node machine with
// pinned CPUs, whose zones have 8 two-thread cores, one reserved, and 32Gi.
type host struct{ *numa.Report }

func zones(n int) host {
	r := &numa.Report{Node: "worker", Config: numa.Config{TopologyPolicy: numa.PolicySingleNUMANode, CPUPolicy: numa.CPUPolicyStatic}}
	for id := range n {
		cores := numa.CoreGroup{Socket: id, Cache: id}
		for cpu := id * 16; cpu < (id+1)*16; cpu += 2 {
			cores.Cores = append(cores.Cores, numa.CPUSetOf(cpu, cpu+1))
		}
		r.Reserved = r.Reserved.Union(cores.Cores[0])
		r.Zones = append(r.Zones, numa.Zone{
			ID: id, Cores: []numa.CoreGroup{cores},
			Memory: []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: 33 * gi, Allocatable: 32 * gi, Free: 32 * gi}},
		})
	}
	return host{r}
}

func (h host) with(change func(*numa.Report)) host {
	change(h.Report)
	return h
}

func (h host) policy(p numa.Policy) host {
	return h.with(func(r *numa.Report) { r.Config.TopologyPolicy = p })
}

func (h host) podScope() host {
	return h.with(func(r *numa.Report) { r.Config.TopologyScope = numa.ScopePod })
}

func (h host) pinMemory() host {
	return h.with(func(r *numa.Report) { r.Config.MemoryPolicy = numa.MemoryPolicyStatic })
}

func (h host) option(name string) host {
	return h.with(func(r *numa.Report) { r.Config.CPUOptions = map[string]string{name: "true"} })
}

func (h host) version(v string) host { return h.with(func(r *numa.Report) { r.Config.Version = v }) }

// free leaves each zone this many CPUs. Pod "filler-N" holds the rest of zone N.
func (h host) free(cpus ...int) host {
	for id, n := range cpus {
		held := numa.CPUSetOf(h.Zones[id].CPUs().Without(h.Reserved).IDs()[n:]...)
		h.Pods = append(h.Pods, numa.Holding{
			UID: types.UID(fmt.Sprint("filler-", id)), Containers: []numa.ContainerHolding{{Name: "app", CPUs: held}},
		})
	}
	return h
}

func (h host) gpus(groups ...numa.DeviceGroup) host {
	return h.with(func(r *numa.Report) { r.Devices = []numa.DevicePool{{Resource: gpu, Groups: groups}} })
}

func in(zone, healthy int) numa.DeviceGroup {
	return numa.DeviceGroup{Zones: numa.MaskOf(zone), Healthy: healthy}
}

// node goes through the NodeResourceTopology, as the scheduler's does.
func (h host) node() *numa.Node {
	n, err := numa.AsPublished(h.Report)
	if err != nil {
		panic(err)
	}
	return n
}

// spec builds a Guaranteed pod from containers such as "app 4 memory=2Gi": a name, CPUs, and
// other limits. Names that begin with "init" or "sidecar" make such containers.
func spec(containers ...string) *corev1.Pod {
	p := &corev1.Pod{}
	for _, text := range containers {
		words := strings.Fields(text)
		limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(words[1]), corev1.ResourceMemory: resource.MustParse("1Gi")}
		for _, word := range words[2:] {
			name, amount, _ := strings.Cut(word, "=")
			limits[corev1.ResourceName(name)] = resource.MustParse(amount)
		}
		c := corev1.Container{Name: words[0], Resources: corev1.ResourceRequirements{Limits: limits}}
		if strings.HasPrefix(c.Name, "sidecar") {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		if c.RestartPolicy != nil || strings.HasPrefix(c.Name, "init") {
			p.Spec.InitContainers = append(p.Spec.InitContainers, c)
		} else {
			p.Spec.Containers = append(p.Spec.Containers, c)
		}
	}
	return p
}

func pod(containers ...string) *numa.Pod { return numa.NewPod(spec(containers...)) }

func budgeted(cpu, memory string, containers ...string) *numa.Pod {
	p := spec(containers...)
	total := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	p.Spec.Resources = &corev1.ResourceRequirements{Requests: total, Limits: total}
	return numa.NewPod(p)
}
