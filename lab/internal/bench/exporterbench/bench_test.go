package exporterbench

import (
	"strings"
	"testing"
)

// BenchmarkExporter runs the exporter's part of `make bench` alone. Use -benchtime=1x.
func BenchmarkExporter(b *testing.B) {
	for b.Loop() {
		rows, err := Run(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		for _, row := range rows {
			b.ReportMetric(row.Ours, strings.ReplaceAll(strings.TrimPrefix(row.Name, "Exporter: "), " ", "-")+"/"+row.Unit)
		}
	}
}
