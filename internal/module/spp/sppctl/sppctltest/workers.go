package sppctltest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// workersInfo is the status of a vf or mirror.
type workersInfo struct {
	identity
	Phy   []string    `json:"phy"`
	Vhost []string    `json:"vhost"`
	Ring  []string    `json:"ring"`
	Core  []component `json:"core"`
	Table []row       `json:"classifier_table,omitempty"`
}

type component struct {
	Core int          `json:"core"`
	Name string       `json:"name,omitempty"`
	Type string       `json:"type"`
	Rx   []attachment `json:"rx_port,omitempty"`
	Tx   []attachment `json:"tx_port,omitempty"`
}

type attachment struct {
	Port string `json:"port"`
	VLAN tag    `json:"vlan"`
}

type tag struct {
	Operation string `json:"operation"`
	ID        int    `json:"id"`
	PCP       int    `json:"pcp"`
}

type row struct {
	Type  string `json:"type"`
	Value string `json:"value"`
	Port  string `json:"port"`
}

var portLimits = map[string]map[string]int{
	"forward":    {"rx": 1, "tx": 1},
	"merge":      {"rx": math.MaxInt, "tx": 1},
	"classifier": {"rx": 1, "tx": math.MaxInt},
	"mirror":     {"rx": 1, "tx": 2},
}

func (c *component) side(direction string) *[]attachment {
	if direction == "rx" {
		return &c.Rx
	}
	return &c.Tx
}

func (c *component) has(direction, port string) bool {
	return slices.ContainsFunc(*c.side(direction), func(a attachment) bool { return a.Port == port })
}

// workers is a vf or a mirror. It refuses to stop a component that has ports, and to detach a port
// that an entry sends to, where SPP would be left with stale attributes.
type workers struct {
	*memory
	mirror     bool
	cores      []int
	ports      []string
	components []*component
	table      []row
}

func newWorkers(m *memory, mirror bool, cores []int) *workers {
	queues := slices.DeleteFunc(m.ports(), func(port string) bool { return !strings.HasPrefix(port, "phy:") })
	return &workers{memory: m, mirror: mirror, cores: cores, ports: queues}
}

// parse returns a port as a status spells it. It is empty unless the command names a queue just where the NIC has several.
func (w *workers) parse(given, direction string) string {
	port, possible := w.resolve(given, direction)
	kind, id := splitPort(given)
	if !possible || id >= maxPorts || strings.ReplaceAll(port, " ", "") != given || !slices.Contains([]string{"phy", "vhost", "ring"}, kind) {
		return ""
	}
	return port
}

func (w *workers) named(name string) *component {
	if i := slices.IndexFunc(w.components, func(c *component) bool { return c.Name == name }); i >= 0 {
		return w.components[i]
	}
	return nil
}

func (w *workers) serves(direction, port string) bool {
	return slices.ContainsFunc(w.components, func(c *component) bool { return c.has(direction, port) })
}

func (w *workers) entryFor(port string) int {
	return slices.IndexFunc(w.table, func(r row) bool { return r.Port == port })
}

func (w *workers) run(words []string) bool {
	switch args := words[2:]; words[0] + " " + words[1] {
	case "component start":
		return len(args) == 3 && w.start(args[0], number(args[1]), args[2])
	case "component stop":
		return w.stop(w.named(args[0]))
	case "port add":
		return w.attach(w.named(args[2]), args[1], w.parse(args[0], args[1]), args[3:])
	case "port del":
		return w.detach(w.named(args[2]), args[1], w.parse(args[0], args[1]))
	}
	return w.classify(words[1] == "add", words[2:])
}

func number(word string) int {
	n, _ := strconv.Atoi(word) // SPP too takes anything else for 0
	return n
}

func (w *workers) start(name string, core int, kind string) bool {
	if w.named(name) != nil || !slices.Contains(w.cores, core) || w.mirror != (kind == "mirror") {
		return false
	}
	w.components = append(w.components, &component{Core: core, Name: name, Type: kind})
	return true
}

func (w *workers) stop(c *component) bool {
	if c == nil || len(c.Rx)+len(c.Tx) > 0 {
		return false
	}
	w.components = slices.DeleteFunc(w.components, func(other *component) bool { return other == c })
	return true
}

func (w *workers) attach(c *component, direction, port string, vlan []string) bool {
	if c == nil || port == "" || w.serves(direction, port) || len(*c.side(direction)) >= portLimits[c.Type][direction] {
		return false
	}
	a := attachment{Port: port, VLAN: tag{Operation: "none"}}
	if len(vlan) > 0 {
		a.VLAN.Operation = strings.TrimSuffix(vlan[0], "_vlantag")
	}
	if len(vlan) == 3 {
		a.VLAN.ID, a.VLAN.PCP = number(vlan[1]), number(vlan[2])
	}
	*c.side(direction) = append(*c.side(direction), a)
	if !slices.Contains(w.ports, port) {
		w.ports = append(w.ports, port)
	}
	return true
}

func (w *workers) detach(c *component, direction, port string) bool {
	if c == nil || !c.has(direction, port) || direction == "tx" && w.entryFor(port) >= 0 {
		return false
	}
	*c.side(direction) = slices.DeleteFunc(*c.side(direction), func(a attachment) bool { return a.Port == port })
	return true
}

// classify takes "mac MAC PORT" or "vlan ID MAC PORT".
func (w *workers) classify(add bool, args []string) bool {
	r := row{Type: args[0], Value: strings.Join(args[1:len(args)-1], "/"), Port: w.parse(args[len(args)-1], "tx")}
	r.Value = strings.Replace(r.Value, "default", "00:00:00:00:00:01", 1)
	switch i := w.entryFor(r.Port); {
	case add && i < 0 && (w.serves("rx", r.Port) || w.serves("tx", r.Port)):
		w.table = append(w.table, r)
	case !add && i >= 0 && strings.EqualFold(w.table[i].Value, r.Value):
		w.table = slices.Delete(w.table, i, i+1)
	default:
		return false
	}
	return true
}

func (w *workers) status(who identity) []byte {
	info := workersInfo{identity: who, Table: w.table}
	lists := map[string]*[]string{"phy": &info.Phy, "vhost": &info.Vhost, "ring": &info.Ring}
	for _, port := range w.ports {
		kind, n, _ := strings.Cut(port, ":")
		*lists[kind] = append(*lists[kind], n)
	}
	for _, core := range w.cores {
		before := len(info.Core)
		for _, c := range w.components {
			if c.Core == core {
				info.Core = append(info.Core, *c)
			}
		}
		if len(info.Core) == before {
			info.Core = append(info.Core, component{Core: core, Type: "unuse"})
		}
	}
	return encode(info)
}

// paths names the component, each tag that is changed, and the address by which a classifier picks a port.
func (w *workers) paths() (paths []string) {
	for _, c := range w.components {
		if w.mirror && len(c.Tx) != 2 { // a mirror moves nothing until it has both
			continue
		}
		for _, from := range c.Rx {
			for _, to := range c.Tx {
				path := fmt.Sprintf("%s>%s@%d/%s>%s", from, c.Name, c.Core, c.Type, to)
				if i := w.entryFor(to.Port); c.Type != "classifier" {
					paths = append(paths, path)
				} else if i >= 0 {
					paths = append(paths, path+" for "+strings.ToLower(w.table[i].Value))
				}
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func (a attachment) String() string {
	switch a.VLAN.Operation {
	case "add":
		return fmt.Sprintf("%s+%d.%d", a.Port, a.VLAN.ID, a.VLAN.PCP)
	case "del":
		return a.Port + "-tag"
	}
	return a.Port
}
