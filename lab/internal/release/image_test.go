package release_test

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const checkout = "../../.."

func TestRelease(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

// programs returns a dist directory in which each program holds its architecture's name.
func programs(mode os.FileMode) string {
	dir := GinkgoT().TempDir()
	for _, arch := range []string{"amd64", "arm64"} {
		Expect(os.Mkdir(filepath.Join(dir, "linux_"+arch), 0o700)).To(Succeed())
		for _, program := range []string{"nearside", "resource-topology-exporter", "nearside-scheduler", "kubectl-numa"} {
			Expect(os.WriteFile(filepath.Join(dir, "linux_"+arch, program), []byte(arch), mode)).To(Succeed())
		}
	}
	return dir
}

// files gives the mode and content of each regular file in a tar stream.
func files(stream io.Reader) map[string]string {
	all := map[string]string{}
	for reader := tar.NewReader(stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		if Must(header, err).Typeflag == tar.TypeReg {
			all[header.Name] = fmt.Sprintf("%o %s", header.Mode, Must(io.ReadAll(reader)))
		}
	}
}

var _ = Describe("building an image", func() {
	var build release.Build
	BeforeEach(func() {
		build = release.Build{
			Dockerfile: checkout + "/Dockerfile", Context: programs(0o700), Tag: "example.com/nearside:v1.2.3",
			Platforms: []string{"linux/amd64", "linux/arm64"}, Args: map[string]string{"VERSION": "v1.2.3"}, Time: time.Unix(1e9, 0),
		}
	})
	pinned := func() string { return Must(Must(build.Run()).Pinned()) }

	It("pushes each architecture's four programs, to run without root", func(ctx SpecContext) {
		GinkgoT().Setenv("HOME", GinkgoT().TempDir())
		GinkgoT().Setenv("DOCKER_CONFIG", GinkgoT().TempDir())
		server := httptest.NewServer(registry.New(registry.Logger(log.New(GinkgoWriter, "", 0))))
		DeferCleanup(server.Close)
		build.Tag = server.Listener.Addr().String() + "/nearside:v1.2.3"
		Expect(Must(build.Run()).Push(ctx)).To(Succeed())

		for _, arch := range []string{"amd64", "arm64"} {
			image := Must(remote.Image(Must(name.NewDigest(pinned())), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
			Expect(validate.Image(image)).To(Succeed())
			program := "755 " + arch
			Expect(files(mutate.Extract(image))).To(Equal(map[string]string{
				"bin/nearside": program, "bin/resource-topology-exporter": program, "bin/nearside-scheduler": program, "bin/kubectl-numa": program,
			}))
			Expect(Must(image.ConfigFile()).Config).To(And(
				HaveField("User", "65532:65532"), HaveField("Entrypoint", ConsistOf("/bin/nearside")),
				HaveField("Labels", HaveKeyWithValue("org.opencontainers.image.version", "v1.2.3"))))
		}
	})

	It("has a digest that follows the files' content, and not their place, time or umask", func() {
		first := pinned()
		build.Context = programs(0o755)
		manager := filepath.Join(build.Context, "linux_arm64/nearside")
		Expect(os.Chtimes(manager, time.Time{}, time.Unix(5, 0))).To(Succeed())
		Expect(pinned()).To(Equal(first))
		Expect(os.WriteFile(manager, []byte("other"), 0o755)).To(Succeed())
		Expect(pinned()).NotTo(Equal(first))
	})

	It("replaces the image of a layout", func() {
		dir := GinkgoT().TempDir()
		Expect(Must(build.Run()).Save(dir)).To(Succeed())
		build.Args["VERSION"] = "v2.0.0"
		Expect(Must(build.Run()).Save(dir)).To(Succeed())
		Expect(Must(release.Load(dir)).Pinned()).To(Equal(pinned()))
	})

	It("refuses a name without a registry", func() {
		build.Tag = "nearside"
		Expect(build.Run()).Error().To(MatchError(ContainSubstring("write it as registry/repository:tag")))
	})

	DescribeTable("refuses what Docker would build differently",
		func(dockerfile, complaint string) {
			build.Dockerfile = filepath.Join(GinkgoT().TempDir(), "Dockerfile")
			Expect(os.WriteFile(build.Dockerfile, []byte(dockerfile), 0o600)).To(Succeed())
			Expect(build.Run()).Error().To(MatchError(ContainSubstring(complaint)))
		},
		Entry("a base image", "FROM scratch\nFROM debian", "must begin with FROM scratch"),
		Entry("a command, in a file with CRLF", "FROM scratch\r\n\r\nRUN true\r\n", "Dockerfile:3: RUN needs a container engine"),
		Entry("a copy from another stage", "FROM scratch\nCOPY --from=build /a /a", "write COPY"),
		Entry("a missing file", "FROM scratch\nCOPY absent /a", "copying absent"),
		Entry("quoting", "FROM scratch\nLABEL a=\"b c\"", "one unquoted word"),
		Entry("a shell command", "FROM scratch\nCMD serve", "JSON array"),
	)
})
