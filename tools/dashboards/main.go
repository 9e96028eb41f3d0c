// Command dashboards writes Muster's Grafana dashboards to a folder.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// panel shows one query. With a legend it is a graph, and without one a single figure.
type panel struct{ title, unit, query, legend string }

// of selects a metric of the chosen cluster. Every controller exports it, so one of their values is taken.
func of(metric, matchers string) string {
	return fmt.Sprintf(`max by (partition, state, reason, phase, cause) (muster_%s{slurm_cluster="$cluster"%s})`, metric, matchers)
}

// byAccount is the same as of, for a metric of accounts.
func byAccount(metric, matchers string) string {
	return fmt.Sprintf(`max by (account, resource) (muster_%s{slurm_cluster="$cluster"%s})`, metric, matchers)
}

// largest keeps a graph readable in a cluster with hundreds of accounts.
func largest(query string) string { return "topk(15, " + query + ")" }

// An account's usage includes its sub-accounts, so that of root is the cluster's.
const (
	root      = `,account="root"`
	belowRoot = `,account!="root"`
)

func hoursUsed(resource, accounts string) string {
	return byAccount("account_usage_seconds", `,resource="`+resource+`"`+accounts) + " / 3600"
}

func hoursLeft(resource string) string {
	matcher := `,resource="` + resource + `"`
	return "bottomk(15, clamp_min(" + byAccount("allocation_budget_seconds", matcher) + " - " + byAccount("allocation_spent_seconds", matcher) + ", 0) / 3600)"
}

// ofBudget is a metric as a share of each allocation.
func ofBudget(metric string) string {
	return byAccount(metric, "") + " / (" + byAccount("allocation_budget_seconds", "") + " > 0)"
}

var boards = []struct {
	file, title string
	panels      []panel
}{
	{"cluster", "Slurm cluster", []panel{
		{"Controller up", "bool_yes_no", of("slurm_up", ""), ""},
		{"Nodes", "short", "sum(" + of("nodes", "") + ")", ""},
		{"Running jobs", "short", "sum(" + of("jobs", `,state="running"`) + ")", ""},
		{"Pending jobs", "short", "sum(" + of("jobs", `,state="pending"`) + ")", ""},
		{"Nodes by state", "short", of("nodes", ""), "{{state}}"},
		{"CPUs", "short", of("cpus", ""), "{{state}}"},
		{"Memory", "bytes", of("memory_bytes", ""), "{{state}}"},
		{"GPUs", "short", of("gpus", ""), "{{state}}"},
		{"Jobs by state", "short", "sum by (state) (" + of("jobs", "") + ")", "{{state}}"},
		{"Why jobs wait", "short", "sum by (reason) (" + of("jobs", `,state="pending"`) + ")", "{{reason}}"},
		{
			"Share of each partition's CPUs in use", "percentunit",
			"sum by (partition) (" + of("partition_cpus", `,state="allocated"`) + ") / sum by (partition) (" + of("partition_cpus", "") + ")", "{{partition}}",
		},
		{"Pending jobs by partition", "short", "sum by (partition) (" + of("jobs", `,state="pending"`) + ")", "{{partition}}"},
	}},
	{"changes", "Slurm cluster: changes", []panel{
		{"Oldest blocked removal", "dtdurations", of("blocked_removal_age_seconds", ""), ""},
		{"Stranded jobs", "short", of("stranded_jobs", ""), ""},
		{"Rejected settings", "short", of("rejected_settings", ""), ""},
		{"Set aside", "short", of("set_aside", ""), ""},
		{"Nodes by phase", "short", of("phase_nodes", ""), "{{phase}}"},
		{"Nodes out of service", "short", of("out_of_service_nodes", ""), "{{cause}}"},
		{"Time since the last pass", "s", `muster_last_pass_age_seconds{slurm_cluster="$cluster"}`, "{{instance}}"},
		{"Duration of the last pass", "s", `muster_last_pass_duration_seconds{slurm_cluster="$cluster"}`, "{{instance}}"},
		{"Controller in charge", "bool_yes_no", `muster_primary{slurm_cluster="$cluster"}`, "{{instance}}"},
		{"Time since Slurm answered", "s", `muster_slurm_reading_age_seconds{slurm_cluster="$cluster"}`, "{{instance}}"},
	}},
	{"accounts", "Slurm cluster: accounts", []panel{
		{"CPU-hours this month", "short", hoursUsed("cpu", root), ""},
		{"GPU-hours this month", "short", hoursUsed("gpu", root), ""},
		{"Allocations nearly spent", "short", "sum(" + ofBudget("allocation_spent_seconds") + " >= bool 0.9)", ""},
		{"Jobs that wait for an allocation", "short", "sum(" + of("jobs", `,reason=~"AssocGrpCPUMinutesLimit|AssocGrpGRESMinutes"`) + ") or vector(0)", ""},
		{"CPU-hours this month, by account", "short", largest(hoursUsed("cpu", belowRoot)), "{{account}}"},
		{"GPU-hours this month, by account", "short", largest(hoursUsed("gpu", belowRoot)), "{{account}}"},
		{"Share of each allocation that is spent", "percentunit", largest(ofBudget("allocation_spent_seconds")), "{{account}} {{resource}}"},
		{"Share that running jobs may still use", "percentunit", largest(ofBudget("allocation_committed_seconds")), "{{account}} {{resource}}"},
		{"CPU-hours left", "short", hoursLeft("cpu"), "{{account}}"},
		{"GPU-hours left", "short", hoursLeft("gpu"), "{{account}}"},
		{"Memory used this month, in GiB-hours", "short", largest(byAccount("account_memory_byte_seconds", belowRoot) + " / 2^30 / 3600"), "{{account}}"},
		{"Time until renewal", "dtdurations", "bottomk(15, " + byAccount("allocation_renewal_timestamp_seconds", "") + " - time())", "{{account}} {{resource}}"},
	}},
}

