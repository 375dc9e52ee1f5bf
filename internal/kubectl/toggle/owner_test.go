package toggle_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func labelManager(ctx context.Context, labels map[string]string) {
	GinkgoHelper()
	installed := manager(ctx).Labels
	editManager(ctx, func(d *appsv1.Deployment) { d.Labels = labels })
	DeferCleanup(func(ctx SpecContext) { editManager(ctx, func(d *appsv1.Deployment) { d.Labels = installed }) })
}

// OLM v1 does not run. The labels are those of operator-controller's package labels, and of the Helm that it embeds.
var _ = It("leaves the list to OLM v1, and takes the other steps once that has changed it", func(ctx SpecContext) {
	labelManager(ctx, map[string]string{
		"olm.operatorframework.io/owner-kind": "ClusterExtension", "olm.operatorframework.io/owner-name": "numa", "app.kubernetes.io/managed-by": "Helm",
	})
	editManager(ctx, withEnv(modules("spp")))
	Expect(plan(ctx, true)).Error().To(MatchError(MatchRegexp(`OLM v1 .* MODULES to "spp,disks" in .* ClusterExtension numa`)))

	editManager(ctx, withEnv(modules("spp,disks")))
	Expect(turn(ctx, true)).To(Equal("create ClusterRoleBinding"))
	Expect(plan(ctx, false)).Error().To(MatchError(ContainSubstring(`MODULES to "spp" in`)))

	editManager(ctx, withEnv(modules("spp")))
	Expect(turn(ctx, false)).To(Equal("delete ClusterRoleBinding"))
})

var _ = It("lets only the chart's hook change a Helm release", func(ctx SpecContext) {
	labelManager(ctx, map[string]string{"helm.sh/chart": "nearside-1.2.3", "app.kubernetes.io/instance": "numa"})
	Expect(plan(ctx, true)).Error().To(MatchError(
		ContainSubstring("helm upgrade numa CHART --namespace nearside --reuse-values --set modules.disks.enabled=true")))

	editManager(ctx, withEnv(modules("disks")))
	Expect(plan(ctx, true)).Error().To(MatchError(ContainSubstring("modules.disks.enabled=true")), "only the binding is missing")

	hook := toggle.Request{Modules: []module.Module{disks}, On: true, ByChart: true}
	Expect(describe(Must(toggle.Run(ctx, admin, hook)))).To(Equal("create ClusterRoleBinding"))
	Expect(turn(ctx, true)).To(BeEmpty())
	Expect(plan(ctx, false)).Error().To(MatchError(ContainSubstring("modules.disks.enabled=false")))
})
