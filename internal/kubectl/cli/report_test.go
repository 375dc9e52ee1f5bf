package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

const markup = `"><em id="injected">`

// withMarkup has it in every name that reaches the page, in a pool of cards and in one of tiles.
func withMarkup() *snapshot.Snapshot {
	nodes := []*build.Node{build.NewNode("card"+markup).Pool("small"+markup).Free(6, 6), build.NewNode("tainted").Taint(markup)}
	for i := range 60 {
		nodes = append(nodes, build.NewNode(fmt.Sprint("tile", i, markup)).Free(i%7, 6))
	}
	s := build.Of(nodes...)
	s.Pods = append(s.Pods, *build.Replica("du"+markup, 8).Pod, *build.Pinned("du-2", 8).OwnedBy("ReplicaSet", "du"+markup).Pod)
	s.Gaps = []snapshot.Gap{{Message: markup}}
	return s
}

var _ = Describe("the report", func() {
	It("maps every node, explains like pods once, and refers to nothing outside itself", func() {
		page := on(withMarkup(), "report", "--to", "-").Out
		Expect(strings.Count(page, `<div class="tile"`)).To(Equal(61))
		Expect(strings.Count(page, "Any one of these")).To(Equal(1))
		Expect(page).To(And(ContainSubstring("and 1 more"), ContainSubstring("app needs 8 CPUs in one zone"), ContainSubstring(`style="width:62.5%"`)))
		Expect(regexp.MustCompile(`<em|<script|src=|href=|url\(|ZgotmplZ`).FindAllString(page, -1)).To(BeEmpty())
	})

	It("shows names as text in a real browser", func(ctx SpecContext) {
		chromium, err := exec.LookPath("chromium")
		if err != nil {
			Skip("chromium is not on PATH")
		}
		dir := GinkgoT().TempDir()
		page := filepath.Join(dir, "report.html")
		Expect(on(withMarkup(), "report", "--to", page)).To(HaveField("Out", ContainSubstring("62 nodes, 2 waiting pods")))
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom",
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		browser := exec.CommandContext(ctx, chromium, append(args, "file://"+page)...)
		browser.Stderr = GinkgoWriter
		dom, err := browser.Output()
		Expect(err).NotTo(HaveOccurred())
		// The browser writes an element that it made as a tag, and text with its brackets escaped.
		Expect(string(dom)).To(And(ContainSubstring(`<h3>card"&gt;&lt;em id="injected"&gt;</h3>`), Not(ContainSubstring(`<em id="injected">`))))
	}, SpecTimeout(3*time.Minute))
})
