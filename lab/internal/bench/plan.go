package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

const planFleet = `
- {name: gpu, pool: gpu, zones: 2, coresPerZone: 48, memoryPerZone: 512Gi, devicesPerZone: {example.com/gpu: 4},
   taints: [{key: gpu, effect: NoSchedule}],
   kubelet: {topologyManagerPolicy: restricted, cpuManagerPolicy: static, reservedSystemCPUs: "0,1,48,49"}}
- {name: cpu, pool: cpu, zones: 2, coresPerZone: 32, memoryPerZone: 128Gi,
   kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,1,32,33"}}
`

// planWorkload is a Deployment. Its replicas are those for 100 nodes.
type planWorkload struct {
	name             string
	replicas         int
	resources, rules string
}

const gpuNodes = "tolerations: [{key: gpu, operator: Exists}],"

// planWorkloads can all be proved to fit. The spread of planSpread can only be simulated.
var (
	planWorkloads = []planWorkload{
		{"pretrain", 20, "limits: {cpu: 88, memory: 768Gi, example.com/gpu: 8}", gpuNodes},
		{"finetune", 30, "limits: {cpu: 40, memory: 256Gi, example.com/gpu: 4}", gpuNodes},
		{"batch", 40, "limits: {cpu: 20, memory: 96Gi, example.com/gpu: 2}", gpuNodes},
		{"serve", 120, "limits: {cpu: 10, memory: 48Gi, example.com/gpu: 1}", gpuNodes},
		{"tokenize", 80, "limits: {cpu: 18, memory: 32Gi}", ""},
		{"cache", 160, "limits: {cpu: 4, memory: 16Gi}", ""},
		{"web", 160, "requests: {cpu: 500m, memory: 1Gi}", ""},
	}
	planSpread = planWorkload{"gateway", 80, "requests: {cpu: 1, memory: 1Gi}", `nodeSelector: {node-role.kubernetes.io/cpu: ""},
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: gateway}}}],`}
)

func (w planWorkload) manifest(hundreds int) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {schedulerName: topo-aware-scheduler, %[3]s
    containers: [{name: app, image: app, resources: {%[4]s}}]}}}}
`, w.name, w.replicas*hundreds, w.rules, w.resources)
}

// plan times the whole of kubectl numa plan, at both sizes in turn. It needs no cluster, and ignores the scale.
func (r *run) plan(ctx context.Context) error {
	r.logf("Plans for 100 and for 1,000 nodes")
	for _, set := range []struct {
		name      string
		workloads []planWorkload
	}{{"Time to plan 1,000 nodes", planWorkloads}, {"Time to plan 1,000 nodes, with a spread constraint", append([]planWorkload{planSpread}, planWorkloads...)}} {
		times := map[int]series{}
		for range r.Rounds {
			for _, hundreds := range []int{1, 10} {
				took, err := timePlan(ctx, set.workloads, hundreds)
				if err != nil {
					return err
				}
				times[hundreds] = append(times[hundreds], took.Seconds())
			}
		}
		r.compareRounds(set.name+" (baseline: 100 nodes)", "s", []series{times[10], times[1]}, atMost(12, "the baseline"))
	}
	return nil
}

func timePlan(ctx context.Context, workloads []planWorkload, hundreds int) (time.Duration, error) {
	program, err := assets.Program("kubectl-numa")
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "nearside-plan-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	fleet := filepath.Join(dir, "fleet.yaml")
	if err := os.WriteFile(fleet, []byte(planFleet), 0o600); err != nil {
		return 0, err
	}
	var manifests, messages strings.Builder
	for _, w := range workloads {
		manifests.WriteString(w.manifest(hundreds))
	}
	cmd := exec.CommandContext(ctx, program, "plan", "--fleet", fleet, "-f", "-", "-o", "json")
	cmd.Stdin, cmd.Stderr = strings.NewReader(manifests.String()), &messages
	start := time.Now()
	output, err := cmd.Output()
	took := time.Since(start)
	if err != nil {
		return 0, fmt.Errorf("kubectl numa plan: %w: %s%s", err, &messages, output)
	}
	var plan answer.FleetPlan
	if err := json.Unmarshal(output, &plan); err != nil {
		return 0, err
	}
	if plan.Nodes != 100*hundreds {
		return 0, fmt.Errorf("the workloads were made for %d nodes, and the plan has %d", 100*hundreds, plan.Nodes)
	}
	return took, nil
}
