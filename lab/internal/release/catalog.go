package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"
)

// The schemas of a file-based catalog.
const (
	schemaPackage = "olm.package"
	schemaChannel = "olm.channel"
	schemaBundle  = "olm.bundle"
)

const defaultChannelAnnotation = "operators.operatorframework.io.bundle.channel.default.v1"

// blob has the fields of a catalog's packages and channels, and tells its other objects apart.
type blob struct {
	Schema         string    `json:"schema"`
	Name           string    `json:"name"`
	Package        string    `json:"package,omitempty"`
	DefaultChannel string    `json:"defaultChannel,omitempty"`
	Description    string    `json:"description,omitempty"`
	Icon           *olm.Icon `json:"icon,omitempty"`
	Entries        []entry   `json:"entries,omitempty"`
}

type entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Catalog returns a file-based catalog in which a bundle is the head of its channel.
// The input is what opm renders, as JSON, of the earlier catalog, if any, and of the bundle.
func Catalog(rendered io.Reader, bundle string) ([]byte, error) {
	csv, err := ReadCSV(bundle)
	if err != nil {
		return nil, err
	}
	annotations, err := Annotations(bundle)
	if err != nil {
		return nil, err
	}
	channel := blob{Schema: schemaChannel, Package: Package, Name: annotations[defaultChannelAnnotation]}
	kept, err := sift(rendered, &channel, csv.Name)
	if err != nil {
		return nil, err
	}
	if err := channel.addHead(csv.Name, csv.Spec.Version.Version); err != nil {
		return nil, err
	}
	pkg := blob{Schema: schemaPackage, Name: Package, DefaultChannel: channel.Name, Description: csv.Annotations["description"]}
	if len(csv.Spec.Icon) > 0 {
		pkg.Icon = &csv.Spec.Icon[0]
	}
	var documents [][]byte
	for _, object := range []blob{pkg, channel} {
		document, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(append(documents, kept...), []byte("---\n")), nil
}

// sift fills in the channel's entries, and returns as YAML all but that channel and our package.
func sift(rendered io.Reader, channel *blob, bundle string) (kept [][]byte, err error) {
	found := false
	for decoder := json.NewDecoder(rendered); decoder.More(); {
		var raw json.RawMessage
		var object blob
		if err := decoder.Decode(&raw); err != nil {
			return nil, fmt.Errorf("reading opm's output: %w", err)
		}
		if err := json.Unmarshal(raw, &object); err != nil {
			return nil, fmt.Errorf("reading opm's output: %w", err)
		}
		switch {
		case object.Schema == schemaPackage && object.Name == Package:
		case object.Schema == schemaChannel && object.Package == Package && object.Name == channel.Name:
			channel.Entries = object.Entries
		default:
			found = found || object.Schema == schemaBundle && object.Name == bundle
			document, err := yaml.JSONToYAML(raw)
			if err != nil {
				return nil, err
			}
			kept = append(kept, document)
		}
	}
	if !found {
		return nil, fmt.Errorf("opm's output lacks bundle %s", bundle)
	}
	return kept, nil
}

func (channel *blob) addHead(name string, version semver.Version) error {
	head := entry{Name: name, SkipRange: skipRange(version)}
	for _, e := range channel.Entries {
		if released, err := semver.Parse(strings.TrimPrefix(e.Name, Package+".v")); err == nil && released.GTE(version) {
			return fmt.Errorf("channel %s already has %s, so %s would be no upgrade; set a higher VERSION", channel.Name, e.Name, name)
		}
		if !slices.ContainsFunc(channel.Entries, func(next entry) bool { return next.Replaces == e.Name || slices.Contains(next.Skips, e.Name) }) {
			head.Replaces = e.Name
		}
	}
	channel.Entries = append(channel.Entries, head)
	return nil
}

// skipRange allows one step from as far back as the minor release before: the
// exporter and the scheduler, which roll out apart, must work together across that gap.
func skipRange(version semver.Version) string {
	oldest := semver.Version{Major: version.Major, Minor: max(version.Minor, 1) - 1}
	if oldest.GTE(version) {
		return ""
	}
	return fmt.Sprintf(">=%s <%s", oldest, version)
}
