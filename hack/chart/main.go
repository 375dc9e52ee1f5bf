// Command chart writes the parts of the Helm chart that come from config/, or packages the chart. It runs in the checkout's root.
package main

import (
	"flag"
	"fmt"
	"os"
)

const chartDir = "charts/nearside"

func main() {
	archive := flag.String("package", "", "write the chart to this `archive`, and generate nothing")
	var s stamp
	flag.StringVar(&s.version, "version", "", "with -package, the `release`, such as v1.2.3")
	flag.StringVar(&s.image, "image", "", "with -package, the default `image`")
	flag.Int64Var(&s.time, "time", 0, "with -package, the files' time in `seconds` since 1970")
	flag.Parse()

	var err error
	if *archive != "" {
		err = pack(chartDir, *archive, s)
	} else {
		err = generate("config", chartDir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
