// Package bundle_test checks the checked-in bundle, with no cluster.
package bundle_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation"
	validator "github.com/operator-framework/api/pkg/validation/interfaces"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const (
	checkout  = "../../.."
	bundleDir = checkout + "/bundle"
)

func TestBundle(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bundle")
}

// The validator for architectures is left out, because it pulls the images.
var validators = validator.Validators{
	validation.BundleValidator, validation.ClusterServiceVersionValidator, validation.CustomResourceDefinitionValidator,
	validation.ObjectValidator, validation.OperatorHubV2Validator, validation.StandardCapabilitiesValidator,
	validation.StandardCategoriesValidator, validation.AlphaDeprecatedAPIsValidator, validation.GoodPracticesValidator,
}

func validationErrors(bundle *manifests.Bundle) (all []string) {
	for _, result := range validators.Validate(bundle.ObjectsToValidate()...) {
		for _, err := range result.Errors {
			all = append(all, err.Error())
		}
	}
	return all
}

// undescribed lists the fields under a path that lack a description. The API server describes metadata itself.
func undescribed(path string, schema *apiextensionsv1.JSONSchemaProps) (paths []string) {
	for name, field := range schema.Properties {
		if field.Description == "" && name != "metadata" {
			paths = append(paths, path+"."+name)
		}
		paths = append(paths, undescribed(path+"."+name, &field)...)
	}
	if list := schema.Items; list != nil {
		paths = append(paths, undescribed(path, list.Schema)...)
	}
	if table := schema.AdditionalProperties; table != nil && table.Schema != nil {
		paths = append(paths, undescribed(path, table.Schema)...)
	}
	return paths
}

var _ = Describe("the bundle", func() {
	var bundle *manifests.Bundle
	BeforeEach(func() { bundle = Must(manifests.GetBundleFromDir(bundleDir)) })

	It("passes the Operator Framework's validators", func() {
		Expect(validationErrors(bundle)).To(BeEmpty())
	})

	It("would fail them without one of its CRDs", func() {
		bundle.V1CRDs = bundle.V1CRDs[1:]
		Expect(validationErrors(bundle)).NotTo(BeEmpty())
	})

	It("describes every version of every CRD, and has an example of it", func() {
		var examples []metav1.TypeMeta
		Expect(json.Unmarshal([]byte(bundle.CSV.Annotations["alm-examples"]), &examples)).To(Succeed())
		Expect(bundle.V1CRDs).NotTo(BeEmpty())
		for _, crd := range bundle.V1CRDs {
			for _, version := range crd.Spec.Versions {
				Expect(examples).To(ContainElement(metav1.TypeMeta{APIVersion: crd.Spec.Group + "/" + version.Name, Kind: crd.Spec.Names.Kind}))
				describesStatus := Not(BeEmpty())
				if _, hasStatus := version.Schema.OpenAPIV3Schema.Properties["status"]; !hasStatus {
					describesStatus = BeEmpty()
				}
				Expect(bundle.CSV.Spec.CustomResourceDefinitions.Owned).To(ContainElement(And(
					HaveField("Name", crd.Name), HaveField("Version", version.Name), HaveField("Description", Not(BeEmpty())),
					HaveField("SpecDescriptors", Not(BeEmpty())), HaveField("StatusDescriptors", describesStatus),
				)), "%s %s needs +operator-sdk:csv markers and an entry in PROJECT, or, if it has no status, one in the CSV's base", crd.Name, version.Name)
			}
		}
	})

	It("gives kubectl explain a description of every field", func() {
		Expect(bundle.V1CRDs).NotTo(BeEmpty())
		for _, crd := range bundle.V1CRDs {
			for _, version := range crd.Spec.Versions {
				Expect(undescribed(crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema)).To(BeEmpty(), "in %s, these need a comment", version.Name)
			}
		}
	})

	It("suggests the namespace that install.yaml makes", func() {
		var suggested, installed corev1.Namespace
		Expect(yaml.UnmarshalStrict([]byte(bundle.CSV.Annotations["operatorframework.io/suggested-namespace-template"]), &suggested)).To(Succeed())
		Expect(yaml.UnmarshalStrict(Must(os.ReadFile(filepath.Join(checkout, "config/manager/namespace.yaml"))), &installed)).To(Succeed())
		Expect(suggested).To(Equal(installed))
		Expect(bundle.CSV.Annotations).To(HaveKeyWithValue("operatorframework.io/suggested-namespace", installed.Name))
	})

	It("has an image whose labels are its annotations", func() {
		build := release.Build{Dockerfile: checkout + "/bundle.Dockerfile", Context: checkout, Tag: "example.com/bundle:v1", Platforms: []string{"linux/amd64"}}
		index := Must(build.Run()).Index
		image := Must(index.Image(Must(index.IndexManifest()).Manifests[0].Digest))
		Expect(Must(image.ConfigFile()).Config.Labels).To(Equal(Must(release.Annotations(bundleDir))))
	})
})
