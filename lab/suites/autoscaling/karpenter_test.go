package autoscaling_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// Karpenter looks at a waiting pod every 10 seconds. It looks for nodes to remove as often, and confirms its choice 15 seconds later.
var karpenter = autoscaler{
	name: "karpenter", guard: "karpenter.sh/do-not-disrupt", toAdd: 12 * time.Second, toRemove: 30 * time.Second, prepare: prepareKarpenter,
}

// instanceType is an entry of the kwok provider's file.
type instanceType struct {
	Name             string              `json:"name"`
	Architecture     string              `json:"architecture"`
	OperatingSystems []corev1.OSName     `json:"operatingSystems"`
	Resources        corev1.ResourceList `json:"resources"`
	Offerings        []offering          `json:"offerings"`
}

type offering struct {
	Price        int64
	Requirements []corev1.NodeSelectorRequirement
}

func prepareKarpenter(ctx context.Context, types fleet.Fleet) (args, env []string) {
	source := Must(assets.ModuleDir(ctx, "../hack/tools/karpenter", "sigs.k8s.io/karpenter"))
	Expect(lab.InstallCRDs(Must(install.StoredCRDs(filepath.Join(source, "pkg/apis/crds"), filepath.Join(source, "kwok/apis/crds")))...)).To(Succeed())
	Expect(lab.ApplyFiles(ctx, "testdata/karpenter.yaml")).To(Succeed())

	var offered []instanceType
	for i := range types {
		node := idleNode(&types[i])
		offered = append(offered, instanceType{
			Name: types[i].Name, Architecture: node.Labels[corev1.LabelArchStable], OperatingSystems: []corev1.OSName{corev1.Linux},
			Resources: node.Status.Allocatable,
			Offerings: []offering{{Price: node.Status.Capacity.Cpu().Value(), Requirements: []corev1.NodeSelectorRequirement{
				{Key: "karpenter.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{"on-demand"}},
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"lab"}},
			}}},
		})
	}
	file := filepath.Join(lab.Dir, "instance-types.json")
	Expect(os.WriteFile(file, Must(json.Marshal(offered)), 0o600)).To(Succeed())
	return []string{
		"--instance-types-file-path=" + file, "--disable-leader-election=true", "--metrics-port=0", "--health-probe-port=0", "--batch-max-duration=5s",
	}, nil
}
