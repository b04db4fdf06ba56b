package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const chartFile = "docs/performance.svg"

// chartTemplate has no background, and only colours that stand out from both white and black, since an image cannot
// tell which theme the page around it has.
const chartTemplate = `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{{.Height}}" viewBox="0 0 640 {{.Height}}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#747c86">
<title>CPU for one request, against nginx</title>
<text x="8" y="18"><tspan font-weight="600">CPU for one request, against nginx.</tspan> Less is better. Lines span {{.Rounds}} rounds.</text>
{{- range .Bars}}
<g transform="translate(170 {{.Top}})"{{if .Ours}} fill="#2f7fd8" font-weight="600"{{end}}>
<text x="-10" y="15" text-anchor="end">{{.Name}}</text><rect width="{{.Median}}" height="20" rx="2" opacity=".55"/>
<path d="M{{.Least}} 5v10m0-5H{{.Most}}m0-5v10" fill="none" stroke="#747c86" stroke-width="1.5"/><text x="{{.Most}}" dx="8" y="15">{{printf "%.2f" .Ratio}}×</text>
</g>
{{- end}}
</svg>
`

// bar has its lengths in pixels.
type bar struct {
	Name                     string
	Ours                     bool
	Ratio                    float64
	Top, Least, Median, Most int
}

// drawChart replaces the chart in the docs, unless a round is missing or the gateway was slowed by a profile.
func drawChart(b *testing.B, all []*contender) {
	const heading, line, longestBar = 34, 28, 400
	if os.Getenv("BENCH_PROFILE") != "" || slices.ContainsFunc(all, func(c *contender) bool { return len(c.ratio) < headlineRounds }) {
		fmt.Printf("%s is left as it was: it takes %d rounds that count, without a profile.\n", chartFile, headlineRounds)
		return
	}
	slices.SortFunc(all, func(x, y *contender) int { return cmp.Compare(x.ratio.median(), y.ratio.median()) })
	var highest float64
	for _, c := range all {
		highest = max(highest, slices.Max(c.ratio))
	}
	pixels := func(ratio float64) int { return int(ratio / highest * longestBar) }
	var bars []bar
	for i, c := range all {
		bars = append(bars, bar{
			Name: c.name, Ours: strings.HasPrefix(c.name, tidegate.name), Ratio: c.ratio.median(), Top: heading + i*line,
			Least: pixels(slices.Min(c.ratio)), Median: pixels(c.ratio.median()), Most: pixels(slices.Max(c.ratio)),
		})
	}
	chart := render(b, chartTemplate, map[string]any{"Bars": bars, "Height": heading + len(bars)*line, "Rounds": headlineRounds})
	check(b, os.WriteFile("../../"+chartFile, []byte(chart), 0o644))
	fmt.Println("Drew", chartFile)
}