//nolint:staticcheck // The SDK prefers its second format, which only the latest Grafana can import.
func build(uid, title string, panels []panel) (dashboard.Dashboard, error) {
	// Canonical's Grafana charm fills in a variable of this name.
	const variable = "prometheusds"
	source := common.DataSourceRef{Type: new("prometheus"), Uid: new("${" + variable + "}")}
	board := dashboard.NewDashboardBuilder(title).Uid(uid).Tags([]string{"muster", "slurm"}).Refresh("1m").Time("now-24h", "now").
		WithVariable(dashboard.NewDatasourceVariableBuilder(variable).Label("Data source").Type("prometheus")).
		WithVariable(dashboard.NewQueryVariableBuilder("cluster").Label("Cluster").Datasource(source).
			Query(dashboard.StringOrMap{String: new("label_values(muster_slurm_up, slurm_cluster)")}).Refresh(dashboard.VariableRefreshOnTimeRangeChanged))
	for _, p := range panels {
		query := prometheus.NewDataqueryBuilder().RefId("A").Expr(p.query)
		if p.legend == "" {
			board.WithPanel(stat.NewPanelBuilder().Title(p.title).Unit(p.unit).Datasource(source).Span(6).Height(4).WithTarget(query.Instant()).
				ColorMode(common.BigValueColorModeNone).ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})))
			continue
		}
		legend := common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)
		board.WithPanel(timeseries.NewPanelBuilder().Title(p.title).Unit(p.unit).Datasource(source).Span(12).Height(8).Min(0).FillOpacity(10).
			Legend(legend).WithTarget(query.LegendFormat(p.legend)))
	}
	return board.Build()
}

func main() {
	for _, board := range boards {
		built, err := build("muster-"+board.file, board.title, board.panels)
		if err != nil {
			log.Fatal(err)
		}
		text, err := json.MarshalIndent(built, "", "  ")
		if err == nil {
			err = os.WriteFile(filepath.Join(os.Args[1], board.file+".json"), append(text, '\n'), 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
