package release_test

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const pluginArchive = "kubectl-numa_" + version + "_linux_amd64.tar.gz"

func (s *site) repositories() []string {
	GinkgoHelper()
	return Must(remote.Catalog(GinkgoT().Context(), Must(name.NewRegistry(s.registry))))
}

// pinned returns the name by digest that the registry has for an image.
func (s *site) pinned(image string) string {
	GinkgoHelper()
	tag := Must(name.NewTag(s.image(image)))
	return tag.Digest(Must(remote.Head(tag)).Digest.String()).String()
}

// pull unpacks the files of an image from the registry.
func (s *site) pull(image string) (dir string) {
	GinkgoHelper()
	dir = GinkgoT().TempDir()
	contents := mutate.Extract(Must(remote.Image(Must(name.NewTag(s.image(image))))))
	defer func() { Expect(contents.Close()).To(Succeed()) }()
	for archive := tar.NewReader(contents); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		Expect(err).NotTo(HaveOccurred())
		if path := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeReg {
			Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
			Expect(os.WriteFile(path, Must(io.ReadAll(archive)), 0o700)).To(Succeed())
		}
	}
}

var _ = Describe("a release", Ordered, ContinueOnFailure, func() {
	var s *site

	BeforeAll(func() {
		if os.Getenv(krewEnv) == "" {
			Skip(krewEnv + " is not set; run `make test-release`")
		}
		s = startSite()
	})

	DescribeTable("stops before it builds",
		func(variable, remedy string) {
			Expect(s.step("make release", variable)).Error().To(MatchError(ContainSubstring(remedy)))
			Expect(s.work + "/dist").NotTo(BeADirectory())
		},
		Entry("without a maintainer", "MAINTAINER_NAME=", "set MAINTAINER_NAME"),
		Entry("without their address", "MAINTAINER_EMAIL=", "set MAINTAINER_EMAIL"),
		Entry("on a commit that has no tag", "VERSION="+version+"-3-gabcdef0", "tag a clean tree"),
	)

	It("has no catalog to extend if it is the first", func() {
		Must(s.step("make last-catalog"))
		Expect(os.ReadDir(s.work + "/last-catalog")).To(BeEmpty())
	})

	It("cannot be published before it is built", func() {
		Expect(s.step("make publish")).Error().To(MatchError(ContainSubstring("Run 'make release' first")))
	})

	Context("that the workflow's steps have made", func() {
		BeforeAll(func() {
			Expect(os.CopyFS(s.releases+"/last", os.DirFS(checkout+"/catalog/nearside"))).To(Succeed())
			Expect(os.WriteFile(s.releases+"/latest", []byte("last\n"), 0o600)).To(Succeed())
			for _, line := range makeSteps() {
				Expect(s.repositories()).To(BeEmpty(), "only the last step may push")
				Must(s.step(line))
			}
		})

		It("has three images and the chart", func() {
			Expect(s.repositories()).To(ConsistOf("example/nearside", "example/nearside-bundle", "example/nearside-catalog", "example/charts/nearside"))
			Expect(read(filepath.Join(s.releases, version+".md"))).To(ContainSubstring(s.pinned("nearside")))
		})
		It("has files that name the images, each with its checksum", func() { s.expectFiles() })
		It("has an SBOM of each program in an image", func() { s.expectSBOMs() })
		It("has a bundle that meets the rules for OpenShift's community operators", func() { expectCommunityBundle(s.pull("nearside-bundle")) })
		It("has a catalog that upgrades the last release to its bundle", func() { s.expectCatalog() })
		It("has a chart that Helm pulls, and that names the image", func() { s.expectChart() })
		It("has a plugin that answers from its archive, outside the checkout", func() { s.expectPluginFromArchive() })
		It("has a plugin that krew installs", func() { s.expectPluginFromKrew() })

		It("is not published once a file has changed", func() {
			Expect(os.WriteFile(s.work+"/dist/install.yaml", nil, 0o600)).To(Succeed())
			Expect(s.step("make publish")).Error().To(MatchError(ContainSubstring("install.yaml: FAILED")))
		})
	})
})

func (s *site) expectFiles() {
	var listed, published []string
	for line := range strings.Lines(read(s.file("checksums.txt"))) {
		sum, file, _ := strings.Cut(strings.TrimSpace(line), "  ")
		Expect(digest(s.file(file))).To(Equal(sum), file)
		listed = append(listed, file)
	}
	for _, entry := range Must(os.ReadDir(s.file(""))) {
		published = append(published, entry.Name())
	}
	Expect(published).To(ConsistOf(append(listed, "checksums.txt")))
	Expect(listed).To(ContainElements(pluginArchive, release.KrewManifest, "nearside-"+version[1:]+".tgz", "metadata.yaml", "cluster-template.yaml"))

	for _, file := range []string{"install.yaml", "nodes.yaml", "infrastructure-components.yaml"} {
		Expect(read(s.file(file))).To(ContainSubstring("image: "+s.image("nearside")+"\n"), file)
	}
	Expect(read(s.file("subscribe.yaml"))).To(ContainSubstring("image: " + s.image("nearside-catalog") + "\n"))
}

func digest(path string) string { return fmt.Sprintf("%x", sha256.Sum256(Must(os.ReadFile(path)))) }

func (s *site) expectSBOMs() {
	for image, count := range map[string]int{"nearside": 4, "nearside-catalog": 2} {
		programs := Must(filepath.Glob(s.pull(image) + "/bin/*"))
		Expect(programs).To(HaveLen(count))
		for _, program := range programs {
			Expect(read(s.file(filepath.Base(program) + "_" + version + "_linux_amd64.cdx.json"))).To(And(
				ContainSubstring(`"bomFormat": "CycloneDX"`), ContainSubstring(digest(program)),
				ContainSubstring("pkg:golang/std@go1."), ContainSubstring("pkg:golang/google.golang.org/protobuf@v1.")))
		}
	}
}

func (s *site) expectCatalog() {
	Expect(Must(release.ReadCSV(s.pull("nearside-bundle"))).Spec.RelatedImages).To(ConsistOf(HaveField("Image", s.pinned("nearside"))))
	catalog := read(s.pull("nearside-catalog") + "/configs/nearside/catalog.yaml")
	Expect(catalog).To(And(
		ContainSubstring("- name: nearside."+version+"\n  replaces: "+Must(release.ReadCSV(checkout+"/bundle")).Name+"\n"),
		ContainSubstring("\nimage: "+s.pinned("nearside-bundle")+"\n")))
	Expect(read(s.file("catalog.yaml"))).To(Equal(catalog))
}

func (s *site) expectChart() {
	u := newUser()
	chart := "oci://" + s.registry + "/example/charts/nearside"
	manifests := Must(u.run(os.Getenv(helmEnv), "template", "nearside", chart, "--version", version[1:], "--namespace", "nearside", "--plain-http"))
	Expect(manifests).To(ContainSubstring(s.image("nearside")))
}
