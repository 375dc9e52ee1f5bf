package release_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const image = "example.com/nearside@sha256:0000000000000000000000000000000000000000000000000000000000000000"

func stamped(version string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(release.Stamp{Version: version, Image: image, Time: time.Unix(1e9, 0)}.Apply(checkout+"/bundle", dir)).To(Succeed())
	return dir
}

var _ = Describe("stamping a bundle", func() {
	It("sets the version, the time and every mention of the image", func() {
		dir := stamped("v1.2.3-4-gabcdef0")
		csv := Must(release.ReadCSV(dir))
		Expect(csv.Name).To(Equal("nearside.v1.2.3-4-gabcdef0"))
		Expect(csv.Spec.Version.String()).To(Equal("1.2.3-4-gabcdef0"))
		Expect(csv.Annotations).To(And(HaveKeyWithValue("createdAt", "2001-09-09T01:46:40Z"), HaveKeyWithValue("containerImage", image)))
		Expect(csv.Spec.RelatedImages).To(ConsistOf(HaveField("Image", image)))
		Expect(string(Must(yaml.Marshal(csv)))).NotTo(ContainSubstring(Must(release.ReadCSV(checkout + "/bundle")).Annotations["containerImage"]))
	})

	It("keeps nothing of an earlier copy", func() {
		dir := stamped("v1.0.0")
		stale := filepath.Join(dir, "manifests/stale.yaml")
		Expect(os.WriteFile(stale, nil, 0o600)).To(Succeed())
		Expect(release.Stamp{Version: "v1.0.1", Image: image}.Apply(checkout+"/bundle", dir)).To(Succeed())
		Expect(stale).NotTo(BeAnExistingFile())
		Expect(Must(release.ReadCSV(dir)).Annotations).NotTo(HaveKey("createdAt"))
	})

	It("refuses a version that OLM cannot order", func() {
		Expect(release.Stamp{Version: "latest", Image: image}.Apply(checkout+"/bundle", GinkgoT().TempDir())).To(MatchError(ContainSubstring("set VERSION")))
	})
})

var _ = Describe("adding a bundle to a catalog", func() {
	const earlier = `{"schema": "olm.package", "name": "nearside", "defaultChannel": "fast"}
		{"schema": "olm.channel", "package": "nearside", "name": "fast", "entries": [{"name": "nearside.v1.1.0"}]}
		{"schema": "olm.channel", "package": "nearside", "name": "alpha",
		 "entries": [{"name": "nearside.v1.2.0", "replaces": "nearside.v1.1.0"}, {"name": "nearside.v1.1.0"}]}`
	add := func(earlier, version string) (string, error) {
		rendered := fmt.Sprintf(`%s {"schema": "olm.bundle", "package": "nearside", "name": "nearside.%s"}`, earlier, version)
		catalog, err := release.Catalog(strings.NewReader(rendered), stamped(version))
		return string(catalog), err
	}

	DescribeTable("makes it the channel's head",
		func(earlier, version, entry string) {
			Expect(add(earlier, version)).To(ContainSubstring("- name: nearside." + version + "\n" + entry + "name: alpha\n"))
		},
		Entry("a first release", "", "v0.1.0", "  skipRange: '>=0.0.0 <0.1.0'\n"),
		Entry("an untagged commit", "", "v0.0.0-gabcdef0", ""),
		Entry("a patch", earlier, "v1.2.1", "  replaces: nearside.v1.2.0\n  skipRange: '>=1.1.0 <1.2.1'\n"),
		Entry("a major release", earlier, "v2.0.0", "  replaces: nearside.v1.2.0\n"),
	)

	It("keeps other channels, and one package", func() {
		catalog := Must(add(earlier, "v1.3.0"))
		Expect(catalog).To(And(ContainSubstring("name: fast\n"), ContainSubstring("defaultChannel: alpha\n")))
		Expect(strings.Count(catalog, "schema: olm.package\n")).To(Equal(1))
	})

	It("refuses a version that is no upgrade", func() {
		Expect(add(earlier, "v1.2.0")).Error().To(MatchError(ContainSubstring("set a higher VERSION")))
	})

	It("refuses input that lacks the bundle", func() {
		Expect(release.Catalog(strings.NewReader(earlier), stamped("v1.3.0"))).Error().To(MatchError(ContainSubstring("lacks bundle")))
	})
})

var _ = It("packs the plugin with its licence and a checksum", func() {
	dir := programs(0o700)
	name := Must(release.PackPlugin(dir, "v1.2.3", "linux/arm64", checkout+"/LICENSE", time.Unix(1e9, 0)))
	Expect(release.WriteChecksums(dir, []string{name})).To(Succeed())

	archive := Must(os.ReadFile(filepath.Join(dir, "kubectl-numa_v1.2.3_linux_arm64.tar.gz")))
	Expect(files(Must(gzip.NewReader(bytes.NewReader(archive))))).To(And(HaveKeyWithValue("kubectl-numa", "755 arm64"), HaveKey("LICENSE")))
	Expect(os.ReadFile(filepath.Join(dir, "checksums.txt"))).To(BeEquivalentTo(fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name)))
})

var _ = DescribeTable("checking a release's inputs",
	func(change func(*release.Stamp), want types.GomegaMatcher) {
		stamp := release.Stamp{Version: "v1.2.3", Image: "example.com/nearside:v1.2.3", Maintainer: olm.Maintainer{Name: "Example", Email: "team@example.com"}}
		change(&stamp)
		Expect(stamp.CheckForRelease()).To(want)
	},
	Entry("takes a release", func(*release.Stamp) {}, Succeed()),
	Entry("takes a candidate", func(s *release.Stamp) { s.Version, s.Image = "v1.2.3-rc.1", "example.com/nearside:v1.2.3-rc.1" }, Succeed()),
	Entry("refuses a dirty tree", func(s *release.Stamp) { s.Version += "-dirty" }, MatchError(ContainSubstring("tag a clean tree"))),
	Entry("refuses the default image", func(s *release.Stamp) { s.Image = "localhost/nearside:v1.2.3" }, MatchError(ContainSubstring("set IMG"))),
	Entry("refuses another release's image", func(s *release.Stamp) { s.Image = "example.com/nearside:v1.2.2" }, MatchError(ContainSubstring("set IMG"))),
	Entry("refuses a blank name", func(s *release.Stamp) { s.Maintainer.Name = " " }, MatchError(ContainSubstring("set MAINTAINER_NAME"))),
	Entry("refuses an address with a name", func(s *release.Stamp) { s.Maintainer.Email = "Example <team@example.com>" },
		MatchError(ContainSubstring("set MAINTAINER_EMAIL"))),
)

var _ = It("tells krew the name of the program on Windows", func() {
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(filepath.Join(dir, "windows_amd64"), os.DirFS(filepath.Join(programs(0o700), "linux_arm64")))).To(Succeed())
	archive := Must(os.ReadFile(filepath.Join(dir, Must(release.PackPlugin(dir, "v1.2.3", "windows/amd64", checkout+"/LICENSE", time.Unix(1e9, 0))))))
	Expect(release.Krew{Version: "v1.2.3", Platforms: []string{"windows/amd64"}}.Write(dir)).To(Succeed())

	Expect(files(Must(gzip.NewReader(bytes.NewReader(archive))))).To(HaveKey("kubectl-numa.exe"))
	Expect(string(Must(os.ReadFile(filepath.Join(dir, release.KrewManifest))))).To(And(
		ContainSubstring("bin: kubectl-numa.exe\n"), ContainSubstring("os: windows\n"), ContainSubstring("sha256: %x\n", sha256.Sum256(archive))))
})
