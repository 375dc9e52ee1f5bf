package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

// classStock is a node's DRA devices of one class, and how many of them a pod would take.
type classStock struct {
	zoned.Stock
	claimed int
}

// classStocks returns nil unless the strategy counts DRA devices.
func (p *Plugin) classStocks(ctx context.Context, state fwk.CycleState, name string, states *numa.Node) ([]classStock, error) {
	if p.source == nil {
		return nil, nil
	}
	take := func() (*zoned.Inventory, error) { return p.source.Recent(ctx) }
	var claims []dra.Claim
	if s := claimingOf(state); s != nil && s.passed[name] != nil {
		take, claims = s.inventory, s.passed[name].Claims
	}
	inventory, err := take()
	if err != nil {
		return nil, err
	}
	node := inventory.Node(name, states.Geometry())
	var stocks []classStock
	for _, stock := range inventory.Stocks(ctx, node) {
		stocks = append(stocks, classStock{stock, stock.Claimed(node, claims)})
	}
	return stocks, nil
}

func (s classStock) usage(zones numa.Mask) usage {
	all, free := s.Count(zones)
	return usage{allocatable: float64(all), free: float64(free), demand: float64(s.claimed)}
}

// resource is the class's extendedResourceName if the strategy names that, and else its implicit name.
func (s classStock) resource(weights []resourceWeight) corev1.ResourceName {
	if name := s.Class.Spec.ExtendedResourceName; name != nil && slices.ContainsFunc(weights, func(w resourceWeight) bool { return string(w.Name) == *name }) {
		return corev1.ResourceName(*name)
	}
	return corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + s.Class.Name)
}
