package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// perZone gives all zones one of the usual values, or each zone one of those or of the rare ones.
func perZone[T any](d dice, zones int, usual []T, rare ...T) machine.PerZone[T] {
	if d.chance(50) {
		return machine.Each(pick(d, usual...))
	}
	var values []T
	for range zones {
		values = append(values, pick(d, append(rare, usual...)...))
	}
	return machine.ByZone(values...)
}

func amounts(texts ...string) (list []resource.Quantity) {
	for _, text := range texts {
		list = append(list, resource.MustParse(text))
	}
	return list
}

// group has valid hardware, and settings that a kubelet may refuse.
func (d dice) group(name string) fleet.Group {
	for {
		g := d.hardware(name)
		if g.Validate() == nil {
			g.Kubelet = d.settings(&g)
			return g
		}
	}
}

func (d dice) hardware(name string) fleet.Group {
	zones := pick(d, 1, 2, 2, 2, 3, 4, 4, 6, 9)
	g := fleet.Group{
		Name: name, Count: 1 + d.IntN(3), Pool: pick(d, "", name), Zones: zones, Sockets: pick(d, 0, 0, 1, 2),
		CoresPerZone: perZone(d, zones, []int{2, 3, 4, 6}, 0, 1), ThreadsPerCore: perZone(d, zones, []int{1, 2, 2, 4}),
		CPUNumbering:  pick(d, "", "", machine.ThreadsTogether, machine.ZonesInTurn),
		MemoryPerZone: perZone(d, zones, amounts("16Gi", "24Gi", "32767912Ki"), amounts("0")...),
	}
	if d.chance(30) {
		g.SingleThreadCoresPerZone = perZone(d, zones, []int{1, 2}, 0)
	}
	if d.chance(40) {
		g.CoresPerL3 = perZone(d, zones, []int{1, 2, 3, 4}, 0)
	}
	if d.chance(50) {
		g.HugepagesPerZone = machine.Pools{
			"hugepages-1Gi": perZone(d, zones, amounts("0", "3Gi"), amounts("0", "0")...), "hugepages-2Mi": perZone(d, zones, amounts("0", "510Mi")),
		}
	}
	if d.chance(20) {
		g.EphemeralStorage = new(pick(d, amounts("100Gi", "1876250264Ki")...))
	}
	if d.chance(60) {
		g.DevicesPerZone = machine.Counts{"example.com/gpu": perZone(d, zones, []int{1, 4}, 0, 0), "example.com/nic": perZone(d, zones, []int{8}, 0)}
	}
	if d.chance(30) {
		g.DevicesWithoutZone = map[string]int{pick(d, "example.com/gpu", "example.com/fpga"): 2}
	}
	if d.chance(20) {
		g.Distances = d.distances(zones)
	}
	return g
}

func (d dice) distances(zones int) [][]int {
	rows := make([][]int, zones)
	for zone := range rows {
		for range zones {
			rows[zone] = append(rows[zone], pick(d, 11, 20, 32))
		}
		rows[zone][zone] = 10
	}
	return rows
}

// some gives each name a value, by that chance.
func some[T any](d dice, percent int, names []string, values ...T) map[string]T {
	chosen := map[string]T{}
	for _, name := range names {
		if d.chance(percent) {
			chosen[name] = pick(d, values...)
		}
	}
	return chosen
}

func (d dice) settings(g *fleet.Group) v1beta1.KubeletConfiguration {
	c := v1beta1.KubeletConfiguration{
		TopologyManagerPolicy:        pick(d, "", "none", "best-effort", "restricted", "single-numa-node"),
		TopologyManagerScope:         pick(d, "", "container", "pod"),
		TopologyManagerPolicyOptions: some(d, 20, []string{"prefer-closest-numa-nodes"}, "true", "true", "false", "yes"),
		CPUManagerPolicy:             pick(d, "", "static", "static", "static"),
		MaxPods:                      pick[int32](d, 0, 0, 250), PodsPerCore: pick[int32](d, 0, 0, 0, 10),
		FeatureGates: some(d, 8, []string{numa.GatePodLevelManagers, numa.GateResizeCPUs, "CPUManagerPolicyBetaOptions", "MemoryQoS"}, true, false),
	}
	if g.Zones > 8 && d.chance(80) || d.chance(5) {
		c.TopologyManagerPolicyOptions["max-allowable-numa-nodes"] = pick(d, "16", "16", "9", "8", "4")
	}
	if c.CPUManagerPolicy == "static" || d.chance(10) {
		c.CPUManagerPolicyOptions = some(d, 20, []string{
			"full-pcpus-only", "distribute-cpus-across-numa", "distribute-cpus-across-cores", "align-by-socket",
			"prefer-align-cpus-by-uncorecache", "strict-cpu-reservation",
		}, "true", "true", "true", "false")
		c.FeatureGates["CPUManagerPolicyAlphaOptions"] = d.chance(85)
	}
	if d.chance(20) {
		c.CPUManagerReconcilePeriod.Duration = 5e9
	}
	if d.chance(5) {
		c.LocalStorageCapacityIsolation = new(false)
	}
	d.reserve(g, &c)
	return c
}

func (d dice) reserve(g *fleet.Group, c *v1beta1.KubeletConfiguration) {
	cpus := len(fleet.Hardware(g).CPUs())
	c.SystemReserved = some(d, 60, []string{"cpu"}, "500m", "1", "2", "3", strconv.Itoa(1+d.IntN(cpus)))
	c.KubeReserved = some(d, 50, []string{"cpu"}, "80m", "1", "1500m")
	if d.chance(30) {
		c.ReservedSystemCPUs = fmt.Sprintf("0,%d", d.IntN(cpus+1))
	}
	if d.chance(30) {
		c.KubeReserved["ephemeral-storage"], c.KubeReserved["pid"] = "1Gi", "1000"
	}
	if d.chance(50) {
		d.reserveByZone(g, c)
		return
	}
	c.SystemReserved["memory"] = pick(d, "0", "1Gi", "1500M")
	if d.chance(50) {
		c.EvictionHard = some(d, 60, []string{"memory.available", "nodefs.available", "imagefs.available"}, "50Mi", "1Gi", "5%", "7.5%", "0%", "100%")
		c.MergeDefaultEvictionSettings = new(d.chance(30))
	}
}

// reserveByZone mostly makes the zones' reservations add up, with the default threshold.
func (d dice) reserveByZone(g *fleet.Group, c *v1beta1.KubeletConfiguration) {
	c.MemoryManagerPolicy = pick(d, "Static", "Static", "Static", "None")
	total := resource.MustParse(pick(d, "-100Mi", "-100Mi", "-100Mi", "-100Mi", "-100Mi", "0"))
	for _, zone := range g.Machine().Zones {
		if zone.Memory > 0 && (len(c.ReservedMemory) == 0 || d.chance(40)) {
			amount := resource.MustParse(pick(d, "1Gi", "1100Mi", "1200M"))
			total.Add(amount)
			c.ReservedMemory = append(c.ReservedMemory, v1beta1.MemoryReservation{NumaNode: int32(zone.ID), Limits: corev1.ResourceList{"memory": amount}})
		}
	}
	c.KubeReserved["memory"] = total.String()
}
