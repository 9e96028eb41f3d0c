// Command benchtable reads the output of `go test -bench`, and prints each figure beside its
// baseline and its target. It fails if a benchmark did.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
)

// row is one line of the table. A figure is named Benchmark:unit, and work and beside quote figures between braces.
type row struct {
	work, beside string
	figure       string
	atMost       bool
	target       float64
}

var rows = []row{
	{"1,000 databag reads: {DatabagReads:socket-ms} ms", "a process each: {DatabagReads:processes-ms} ms", "DatabagReads:times-faster", false, 25},
	{"Idle pass, 3 nodes: {IdlePass:pass-ms} ms", "is-leader: {IdlePass:is-leader-ms} ms", "IdlePass:ratio", true, 18},
	{
		"10,000 nodes: {LargePass:own-s} s ours, {LargePass:slurm-s} s in Slurm's commands",
		"scontrol --json show jobs, extrapolated: {LargePass:json-s} s", "LargePass:both/json", true, 0.1,
	},
	{"  our memory", "", "LargePass:peak-MB", true, 200},
	{"  a scrape: {LargePass:scrape-ms} ms", "sinfo -N: {LargePass:sinfo-ms} ms", "LargePass:scrape/sinfo", true, 0.1},
	{"  the exporter's memory", "", "LargePass:exporter-MB", true, 50},
	{
		"why, among 50,000 queued jobs: {Why:job-s} s; an array of 10,000: {Why:array-s} s; a job that waits for it: {Why:dependent-s} s",
		"squeue --start: {Why:squeue-s} s; an empty action: {Why:empty-action-s} s", "Why:job/squeue", true, 4,
	},
	{"Plan and render 10,000: {PlanAndRender:ms-10k} ms", "1,000: {PlanAndRender:ms-1k} ms", "PlanAndRender:time-ratio", true, 12},
	{"  memory", "", "PlanAndRender:memory-ratio", true, 12},
	{
		"1,000 units join", "a pass in every hook: {Join1000Units/baseline-pass-in-every-hook:controller-calls/unit}",
		"Join1000Units/coalesced:controller-calls/unit", true, 60,
	},
	{"  {Join1000Units/coalesced:reconfigures} reconfigures", "", "Join1000Units/coalesced:least-s-between-reconfigures", false, 10},
	{"  each on its own machine", "and in update-status: {Join1000Units/coalesced:update-status-calls/unit}", "Join1000Units/coalesced:own-calls/unit", true, 60},
	{"  other compute units", "", "Join1000Units/coalesced:hooks-on-others", true, 0},
	{"1,000 nodes leave, at worst", "one for each: {Remove1000Nodes:baseline-commands}", "Remove1000Nodes:controller-commands", true, 20},
	{"  longest command", "Linux allows 131072", "Remove1000Nodes:longest-command-bytes", true, 32768},
	{"Usage of 100,000 jobs: {Usage:usage-s} s", "sacct: {Usage:sacct-s} s", "Usage:usage/sacct", true, 2},
	{"  memory with sacct's; ours is {Usage:action-MB} MB", "", "Usage:peak-MB", true, 200},
	{
		"10,000 users in 500 accounts, first load: {Accounts:load-s} s",
		"a sacctmgr for each, from 100: {Accounts:one-by-one-s} s", "Accounts:times-faster", false, 10,
	},
	{"  a check with nothing to change: {Accounts:check-ms} ms", "sacctmgr show assoc: {Accounts:show-assoc-ms} ms", "Accounts:check/show", true, 2},
	{
		"A scaled day: {ScaledDay:node-hours} node-hours, a wait of {ScaledDay:wait-min} min",
		"fixed: {ScaledDay:fixed-node-hours}, {ScaledDay:fixed-wait-min} min; least: {ScaledDay:least-node-hours}", "ScaledDay:scaled/least", true, 1.25,
	},
}

var (
	result      = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)`)
	placeholder = regexp.MustCompile(`\{[^}]*\}`)
)

func main() {
	figures, passed := read(io.TeeReader(os.Stdin, os.Stderr))
	fmt.Println()
	write(os.Stdout, figures)
	if !passed {
		os.Exit(1)
	}
}

// read collects the figures by name. A benchmark with sub-benchmarks also gets the largest of their figures.
func read(output io.Reader) (figures map[string]float64, passed bool) {
	figures = map[string]float64{}
	passed = true
	for lines := bufio.NewScanner(output); lines.Scan(); {
		passed = passed && !strings.HasPrefix(lines.Text(), "FAIL")
		match := result.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		whole, _, _ := strings.Cut(match[1], "/")
		for fields := strings.Fields(match[2]); len(fields) >= 2; fields = fields[2:] {
			value, _ := strconv.ParseFloat(fields[0], 64)
			figures[match[1]+":"+fields[1]] = value
			figures[whole+":"+fields[1]] = max(figures[whole+":"+fields[1]], value)
		}
	}
	return figures, passed && len(figures) > 0
}

func write(out io.Writer, figures map[string]float64) {
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(name string) string { return fmt.Sprintf("%.4g", figures[strings.Trim(name, "{}")]) })
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tBESIDE\tMEASURED\tTARGET\t")
	for _, r := range rows {
		value, ran := figures[r.figure]
		if !ran {
			continue
		}
		bound := "at least"
		met := value >= r.target
		if r.atMost {
			bound = "at most"
			met = value <= r.target
		}
		verdict := "met"
		if !met {
			verdict = "MISSED"
		}
		_, unit, _ := strings.Cut(r.figure, ":")
		fmt.Fprintf(table, "%s\t%s\t%.3g %s\t%s %g\t%s\n", fill(r.work), fill(r.beside), value, unit, bound, r.target, verdict)
	}
	table.Flush()
}
