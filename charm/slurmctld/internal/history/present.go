package history

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// ShowParams is the parameters of the history action. An event must match each that is set.
type ShowParams struct {
	Target string `juju:"target"`
	Job    int    `juju:"job"`
	Since  string `juju:"since"`
}

// ShowResult has a line for each event, and the same as JSON.
type ShowResult struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
	// BadParameter names the parameter that the action has refused, if any.
	BadParameter string `juju:"bad-parameter,omitempty"`
}

// maxEvents keeps the action's result within what Juju stores with ease.
const maxEvents = 1000

// Show picks the events that the action asks for.
func Show(params ShowParams, stored fact.Of[[]report.Event], disk *state.Disk, now time.Time) (ShowResult, error) {
	if params.Job < 0 {
		return ShowResult{BadParameter: "job"}, fmt.Errorf("job: %d is not a job's id", params.Job)
	}
	age, err := maxAge(params.Since)
	if err != nil {
		return ShowResult{BadParameter: "since"}, err
	}
	concerns, err := targetFilter(disk, params.Target)
	if err != nil {
		return ShowResult{BadParameter: "target"}, err
	}
	all, err := stored.Get()
	if err != nil {
		return ShowResult{}, err
	}
	// The id of an array or a heterogeneous job stands for each part.
	isJob := func(id string) bool { return live.Family(id) == strconv.Itoa(params.Job) }
	events := []report.Event{}
	for _, event := range all {
		if now.Sub(event.Time) <= age && (params.Job == 0 || slices.ContainsFunc(event.Jobs, isJob)) && concerns(event) {
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b report.Event) int { return a.Time.Compare(b.Time) })
	omitted := max(0, len(events)-maxEvents)
	shown := report.History{Version: batchVersion, Events: events[omitted:], Omitted: omitted}
	encoded, err := json.Marshal(shown)
	return ShowResult{Text: shown.Text(), JSON: string(encoded)}, err
}

func maxAge(since string) (time.Duration, error) {
	if strings.TrimSpace(since) == "" {
		return math.MaxInt64, nil
	}
	age, valid := scalar.Duration(since)
	if !valid {
		return 0, fmt.Errorf("since: %.40q must be a time with its unit, such as 90m, 24h or 2d", since)
	}
	return age, nil
}

// targetFilter reads nodes, units, applications and partitions. They need not exist any more.
func targetFilter(disk *state.Disk, target string) (func(report.Event) bool, error) {
	if strings.TrimSpace(target) == "" {
		return func(report.Event) bool { return true }, nil
	}
	names, err := disk.NodeNames("target", target)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, name := range names {
		named[strings.ToLower(name)] = true
	}
	members := map[string]bool{}
	for node, unit := range disk.Ledger.Units() {
		application, _, _ := strings.Cut(unit, "/")
		members[node] = named[application]
	}
	for _, partition := range disk.Conf.Layout.Partitions {
		for _, node := range partition.Nodes {
			members[node] = members[node] || named[strings.ToLower(partition.Name)]
		}
	}
	isTarget := func(node string) bool {
		// A node that has gone is known only by its name, such as compute-3.
		application, isNumbered := strings.CutSuffix(strings.TrimRight(node, "0123456789"), "-")
		return named[strings.ToLower(node)] || members[node] || isNumbered && named[application]
	}
	return func(event report.Event) bool {
		involved, _ := hostlist.Expand(event.Nodes)
		return named[strings.ToLower(event.Partition)] || slices.ContainsFunc(involved, isTarget)
	}, nil
}
