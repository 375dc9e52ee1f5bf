package release_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

// user has an empty home with the manual's samples, and a cluster that serves nothing.
type user struct {
	home string
	env  []string
}

func newUser() *user {
	home, cluster := GinkgoT().TempDir(), httptest.NewServer(http.NotFoundHandler())
	DeferCleanup(cluster.Close)
	kubeconfig := fmt.Appendf(nil, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", cluster.URL)
	Expect(os.WriteFile(home+"/kubeconfig", kubeconfig, 0o600)).To(Succeed())
	Expect(os.CopyFS(home, os.DirFS(checkout+"/docs/planning"))).To(Succeed())
	return &user{home: home, env: []string{
		"HOME=" + home, "KUBECONFIG=" + home + "/kubeconfig", "PATH=" + home + "/.krew/bin:" + home + "/bin", "KREW_NO_UPGRADE_CHECK=1",
	}}
}

func (u *user) run(program string, args ...string) (string, error) {
	return run(u.home, u.env, program, args...)
}

func (u *user) expectPlugin() {
	GinkgoHelper()
	kubectl := Must(assets.Program("kubectl"))
	Expect(u.run(kubectl, "numa", "--version")).To(ContainSubstring(version))
	Expect(u.run(kubectl, "numa", "plan", "--fleet", "fleet.yaml", "-f", "workloads.yaml")).To(MatchRegexp(`The workloads need \d+ nodes`))
}

func (s *site) expectPluginFromArchive() {
	u := newUser()
	Expect(u.run(Must(assets.Program("kubectl")), "numa", "--version")).Error().To(HaveOccurred(), "this user has no plugin yet")
	bin := filepath.Join(u.home, "bin")
	Expect(os.Mkdir(bin, 0o700)).To(Succeed())
	Must(run(bin, os.Environ(), "tar", "-xzf", s.file(pluginArchive)))
	Expect(bin + "/LICENSE").To(BeARegularFile())
	u.expectPlugin()
}

// krew follows the manifest's link, and checks the archive against its checksum.
func (s *site) expectPluginFromKrew() {
	u := newUser()
	Must(u.run(os.Getenv(krewEnv), "install", "--no-update-index", "--manifest-url", s.url+"/releases/download/"+version+"/"+release.KrewManifest))
	u.expectPlugin()
}
