package kubeletchange

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// poolLabelPrefix and a pool's name make the label by which KubeletConfigs usually select it.
const poolLabelPrefix = "pools.operator.machineconfiguration.openshift.io/"

// Reach is the nodes that a change gets to.
type Reach struct {
	// Edits are by the node's name.
	Edits map[string]Edit
	Notes []string
}

// Reach looks among the given nodes. Chosen is set if the user has picked them, and the
// change then needs no selector of its own unless the cluster has MachineConfigPools.
func (c *Change) Reach(s *snapshot.Snapshot, nodes []*placement.Node, chosen bool) (*Reach, error) {
	r := &Reach{Edits: map[string]Edit{}}
	if len(c.passedOver) > 0 {
		r.note("passed over, so taken as the cluster has them: %s", c.otherKinds())
	}
	var err error
	switch {
	case !c.ByPool():
		err = c.reachByFile(r, s, nodes, chosen)
	case c.DropIn:
		err = errors.New("--drop-in is for a KubeletConfiguration; leave it out for a KubeletConfig")
	case len(s.Pools) > 0:
		err = c.reachByPool(r, s, nodes)
	default:
		err = c.reachWithoutPools(r, s, nodes, chosen)
	}
	return r, err
}

func (r *Reach) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func (c *Change) reachByFile(r *Reach, s *snapshot.Snapshot, nodes []*placement.Node, chosen bool) error {
	edit := wholeFile(c.file)
	if c.DropIn {
		edit = dropIn(c.file)
	} else {
		r.note("the file is taken for the kubelet's whole configuration, so what it leaves out has its default; if it only adds to that, give --drop-in")
	}
	// Where the operator's status does not list the groups' nodes, every node counts as ours, the control plane's too.
	listed := slices.ContainsFunc(s.Operators, func(o nropv1.NUMAResourcesOperator) bool { return o.Status.SelectedNodes != nil })
	var without []string
	for _, n := range nodes {
		if chosen || n.View.Known() || n.Ours && listed {
			r.Edits[n.Name] = edit
		} else if n.Ours {
			without = append(without, n.Name)
		}
	}
	if len(without) > 0 {
		r.note("taken to be in no node group, as no exporter runs there: %s", text.Some(without, 3))
	}
	if len(r.Edits) == 0 {
		return errors.New("no node is in a node group, so none has a report; run `kubectl numa doctor`")
	}
	return nil
}

// applied returns the cluster's KubeletConfigs before and after the change, by precedence. A new one outranks all that are there.
func (c *Change) applied(existing []mcov1.KubeletConfig) (before, after []mcov1.KubeletConfig) {
	before = slices.SortedFunc(slices.Values(existing), machinepool.ByPrecedence)
	after = slices.Clone(before)
	for _, config := range c.configs {
		if i := slices.IndexFunc(after, func(other mcov1.KubeletConfig) bool { return other.Name == config.Name }); i >= 0 {
			after[i].Spec = config.Spec
		} else {
			after = append(after, config)
		}
	}
	return before, after
}

func (c *Change) has(config *mcov1.KubeletConfig) bool {
	return config != nil && slices.ContainsFunc(c.configs, func(given mcov1.KubeletConfig) bool { return given.Name == config.Name })
}

func (c *Change) reachByPool(r *Reach, s *snapshot.Snapshot, nodes []*placement.Node) error {
	if s.Support == nil || s.Lacks("kubeletconfigs") {
		return errors.New("the cluster's own KubeletConfigs cannot be read, and a new one takes their place; get the right to list them, or a snapshot that has them")
	}
	for i := range c.configs {
		if !slices.ContainsFunc(s.Pools, func(pool mcov1.MachineConfigPool) bool { return machinepool.Selects(&c.configs[i], &pool) }) {
			return fmt.Errorf("no MachineConfigPool has the labels that KubeletConfig %.60q selects; correct its machineConfigPoolSelector, or label a pool", c.configs[i].Name)
		}
	}
	before, after := c.applied(s.Support.KubeletConfigs)
	index := machinepool.NewIndex(s.Pools)
	for _, n := range nodes {
		pool := index.Of(n.Object.Labels)
		if pool == nil {
			continue
		}
		old, next := machinepool.KubeletConfigOf(pool, s.Pools, before), machinepool.KubeletConfigOf(pool, s.Pools, after)
		if c.has(old) || c.has(next) {
			r.replace(n, pool.Name, old, next)
		} else if next != nil && slices.ContainsFunc(c.configs, func(config mcov1.KubeletConfig) bool { return machinepool.Selects(&config, pool) }) {
			r.note("pool %s stays as it is, since KubeletConfig %s outranks the change", pool.Name, next.Name)
		}
	}
	return nil
}

func (r *Reach) replace(n *placement.Node, pool string, old, next *mcov1.KubeletConfig) {
	r.Edits[n.Name] = inPlaceOf(payloadOf(old), payloadOf(next))
	if old != nil && (next == nil || next.Name != old.Name) {
		r.note("pool %s loses all that KubeletConfig %s sets, since a pool gets only one KubeletConfig", pool, old.Name)
	}
}

// reachWithoutPools takes each of Nearside's pools for a MachineConfigPool with the usual labels.
func (c *Change) reachWithoutPools(r *Reach, s *snapshot.Snapshot, nodes []*placement.Node, chosen bool) error {
	hosted := hostedConfigs(s)
	for _, n := range nodes {
		name := cmp.Or(n.Object.Labels[machinepool.NodePoolLabel], n.Pool)
		pool := mcov1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{machinepool.RoleLabel: name, poolLabelPrefix + name: ""}}}
		old := machinepool.KubeletConfigOfNodePool(name, hosted)
		for i := range c.configs {
			if next := &c.configs[i]; chosen || name != "" && machinepool.Selects(next, &pool) {
				r.replace(n, name, old, next)
			}
		}
	}
	if len(r.Edits) == 0 {
		return errors.New("the cluster has no MachineConfigPools for the KubeletConfig to select; name its nodes with --pool or --selector")
	}
	return nil
}

// hostedConfigs are the KubeletConfigs of HyperShift's NodePools, by precedence.
func hostedConfigs(s *snapshot.Snapshot) []mcov1.KubeletConfig {
	if s.Support == nil {
		return nil
	}
	var configs []mcov1.KubeletConfig
	for i := range s.Support.HostedConfigs {
		mirror := &s.Support.HostedConfigs[i]
		var config mcov1.KubeletConfig
		if yaml.Unmarshal([]byte(mirror.Data["config"]), &config) == nil && config.Spec.KubeletConfig != nil {
			config.Labels, config.CreationTimestamp = mirror.Labels, mirror.CreationTimestamp
			configs = append(configs, config)
		}
	}
	slices.SortFunc(configs, machinepool.ByPrecedence)
	return configs
}
