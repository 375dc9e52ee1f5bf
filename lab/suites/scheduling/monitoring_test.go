package scheduling_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/manifests"
)

// grafanaDashboard is the parts of a dashboard that hold queries.
type grafanaDashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Title, Type string
		Targets     []struct{ Expr string }
	}
}

var labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)

// variables are the values of a dashboard's variables, by name.
type variables map[string]string

func (v variables) expand(query string) string {
	return os.Expand(query, func(name string) string {
		Expect(v).To(HaveKey(name), query)
		return v[name]
	})
}

// choose gives each variable the value with which Grafana opens the dashboard, unless it has one.
func (v variables) choose(ctx context.Context, p prometheus, dashboard *grafanaDashboard) {
	v["__rate_interval"], v["__range"] = "1m", "6h"
	for _, variable := range dashboard.Templating.List {
		if variable.Type != "query" {
			continue
		}
		parts := labelValues.FindStringSubmatch(v.expand(variable.Query))
		Expect(parts).NotTo(BeEmpty(), variable.Query)
		options, _, err := p.LabelValues(ctx, parts[2], parts[1:2], time.Now().Add(-time.Hour), time.Now())
		Expect(options, err).NotTo(BeEmpty(), "variable %s", variable.Name)
		switch chosen := v[variable.Name]; {
		case chosen != "":
			Expect(options).To(ContainElement(BeEquivalentTo(chosen)))
		case variable.AllValue != "":
			v[variable.Name] = variable.AllValue
		default:
			v[variable.Name] = string(options[0])
		}
	}
}

// refuseExporterImage has the NUMAResourcesOperator degraded until the spec ends.
func refuseExporterImage(ctx context.Context) {
	set := func(ctx context.Context, image string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"imageSpec": `+image+`}}`))
		Expect(lab.Client.Patch(ctx, lab.OperatorResource(), patch)).To(Succeed())
	}
	set(ctx, `"registry.example/exporter:1"`)
	DeferCleanup(set, "null")
}

var _ = Describe("A Prometheus that scrapes the lab", func() {
	It("answers every query of the dashboard and the alerts, with the figures of top", func(ctx SpecContext) {
		program, err := exec.LookPath("prometheus")
		if err != nil {
			Skip("prometheus is not on PATH")
		}
		DeferCleanup(func(ctx context.Context) error { return lab.AwaitOperator(ctx) })
		p := startPrometheus(ctx, program)
		answers := func(query string) AsyncAssertion {
			return Eventually(ctx, p.values).WithArguments(query).WithTimeout(time.Minute)
		}

		By("stranding CPUs, and having pods wait for each kind of cause")
		pinned("left", strict, 5).run(ctx)
		pinned("right", strict, 5).run(ctx)
		hardened := twoByEight("single-numa-node")
		hardened.Kubelet.EnableDebuggingHandlers = new(false)
		hardened.Host.ConfigFile = "/etc/kubernetes/kubelet.yaml"
		join(ctx, "hardened", hardened)
		Expect(lab.AwaitReports(ctx, "hardened")).To(Succeed())
		DeferCleanup(lab.Node(unaligned).Suspend(node.Exporter))
		answers(`max(nearside_scheduler_nodes{report="exporter_down"})`).Should(ConsistOf(1.0))
		zoned := pinned("zoned", strict, 4).create(ctx)
		pinned("huge", strict, 64).create(ctx)
		pinned("unreported", unaligned, 2).create(ctx)
		pinned("lost", "no-such-node", 2).unpinned().create(ctx)
		answers(`sum by (waits_for, cause) (nearside_scheduler_unschedulable_pods) > 0`).Should(Equal(map[string]float64{
			`{cause="cpu", waits_for="zone"}`: 1, `{cause="totals", waits_for="node"}`: 1,
			`{cause="exporter_down", waits_for="report"}`: 1, `{cause="other", waits_for="node"}`: 1,
		}))

		By("comparing each zone with top")
		var usage answer.Usage
		Expect(json.Unmarshal(Must(Must(lab.Command(ctx, lab.Kubeconfig, "", "kubectl numa top -o json")).Output()), &usage)).To(Succeed())
		free, stranded := zonesByLabels(usage)
		Expect(stranded).To(HaveKeyWithValue(And(ContainSubstring(strict), ContainSubstring(`zone="1"`)), 3.0))
		answers(`sum by (pool, node, zone, resource) (nearside_scheduler_zone_free)`).Should(Equal(free))
		answers(`sum by (pool, node, zone, resource) (nearside_scheduler_zone_stranded)`).Should(Equal(stranded))

		By("asking for each alert")
		answers(`nearside_resource_condition{reason="KubeletPolicyUnknown"}`).ShouldNot(BeEmpty())
		refuseExporterImage(ctx)
		for _, rule := range manifests.AlertRules(cluster.Namespace).Spec.Groups[0].Rules {
			query := rule.Expr.String()
			// Nothing has gone wrong for a counter to count, so it has to answer without its threshold.
			if strings.Contains(query, "increase(") {
				query = strings.TrimSuffix(query, " > 0")
			}
			answers(query).ShouldNot(BeEmpty(), rule.Alert)
		}
		answers(`ALERTS{alertname="NearsidePodsWaitForZone"}`).Should(HaveLen(1))

		By("asking for each panel, with each resource")
		var dashboard grafanaDashboard
		Expect(json.Unmarshal([]byte(manifests.Dashboard(cluster.Namespace).Data[manifests.DashboardKey]), &dashboard)).To(Succeed())
		Expect(len(dashboard.Panels)).To(BeNumerically(">", 10))
		for _, chosen := range []variables{{}, {"resource": "memory"}, {"pool": "telco", "resource": gpu}} {
			chosen.choose(ctx, p, &dashboard)
			for _, panel := range dashboard.Panels {
				Expect(panel.Type == "row" || len(panel.Targets) > 0).To(BeTrue(), "%s has no query", panel.Title)
				for _, target := range panel.Targets {
					query := chosen.expand(target.Expr)
					answers(query).ShouldNot(BeEmpty(), "%s: %s", panel.Title, target.Expr)
				}
			}
		}

		By("ending the wait")
		remove(ctx, zoned)
		answers(`sum(nearside_scheduler_unschedulable_pods{waits_for="zone"})`).Should(ConsistOf(0.0))
	})
})

func zonesByLabels(usage answer.Usage) (free, stranded map[string]float64) {
	free, stranded = map[string]float64{}, map[string]float64{}
	for _, pool := range usage.Pools {
		for _, n := range pool.Nodes {
			for _, zone := range n.Zones {
				for _, amount := range zone.Resources {
					labels := fmt.Sprintf(`{node=%q, pool=%q, resource=%q, zone="%d"}`, n.Name, pool.Name, amount.Resource, zone.ID)
					free[labels], stranded[labels] = float64(amount.Free), float64(amount.Stranded)
				}
			}
		}
	}
	return free, stranded
}
