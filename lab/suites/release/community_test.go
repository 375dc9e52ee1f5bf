package release_test

import (
	"fmt"

	"github.com/blang/semver/v4"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/manifests"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

// expectCommunityBundle checks what OpenShift's pipeline for community operators demands beyond the SDK's validators, which `make release` has run.
func expectCommunityBundle(dir string) {
	bundle, annotations := Must(manifests.GetBundleFromDir(dir)), Must(release.Annotations(dir))
	spec := bundle.CSV.Spec
	Expect(spec.Maintainers).To(ConsistOf(olm.Maintainer{Name: maintainerName, Email: maintainerEmail}))
	Expect(spec).To(And(
		HaveField("DisplayName", MatchRegexp(`^.{3,50}$`)), HaveField("Description", MatchRegexp(`(?s).{20,}`)), HaveField("Provider.Name", MatchRegexp(`.{3,}`)),
		HaveField("Links", HaveEach(And(HaveField("Name", Not(BeEmpty())), HaveField("URL", Not(BeEmpty()))))),
		HaveField("Icon", HaveEach(And(HaveField("Data", Not(BeEmpty())), HaveField("MediaType", BeElementOf("image/svg+xml", "image/png"))))),
	))
	Expect(bundle.CSV.Name).To(Equal(annotations["operators.operatorframework.io.bundle.package.v1"] + ".v" + spec.Version.String()))
	for _, object := range bundle.Objects {
		Expect(object.GetKind()).NotTo(Equal("NetworkPolicy"))
	}

	// OpenShift 4.n has Kubernetes 1.(n+13), and no OpenShift that the bundle names may be too old for it.
	oldest := fmt.Sprintf("v4.%d", Must(semver.Parse(spec.MinKubeVersion)).Minor-13)
	Expect(annotations).To(HaveKeyWithValue("com.redhat.openshift.versions", oldest), "set OLDEST_OPENSHIFT, and run `make bundle`")
}
