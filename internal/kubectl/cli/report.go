package cli

import (
	_ "embed" // for the page
	"errors"
	"fmt"
	"html/template"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) report() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write a page that maps the fleet and explains the waiting pods",
		Long: `Write one HTML page with a map of the fleet by zone, stranded capacity, and why pods wait.

The page has no scripts and loads nothing. With -o, print its data instead, and
write the page only if --to is given.`,
		Example:           "  kubectl numa report --to fleet.html",
		Args:              noArgs("name the page with --to, and a snapshot with --from"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runReport(cmd, to) },
	}
	cmd.Flags().StringVar(&to, "to", "numa-report.html", "the file to write, or - for standard output")
	return cmd
}

func (a *app) runReport(cmd *cobra.Command, to string) error {
	if to == "-" && a.output != "" {
		return errors.New("--to - and -o cannot both have standard output")
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{Placement: true})
	if err != nil {
		return err
	}
	report := cluster.Report(func(groups int) { a.progress.show("Explaining waiting pods: %d", groups) })
	if a.output == "" || cmd.Flags().Changed("to") {
		page, err := renderPage(report)
		if err != nil {
			return err
		}
		if err := a.save(to, page); err != nil || to == "-" {
			return err
		}
	}
	return emit(a, report, func(t *plainText, report *answer.FleetReport) {
		t.linef("Wrote %s: %s, %s.", to, text.Count(nodesIn(report), "node"), text.Count(waitingIn(report), "waiting pod"))
		t.notes(report.Header)
	})
}

//go:embed report.html
var pageSource string

func renderPage(report *answer.FleetReport) ([]byte, error) {
	page, err := template.New("report").Funcs(template.FuncMap{
		"count": text.Count, "some": text.Some, "join": strings.Join, "brief": brief, "noun": noun,
		"nodes": nodesIn, "waiting": waitingIn, "headline": headline, "largest": largestPods,
		"poolName": poolName, "poolTitle": poolTitle, "policies": policiesOf, "troubles": troublesOf,
		"stocked": stockedZones, "attachment": attachment, "amountIn": amountIn, "lane": lane,
		"used":     func(amount answer.Amount) string { return percent(usedShare(amount)) },
		"stranded": func(total answer.Total) string { return percent(float64(total.Stranded) / float64(total.Allocatable)) },
		"dense":    func(pool answer.PoolUsage) bool { return len(pool.Nodes) > maxCards },
		"closest":  closestGroups,
	}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var out strings.Builder
	err = page.Execute(&out, report)
	// The template escapes markup, but leaves control characters and bidi overrides.
	return []byte(text.Printable(out.String(), "\n")), err
}

func closestGroups(all []answer.Group) []answer.Group {
	groups := relevantGroups(all)
	return groups[:min(len(groups), maxGroups)]
}

// maxCards is the size above which a pool is drawn with a small tile for each node, instead of a card.
const maxCards = 48

func percent(share float64) string { return fmt.Sprintf("%.1f", 100*share) }

// lane picks one of the page's colours for a pool's i-th resource.
func lane(i int) int { return i % 4 }

func nodesIn(report *answer.FleetReport) int {
	count := 0
	for _, pool := range report.Pools {
		count += len(pool.Nodes)
	}
	return count
}

func waitingIn(report *answer.FleetReport) int {
	count := 0
	for _, group := range report.Waiting {
		count += len(group.Pods)
	}
	return count
}
