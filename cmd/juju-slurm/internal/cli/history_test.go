package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

func TestHistory(t *testing.T) {
	f := newFake(t, 1)
	assert.Equal(t, "No event matches.\n", f.succeeds("history").stdout)
	f.history = report.History{Version: 1, Events: []report.Event{
		{Time: noon, Kind: report.Drain, Nodes: "c-[0-1]", Jobs: []string{"7"}, Cause: "operator root: fan\x1b"},
		{Time: noon, Kind: report.Requeue, Jobs: []string{"7"}, Cause: "an operator ran the evict action"},
		{Time: noon, Kind: report.Reconfigure, Cause: "a change of site-files"},
	}}
	assert.Equal(t, strings.ReplaceAll(`Time                 Event        Of       Cause
DAY 12:00:00  drain        c-[0-1]  operator root: fan ; running: job 7
DAY 12:00:00  requeue      job 7    an operator ran the evict action
DAY 12:00:00  reconfigure  cluster  a change of site-files
`, "DAY", noon.Format(time.DateOnly)), f.succeeds("history c/0 c-1 --job 7_2 --since 2d").stdout)
	assert.Equal(t, cluster.Params{Target: "c/0,c-1", Job: 7, Since: "2d"}, f.asked)
	f.refuses(1, "history --since soon", "since: no such time")
	f.refuses(2, "history --job mine", "--job is \"mine\", not a job's id such as 41; see `juju slurm history --help`")
}

func TestStatusWithReadAccess(t *testing.T) {
	f := troubled(t)
	f.readOnly = true
	f.controllers[0].Units[0].Status = "active"
	f.controllers[0].Units[0].Message = "8 nodes"
	assert.Equal(t, `Model hpc

Units        Nodes        Count  Status  Message
ctl/0                         1  active  8 nodes
c/[0-1,3-5]  c-[0-1,3-5]      5  active  ready
c/2          c-2              1  active  out of service: bad fan
c/6          c-6              1  lost    ready

With read access, only Juju's status can be shown. Slurm's own states, the
partitions, the jobs and what blocks a removal need write access to the model.
`, f.succeeds("status").stdout)
	assert.Contains(t, f.succeeds("status C-2 --format=json").stdout, `"compute":[{"units":["c/2"],"nodes":["c-2"],"status":"active"`)
	f.refuses(1, "history", "Juju runs actions only for a user with write access to the model; see `juju grant`")
}
