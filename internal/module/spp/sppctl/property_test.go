package sppctl_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var (
	nics    = []v1.Port{"phy:0", "phy:1"}
	virtual = []v1.Port{"ring:0", "ring:1", "vhost:0", "vhost:1"}
)

// topology is a valid declaration, in two orders, and the paths that it describes.
type topology struct {
	state, shuffled sppctl.State
	paths           []string
	// ports are an nfv's resources.
	ports []v1.Port
}

// dice keep most of their throws from one topology to the next, so that the two have much in common.
type dice struct {
	*rapid.T
	thrown map[string]int
}

func (d dice) throw(sides int, name ...any) int {
	key := fmt.Sprint(name...)
	if _, known := d.thrown[key]; !known || rapid.IntRange(0, 5).Draw(d.T, "again") == 5 {
		d.thrown[key] = rapid.IntRange(0, 839).Draw(d.T, key)
	}
	return d.thrown[key] % sides
}

func shuffle[T any](d dice, items []T) []T { return rapid.Permutation(items).Draw(d.T, "order") }

func drawNfv(d dice) (t topology) {
	var entry v1.Nfv
	for _, port := range virtual {
		if d.throw(4, "has ", port) != 3 {
			entry.Resources = append(entry.Resources, port)
		}
	}
	ports := slices.Concat(nics, entry.Resources)
	for _, src := range ports {
		if dst := slices.Concat(nics, virtual)[d.throw(6, "from ", src)]; slices.Contains(ports, dst) && d.throw(5, "patched ", src) != 4 {
			entry.Patches, t.paths = append(entry.Patches, v1.Patch{Src: src, Dst: dst}), append(t.paths, string(src+">"+dst))
		}
	}
	t.ports, t.state = entry.Resources, sppctl.DeclaredNfv(&entry)
	t.shuffled = sppctl.DeclaredNfv(&v1.Nfv{Resources: shuffle(d, entry.Resources), Patches: shuffle(d, entry.Patches)})
	return t
}

func drawComponents(types ...v1.ComponentType) func(dice) topology {
	return func(d dice) (t topology) {
		var components []v1.Component
		var table []v1.ClassifierEntry
		for _, port := range slices.Concat(nics, virtual) { // whom each falls to
			d.throw(3, "rx"+string(port))
			d.throw(3, "tx"+string(port))
		}
		for _, name := range []string{"a", "b", "c"} {
			if d.throw(5, "runs ", name) == 4 {
				continue
			}
			c := v1.Component{Name: name, Core: int32(2 + d.throw(3, "core ", name)), Type: types[d.throw(len(types), "type ", name)]}
			c.RxPort = drawPorts(d, c, "rx", map[v1.ComponentType]int{v1.ComponentMerge: 6})
			c.TxPort = drawPorts(d, c, "tx", map[v1.ComponentType]int{v1.ComponentClassifier: 6, v1.ComponentMirror: 2})
			rows := drawEntries(d, c)
			components, table, t.paths = append(components, c), append(table, rows...), append(t.paths, pathsOf(c, rows)...)
		}
		t.state, t.shuffled = sppctl.DeclaredComponents(components, table), sppctl.DeclaredComponents(shuffle(d, components), shuffle(d, table))
		return t
	}
}

// drawPorts gives a component those that fall to it, up to its limit. Each falls to one component in each direction.
func drawPorts(d dice, c v1.Component, direction string, limits map[v1.ComponentType]int) (ports []v1.Attachment) {
	tags := []v1.VLAN{{}, {Operation: v1.VLANDel}, {Operation: v1.VLANAdd, ID: 7}, {Operation: v1.VLANAdd, ID: 7, PCP: 3}}
	if c.Type == v1.ComponentMirror {
		tags = tags[:1]
	}
	for i, port := range slices.Concat(nics, virtual) {
		if string("abc"[(i+d.thrown[direction+string(port)])%3]) == c.Name && len(ports) < max(limits[c.Type], 1) {
			ports = append(ports, v1.Attachment{Port: port, VLAN: tags[d.throw(len(tags), "tag ", direction, port)]})
		}
	}
	return ports
}

func drawEntries(d dice, c v1.Component) (rows []v1.ClassifierEntry) {
	choices := []v1.ClassifierEntry{
		{Type: v1.ClassifyMAC, Value: "FA:16:3E:00:00:01"}, {Type: v1.ClassifyMAC, Value: v1.DefaultMAC},
		{Type: v1.ClassifyVLAN, VLAN: 44, Value: "fa:16:3e:00:00:01"}, {Type: v1.ClassifyVLAN, VLAN: 45, Value: v1.DefaultMAC}, {},
	}
	for _, out := range c.TxPort {
		if row := choices[d.throw(len(choices), "entry ", out.Port)]; c.Type == v1.ComponentClassifier && row.Type != "" {
			row.Port = out.Port
			rows = append(rows, row)
		}
	}
	return rows
}

