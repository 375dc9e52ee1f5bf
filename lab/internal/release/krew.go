package release

import (
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// KrewManifest is named after the plugin, as a krew index demands.
const KrewManifest = "numa.yaml"

const krewDescription = `Shows what is free in each NUMA zone, explains why a pod waits or would be
refused by a kubelet's Topology Manager, and plans how many machines a
workload needs.
`

const krewCaveats = `Questions about a cluster need Nearside's exporter on its nodes.
"kubectl numa plan" needs no cluster.
`

// Krew describes the plugin's archives to krew.
type Krew struct {
	Version, Homepage string
	// DownloadURL is the directory in which the archives will be.
	DownloadURL string
	// Platforms are such as darwin/arm64.
	Platforms []string
}

type krewPlugin struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            krewSpec          `json:"spec"`
}

type krewSpec struct {
	Version          string         `json:"version"`
	Homepage         string         `json:"homepage"`
	ShortDescription string         `json:"shortDescription"`
	Description      string         `json:"description"`
	Caveats          string         `json:"caveats"`
	Platforms        []krewPlatform `json:"platforms"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Bin      string               `json:"bin"`
}

// Write puts the manifest in dir, where [PackPlugin] has put the archives.
func (k Krew) Write(dir string) error {
	manifest := krewPlugin{
		TypeMeta: metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"},
		Metadata: metav1.ObjectMeta{Name: strings.TrimSuffix(KrewManifest, ".yaml")},
		Spec: krewSpec{
			Version: "v" + strings.TrimPrefix(k.Version, "v"), Homepage: k.Homepage,
			ShortDescription: "See NUMA zones, and why a pod does not fit", Description: krewDescription, Caveats: krewCaveats,
		},
	}
	for _, platform := range k.Platforms {
		archive := archiveName(k.Version, platform)
		sum, err := checksum(filepath.Join(dir, archive))
		if err != nil {
			return err
		}
		system, architecture, _ := strings.Cut(platform, "/")
		manifest.Spec.Platforms = append(manifest.Spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": system, "arch": architecture}},
			URI:      k.DownloadURL + "/" + archive, SHA256: sum, Bin: programName(platform),
		})
	}
	data, err := yaml.Marshal(manifest)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, KrewManifest), data, 0o644)
}
