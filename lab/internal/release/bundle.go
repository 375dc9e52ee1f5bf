package release

import (
	"errors"
	"fmt"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Package is the operator's name in OLM.
const Package = "nearside"

// Stamp is what tells one release's bundle from another's.
type Stamp struct {
	// Version is a semantic version, with or without a leading v.
	Version string
	Image   string
	// Time is left out of the bundle if it is zero.
	Time time.Time
	// Maintainer is left out of the bundle if it is zero.
	Maintainer olm.Maintainer
}

// Apply copies a bundle and stamps the copy. The two directories may be the same.
func (s Stamp) Apply(from, to string) error {
	version, err := semver.Parse(strings.TrimPrefix(s.Version, "v"))
	if err != nil {
		return fmt.Errorf("OLM cannot use version %q: %w; set VERSION to one such as v1.2.3", s.Version, err)
	}
	if s.Image == "" {
		return fmt.Errorf("bundle %s has no image; set IMG", to)
	}
	if s.Maintainer != (olm.Maintainer{}) {
		if err := CheckMaintainer(s.Maintainer); err != nil {
			return err
		}
	}
	csv, err := ReadCSV(from)
	if err != nil {
		return err
	}
	if err := replaceBundle(from, to); err != nil {
		return err
	}
	csv.Name, csv.Spec.Version.Version = Package+".v"+version.String(), version
	s.setImage(csv)
	delete(csv.Annotations, "createdAt")
	if !s.Time.IsZero() {
		csv.Annotations["createdAt"] = s.Time.UTC().Format(time.RFC3339)
	}
	if s.Maintainer != (olm.Maintainer{}) {
		csv.Spec.Maintainers = []olm.Maintainer{s.Maintainer}
	}
	return writeCSV(to, csv)
}

// CheckMaintainer demands a name and a bare address, as OpenShift's catalog of community operators does.
func CheckMaintainer(m olm.Maintainer) error {
	if strings.TrimSpace(m.Name) == "" {
		return errors.New("the bundle's maintainer has no name; set MAINTAINER_NAME to whoever answers for this release")
	}
	if address, err := mail.ParseAddress(m.Email); err != nil || address.Address != m.Email {
		return fmt.Errorf("%q is no address for the bundle's maintainer; set MAINTAINER_EMAIL to one of the form name@domain", m.Email)
	}
	return nil
}

// The operator runs its operands from its own image, so that is the only one to mirror.
func (s Stamp) setImage(csv *olm.ClusterServiceVersion) {
	metav1.SetMetaDataAnnotation(&csv.ObjectMeta, "containerImage", s.Image)
	csv.Spec.RelatedImages = []olm.RelatedImage{{Name: "manager", Image: s.Image}}
	for _, deployment := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		containers := deployment.Spec.Template.Spec.Containers
		for i := range containers {
			containers[i].Image = s.Image
		}
	}
}

func replaceBundle(from, to string) error {
	if filepath.Clean(from) == filepath.Clean(to) {
		return nil
	}
	if _, err := os.Stat(csvPath(to)); err == nil {
		if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	return os.CopyFS(to, os.DirFS(from))
}

func csvPath(bundle string) string {
	return filepath.Join(bundle, "manifests", Package+".clusterserviceversion.yaml")
}

// ReadCSV returns the ClusterServiceVersion of one of our bundles.
func ReadCSV(bundle string) (*olm.ClusterServiceVersion, error) {
	csv := &olm.ClusterServiceVersion{}
	return csv, readYAML(csvPath(bundle), csv)
}

func writeCSV(bundle string, csv *olm.ClusterServiceVersion) error {
	// Unlike the API's own type, this one leaves out the empty status.
	data, err := yaml.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta             `json:"metadata"`
		Spec            olm.ClusterServiceVersionSpec `json:"spec"`
	}{csv.TypeMeta, csv.ObjectMeta, csv.Spec})
	if err != nil {
		return err
	}
	return os.WriteFile(csvPath(bundle), data, 0o644)
}

// Annotations returns a bundle's metadata, which its image repeats as labels.
func Annotations(bundle string) (map[string]string, error) {
	var file struct {
		Annotations map[string]string `json:"annotations"`
	}
	err := readYAML(filepath.Join(bundle, "metadata", "annotations.yaml"), &file)
	return file.Annotations, err
}

func readYAML[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.UnmarshalStrict(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
