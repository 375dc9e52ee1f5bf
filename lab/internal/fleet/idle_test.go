package fleet_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/version"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

var (
	groups = flag.Int("groups", 400, "how many random groups to try")
	seed   = flag.Uint64("seed", 1, "seed of the random groups")
)

// boot starts the kubelet's own managers on one of the group's machines, and reads them with the exporter's code.
func boot(g *fleet.Group) (*machine.Idle, error) {
	dir := Must(os.MkdirTemp(process.ScratchParent(), "idle-"))
	defer os.RemoveAll(dir)
	k, err := managers.New(fleet.Hardware(g), &g.Kubelet, dir)
	if err != nil {
		return nil, err
	}
	for name, devices := range fleet.Devices(g) {
		Expect(k.SetDevices(name, devices)).To(Succeed())
	}
	Expect(k.Machine().WriteSysfs(filepath.Join(dir, "sys"))).To(Succeed())
	stateFile := func(name string) []byte {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // without it the report is inexact, and so differs
		return content
	}
	s := kubelet.Snapshot{
		Machine: Must(kubelet.ReadMachine(os.DirFS(filepath.Join(dir, "sys")))), Config: Must(kubelet.ParseConfig(Must(json.Marshal(k.Config())))),
		List: k.List(), Allocatable: k.Allocatable(),
		State: Must(kubelet.ParseState(stateFile(managers.CPUStateFile), stateFile(managers.MemoryStateFile), stateFile(managers.DeviceStateFile))),
	}
	s.NodeCapacity, s.NodeAllocatable = k.Resources()
	s.Config.Version, s.Config.Source = kubeletVersion, "configz"
	report, err := s.Report()
	if err != nil {
		return nil, err
	}
	report.Exporter = version.Version
	return &machine.Idle{Report: report, Capacity: s.NodeCapacity, Allocatable: s.NodeAllocatable}, nil
}

var kubeletVersion string

var _ = BeforeSuite(func() { kubeletVersion = Must(assets.KubernetesVersion()) })

// published is all that a cluster sees of a machine, by name.
func published(report *numa.Report, capacity, allocatable corev1.ResourceList) map[string]string {
	topology := Must(numa.Encode(report))
	seen := map[string]string{"zones": string(Must(json.Marshal(topology.Zones)))}
	for _, attribute := range topology.Attributes {
		seen[attribute.Name] = attribute.Value
	}
	for field, list := range map[string]corev1.ResourceList{"capacity": capacity, "allocatable": allocatable} {
		for name, amount := range list {
			seen[field+" "+string(name)] = fmt.Sprint(amount.MilliValue())
		}
	}
	return seen
}

func shown(idle *machine.Idle) map[string]string {
	return published(idle.Report, idle.Capacity, idle.Allocatable)
}

func describe(g *fleet.Group) func() string {
	return func() string { return string(Must(fleet.Fleet{*g}.YAML())) }
}

var _ = Describe("an idle machine of a random group", func() {
	It("is refused where the kubelet's managers refuse it, and otherwise has their report and resources", func() {
		d, counts := dice{rand.New(rand.NewPCG(*seed, 0))}, map[string]int{}
		for range *groups {
			g := d.group("random")
			idle, err := g.Machine().Idle()
			if err != nil {
				Expect(boot(&g)).Error().To(HaveOccurred(), "%v\n%s", err, describe(&g)())
				counts["refused"]++
				continue
			}
			booted, err := boot(&g)
			Expect(err).NotTo(HaveOccurred(), describe(&g))
			Expect(shown(idle)).To(BeComparableTo(shown(booted)), describe(&g))
			counts[idle.Report.Config.MemoryPolicy]++
			if g.Kubelet.CPUManagerPolicy == numa.CPUPolicyStatic && g.Kubelet.ReservedSystemCPUs == "" {
				counts["CPUs picked"]++
			}
		}
		AddReportEntry("groups", counts)
		Expect(counts).To(And(HaveLen(4), HaveEach(BeNumerically(">", *groups/20))))
	})

	It("is found again from its Node and its report", func() {
		d := dice{rand.New(rand.NewPCG(*seed, 1))}
		for range *groups {
			g := d.group("random")
			if idle, err := g.Machine().Idle(); err == nil {
				found, err := machine.Of(new(g.Node("random-0", idle)), idle.Report)
				Expect(err).NotTo(HaveOccurred(), describe(&g))
				Expect(shown(Must(found.Idle()))).To(BeComparableTo(shown(idle)), describe(&g))
			}
		}
	})
})