// pathsOf writes them as the stand-in does.
func pathsOf(c v1.Component, rows []v1.ClassifierEntry) (paths []string) {
	if c.Type == v1.ComponentMirror && len(c.TxPort) != 2 {
		return nil
	}
	end := func(a v1.Attachment) string {
		return string(a.Port) + map[string]string{v1.VLANDel: "-tag", v1.VLANAdd: fmt.Sprintf("+%d.%d", a.VLAN.ID, a.VLAN.PCP)}[a.VLAN.Operation]
	}
	for _, in := range c.RxPort {
		for _, out := range c.TxPort {
			path := fmt.Sprintf("%s>%s@%d/%s>%s", end(in), c.Name, c.Core, c.Type, end(out))
			if c.Type != v1.ComponentClassifier {
				paths = append(paths, path)
			} else if i := slices.IndexFunc(rows, func(row v1.ClassifierEntry) bool { return row.Port == out.Port }); i >= 0 {
				address := strings.NewReplacer("FA", "fa", "3E", "3e", v1.DefaultMAC, "00:00:00:00:00:01").Replace(rows[i].Value)
				paths = append(paths, path+" for "+strings.TrimPrefix(fmt.Sprint(rows[i].VLAN, "/", address), "0/"))
			}
		}
	}
	return paths
}

// mustInterrupt reports whether an nfv has to delete a port or reset its patches, which stops every path.
func mustInterrupt(from, to topology) bool {
	lost := func(path string) bool {
		src, _, _ := strings.Cut(path, ">")
		return !slices.ContainsFunc(to.paths, func(other string) bool { return strings.HasPrefix(other, src+">") })
	}
	return slices.ContainsFunc(from.paths, lost) || deletesPort(from, to)
}

// mustSpare reports whether a path has to carry on throughout. A mirror passes nothing while one of its two outputs is changed.
func mustSpare(kind sppctl.Kind, from, to topology, path string) bool {
	sibling := func(other string) bool { return strings.Split(other, ">")[1] == strings.Split(path, ">")[1] }
	switch {
	case !slices.Contains(to.paths, path):
		return false
	case kind == sppctl.Mirror:
		return !slices.ContainsFunc(from.paths, func(other string) bool { return sibling(other) && !slices.Contains(to.paths, other) })
	}
	return kind != sppctl.Nfv || !mustInterrupt(from, to)
}

func deletesPort(from, to topology) bool {
	return slices.ContainsFunc(from.ports, func(port v1.Port) bool { return !slices.Contains(to.ports, port) })
}

var _ = DescribeTable("between random valid topologies, a plan is legal, complete and lean, and spares the paths that stay",
	func(ctx SpecContext, kind sppctl.Kind, draw func(dice) topology) {
		r := newRig(ctx, kind)
		spared := 0
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, d := NewWithT(t), dice{t, map[string]int{}}
			from, to := draw(d), draw(d)
			start := func() sppctl.State {
				r.Forget()
				result, _ := r.reach(ctx, from.state)
				return sppctl.Observed(result.Response)
			}
			plan := sppctl.Plan(kind, start(), to.state)
			result, steps := r.reach(ctx, to.state)
			// SPP drops the first port's patch with any port, so a plan that deletes one may need a second round, or less than it says.
			exact := !deletesPort(from, to)
			if exact {
				g.Expect(steps).To(HaveLen(len(plan)), "one round is enough")
			}
			g.Expect(r.Paths()).To(ConsistOf(to.paths))
			g.Expect(sppctl.Plan(kind, sppctl.Observed(result.Response), to.shuffled)).To(BeEmpty())
			for _, step := range steps {
				g.Expect(step.Done).To(BeTrue(), "%s was refused", step.Command)
				for _, path := range from.paths {
					if mustSpare(kind, from, to, path) {
						g.Expect(step.Paths).To(ContainElement(path), "after %s", step.Command)
						spared++
					}
				}
			}
			if len(plan) == 0 || !exact {
				return
			}

			start()
			skipped, before := rapid.IntRange(0, len(plan)-1).Draw(t, "skipped"), len(r.History())
			for _, call := range slices.Delete(slices.Clone(plan), skipped, skipped+1) {
				_ = r.Send(ctx, r.who, call) // the history shows refusals
			}
			if len(sppctl.Plan(kind, sppctl.Observed(Must(r.Get(ctx, r.who))), to.state)) == 0 {
				g.Expect(r.History()[before:]).To(ContainElement(HaveField("Done", false)), "%s is not needed in %s", plan[skipped], plan)
			}
		})
		Expect(spared).To(BeNumerically(">", 20), "the topologies must share paths")
	},
	Entry("in an nfv", sppctl.Nfv, drawNfv),
	Entry("in a vf", sppctl.Vf, drawComponents(v1.ComponentClassifier, v1.ComponentMerge, v1.ComponentForward)),
	Entry("in a mirror", sppctl.Mirror, drawComponents(v1.ComponentMirror)),
)
