// Package release_test runs the release workflow's make steps against servers on loopback, and uses what they publish.
package release_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

const (
	checkout = "../../.."
	// version is above that of the checked-in catalog, which plays the last release's.
	version = "v9.1.0"
	// The quotes show that no shell reads the name.
	maintainerName  = `The "example" project's maintainers`
	maintainerEmail = "maintainers@example.com"

	krewEnv, helmEnv = "NEARSIDE_KREW", "NEARSIDE_HELM"
)

func TestRelease(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

// site stands in for GitHub: a registry, and the files of releases.
type site struct {
	// registry is a host and a port.
	registry string
	// releases has a directory for each tag, and url serves it.
	releases, url string
	// work has all that a build leaves.
	work string
}

func startSite() *site {
	s := &site{releases: GinkgoT().TempDir(), work: GinkgoT().TempDir()}
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	files := httptest.NewServer(http.StripPrefix("/releases/download", http.FileServer(http.Dir(s.releases))))
	DeferCleanup(images.Close)
	DeferCleanup(files.Close)
	s.registry, s.url = strings.TrimPrefix(images.URL, "http://"), files.URL
	return s
}

func (s *site) image(name string) string { return s.registry + "/example/" + name + ":" + version }

// file returns the path of one that was published.
func (s *site) file(name string) string { return filepath.Join(s.releases, version, name) }

// step runs a line in the checkout, with the variables of a release to this site. Those that are given override them.
func (s *site) step(line string, variables ...string) (string, error) {
	// The caller's own settings must not send anything to a real registry.
	inherited := slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(MAKEFLAGS|BUNDLE_IMG|CATALOG_IMG|CHART_REPOSITORY|DOWNLOAD_URL)=`).MatchString)
	return run(checkout, append(append(inherited,
		"VERSION="+version, "IMG="+s.image("nearside"), "MAINTAINER_NAME="+maintainerName, "MAINTAINER_EMAIL="+maintainerEmail,
		"PLATFORMS=linux/amd64", "PLUGIN_PLATFORMS=linux/amd64", "DIST="+s.work+"/dist", "CATALOG_FROM="+s.work+"/last-catalog", "REPOSITORY_URL="+s.url,
		"GH="+Must(filepath.Abs("testdata/gh")), "RELEASES="+s.releases, "HELM_PUSH_FLAGS=--plain-http", "DOCKER_CONFIG="+s.work,
	), variables...), "bash", "-ec", line)
}

func run(dir string, env []string, program string, args ...string) (string, error) {
	var output strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = dir, env, io.MultiWriter(&output, GinkgoWriter)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &output)
	}
	return output.String(), nil
}

func read(path string) string {
	GinkgoHelper()
	return string(Must(os.ReadFile(path)))
}
