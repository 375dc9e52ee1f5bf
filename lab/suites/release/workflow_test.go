package release_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

const workflowFile = checkout + "/.github/workflows/release.yaml"

type workflow struct {
	Permissions map[string]string
	Jobs        map[string]struct {
		Needs       string
		Permissions map[string]string
		Steps       []step
	}
}

type step struct {
	Uses, Run string
	With, Env map[string]string
}

func readWorkflow() (w workflow) {
	GinkgoHelper()
	Expect(yaml.Unmarshal([]byte(read(workflowFile)), &w)).To(Succeed())
	return w
}

// makeSteps returns those of the job that publishes.
func makeSteps() (lines []string) {
	for _, s := range readWorkflow().Jobs["publish"].Steps {
		if strings.HasPrefix(s.Run, "make ") {
			lines = append(lines, s.Run)
		}
	}
	return lines
}

var _ = Describe("the workflow", func() {
	It("may write only in the job that publishes, after the checks", func() {
		w := readWorkflow()
		Expect(w.Permissions).To(And(Not(BeNil()), BeEmpty()))
		Expect(w.Jobs).To(HaveLen(2))
		Expect(w.Jobs["check"].Permissions).To(Equal(map[string]string{"contents": "read"}))
		Expect(w.Jobs["publish"].Permissions).To(Equal(map[string]string{"contents": "write", "packages": "write"}))
		Expect(w.Jobs["publish"].Needs).To(Equal("check"))
		Expect(w.Jobs["publish"].Steps).To(ContainElement(step{Run: "make release"}), "the build needs no token")
	})

	It("pins each action to a commit, and lets no expression reach a shell", func() {
		for _, job := range readWorkflow().Jobs {
			Expect(job.Steps).To(HaveEach(And(
				HaveField("Uses", MatchRegexp(`^(.+@[0-9a-f]{40})?$`)), HaveField("Run", Not(ContainSubstring("${{"))))))
		}
	})

	It("builds with the Go of go.mod", func() {
		series := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(checkout + "/go.mod"))[1]
		for _, job := range readWorkflow().Jobs {
			Expect(job.Steps).To(ContainElement(HaveField("With", HaveKeyWithValue("go-version", series))))
		}
	})
})
