package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPredict(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Predict")
}

const smallCase = `{"name":"small","node":{
"machine":{"zones":[{"id":0,"cores":[[0],[1]]},{"id":1,"socket":1,"cores":[[2],[3]]}]},
"kubeletConfig":{"topologyManagerPolicy":"single-numa-node","cpuManagerPolicy":"static"},
"allocatable":{"cpuIds":["1","2","3"]},"cpuManagerState":{"policyName":"static","defaultCpuSet":"0-3"},"deviceCheckpoint":null},
"pod":{"spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":"2","memory":"1Gi"}}}]}}}
`

func shortageOn(version string) string {
	return strings.NewReplacer(`"cpu":"2"`, `"cpu":"4"`, "single-numa-node", "none", `"node":{`, `"node":{"kubeletVersion":"`+version+`",`).Replace(smallCase)
}

var _ = Describe("predict", func() {
	const smallVerdict = `{"name":"small","admit":true,"zones":{"app":[1]}}` + "\n"

	DescribeTable("prints a line for each case",
		func(input, want string) {
			var out bytes.Buffer
			Expect(run(strings.NewReader(input), &out, true)).To(Succeed())
			Expect(out.String()).To(Equal(want))
		},
		Entry("that is admitted", smallCase, smallVerdict),
		Entry("that is refused", strings.Replace(smallCase, `"cpu":"2"`, `"cpu":"3"`, 1),
			`{"name":"small","admit":false,"reason":"TopologyAffinityError"}`+"\n"),
		Entry("that 1.37 refuses for a shortage", shortageOn("v1.37.3"), `{"name":"small","admit":false,"reason":"UnexpectedAdmissionError"}`+"\n"),
		Entry("that 1.38 refuses for a shortage", shortageOn("v1.38.0"), `{"name":"small","admit":false,"reason":"OutOfcpu"}`+"\n"),
		Entry("saved on Windows", "\ufeff"+strings.ReplaceAll(smallCase+"\n"+smallCase, "\n", "\r\n"), smallVerdict+smallVerdict),
	)

	It("names the case that it cannot read", func() {
		Expect(run(strings.NewReader(smallCase+`{"name":"empty"}`), io.Discard, true)).
			To(MatchError(`case 2 ("empty"): pod has no containers`))
	})
})

type recordedVerdict struct {
	Name string
	Want struct {
		prediction
		Varies string
	}
}

func decodeAll[T any](data []byte) (all []T) {
	for lines := json.NewDecoder(bytes.NewReader(data)); lines.More(); {
		all = append(all, *new(T))
		Expect(lines.Decode(&all[len(all)-1])).To(Succeed())
	}
	return all
}

var _ = Describe("verdicts recorded from the kubelet", Ordered, ContinueOnFailure, func() { describeRecorded("cases") })

var _ = Describe("verdicts recorded from other versions and on odd machines", Ordered, ContinueOnFailure, func() {
	describeRecorded(filepath.Join("cases", "versions"))
})

func describeRecorded(folder string) {
	var cases []byte
	var recorded []recordedVerdict

	BeforeAll(func() {
		dir := os.Getenv("NEARSIDE_CONFORMANCE_DIR")
		if dir == "" {
			Skip("NEARSIDE_CONFORMANCE_DIR is not set")
		}
		files, err := filepath.Glob(filepath.Join(dir, folder, "*.jsonl.gz"))
		Expect(files, err).NotTo(BeEmpty())
		for _, file := range files {
			packed, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			reader, err := gzip.NewReader(bytes.NewReader(packed))
			Expect(err).NotTo(HaveOccurred())
			plain, err := io.ReadAll(reader)
			Expect(err).NotTo(HaveOccurred())
			cases = append(cases, plain...)
		}
		recorded = decodeAll[recordedVerdict](cases)
	})

	predictAll := func(stateFiles bool) []prediction {
		var out bytes.Buffer
		Expect(run(bytes.NewReader(cases), &out, stateFiles)).To(Succeed())
		predictions := decodeAll[prediction](out.Bytes())
		Expect(predictions).To(HaveLen(len(recorded)))
		return predictions
	}

	It("are all matched, with their reasons and zones", func() {
		for i, got := range predictAll(true) {
			want := recorded[i].Want
			want.Name = recorded[i].Name
			switch want.Varies {
			case "admit":
				Expect(got.Admit).To(BeFalse(), want.Name)
			case "zones":
				Expect(got.Admit).To(BeTrue(), want.Name)
			default:
				Expect(got).To(Equal(want.prediction))
			}
		}
	})

	It("are never overruled without the state files, and at most 5% of admitted pods wait", func() {
		var admitted, waiting int
		for i, got := range predictAll(false) {
			if !recorded[i].Want.Admit {
				Expect(got.Admit).To(BeFalse(), got.Name)
				continue
			}
			if admitted++; !got.Admit {
				waiting++
			}
		}
		AddReportEntry("admitted pods that would wait", fmt.Sprintf("%d of %d", waiting, admitted))
		Expect(float64(waiting) / float64(admitted)).To(BeNumerically("<=", 0.05))
	})
}
