package slurmcontract

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func (c *cluster) uptime() time.Duration { return c.Clock.Now().Sub(c.config().BootTime) }

func (c *cluster) waitUptime(d time.Duration) {
	c.t.Helper()
	c.eventually(fmt.Sprint("slurmctld has run for ", d), func() error { return expect(c.uptime() >= d, "it has not") })
}

// probe asks a node's slurmd from the controller's machine.
func (c *cluster) probe(node string) (slurm.SlurmdStatus, error) {
	records, err := slurmconf.Parse(c.settings())
	require.NoError(c.t, err)
	prober := slurm.Prober{Host: host.Host{FS: afero.NewMemMapFs()}, Hostname: c.Controller.Hostname(), Dir: "/etc/slurm"}
	for _, record := range records {
		prober.Globals = append(prober.Globals, record...)
	}
	prober.Host.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		for _, pair := range cmd.Env {
			if path, found := strings.CutPrefix(pair, "SLURM_CONF="); found {
				conf, err := prober.Host.ReadFile(path)
				require.NoError(c.t, err)
				require.NoError(c.t, c.Controller.WriteFile(path, string(conf)))
			}
		}
		return c.Controller.Run(ctx, cmd)
	})
	return prober.Probe(c.ctx, c.node(node))
}

// missingJob is given a job that Slurm shows as running on n1, where it has no process.
func missingJob(c *cluster, id string) {
	neighbour := c.start("--nodelist=n1")
	c.waitUptime(25 * time.Second)
	c.load(usualLayout()...)
	c.waitUptime(25 * time.Second)
	require.Equal(c.t, slurm.Running, c.job(id).State, "the registration at a reconfigure comes too early to end it")

	c.outcome(c.client.Drain(c.ctx, []string{"n2"}, "stays"))
	assert.Equal(c.t, first, c.outcome(c.client.AskToRegister(c.ctx, both)).Done)
	c.waitLogged("Batch JobId=" + id + " missing from batch node n1")
	c.eventually("the job is requeued", func() error { return expect(c.job(id).Restarts == 1, "it is %+v", c.job(id)) })
	assert.Zero(c.t, c.waitJob(neighbour, slurm.Running).Restarts)
	assert.Equal(c.t, "IDLE+DRAIN", c.node("n2").StateText)
}

func restartedTimers(c *cluster) {
	c.load(usualLayout("AcctGatherNodeFreq=5")...)
	running := c.start("--nodelist=n2")
	c.waitUptime(15 * time.Second)
	require.NoError(c.t, c.Workers[1].PowerOff())
	c.waitNode("n2", "MIXED+NOT_RESPONDING")
	assert.Less(c.t, c.uptime(), 100*time.Second, "no ping was needed to notice")
	assert.Equal(c.t, "IDLE", c.node("n1").StateText)
	_, err := c.probe("n2")
	assert.ErrorIs(c.t, err, slurm.ErrSlurmdSilent)

	// Left alone, slurmctld would purge the record and set the node down within 50 s.
	finished := c.submit("--hold")
	require.NoError(c.t, c.client.Cancel(c.ctx, finished))
	c.loaded = usualLayout("MinJobAge=24", "SlurmdTimeout=24")
	c.write(c.loaded...)
	for end := c.Clock.Now().Add(time.Minute); c.Clock.Now().Before(end); c.waitUptime(8 * time.Second) {
		require.NoError(c.t, c.client.Reconfigure(c.ctx))
	}
	assert.Equal(c.t, slurm.Cancelled, c.job(finished).State)
	assert.Equal(c.t, slurm.Running, c.job(running).State)
	assert.Zero(c.t, c.node("n2").SlurmdStartTime, "it has not registered since the start")

	c.waitJob(finished, "")
	c.waitNode("n2", "DOWN+NOT_RESPONDING")
}
