package slurmcontract

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

// StateDir is the controller's StateSaveLocation.
const StateDir = "/var/lib/slurm/slurmctld"

// nextID returns NEXT_JOB_ID.
func (c *cluster) nextID() uint32 { return c.config().NextJobID }

// waitSaved waits until the header of job_state has the id that the next job gets.
func (c *cluster) waitSaved() {
	c.t.Helper()
	const (
		magic    = "\x00\x00\x00\x11PROTOCOL_VERSION\x00"
		idOffset = 31
	)
	next := c.nextID()
	c.eventually("the jobs are saved", func() error {
		data, err := c.Controller.ReadFile(StateDir + "/job_state")
		if !bytes.HasPrefix(data, []byte(magic)) || len(data) < idOffset+4 {
			return errors.Join(err, errors.New("job_state has no header"))
		}
		saved := binary.BigEndian.Uint32(data[idOffset:])
		return expect(saved == next, "its next id is %d, not %d", saved, next)
	})
}

func (c *cluster) waitLogged(text string) {
	c.t.Helper()
	c.eventually("slurmctld has logged "+text, func() error {
		log, err := c.Controller.ReadFile("/var/log/slurm/slurmctld.log")
		return errors.Join(err, expect(bytes.Contains(log, []byte(text)), "it has not"))
	})
}

func lateSave(c *cluster) {
	var saved, late string
	// On a loaded machine the kill can come after the save.
	c.eventually("a kill has come before the save", func() error {
		saved = c.submit("--hold")
		c.waitSaved()
		late = c.submit("--hold")
		require.NoError(c.t, c.Controller.Kill("slurmctld"))
		c.restartController()
		return expect(c.job(late).ID == "", "job %s was saved", late)
	})
	assert.Equal(c.t, slurm.Pending, c.job(saved).State)
	c.waitLogged("Purged files for defunct batch JobId=" + late)
	assert.Equal(c.t, late, c.submit("--hold"), "the id is given out again")
}

func firstJobID(c *cluster) {
	c.load(usualLayout("FirstJobId=500", "FirstJobId=1000")...)
	assert.Equal(c.t, uint32(1000), c.nextID())
	assert.Equal(c.t, "1000", c.submit("--hold"))

	c.load(usualLayout()...)
	assert.Equal(c.t, uint32(1001), c.nextID(), "a lower FirstJobId takes nothing back")
}

func fullDisk(c *cluster) {
	for range 64 {
		c.submit("--hold", "--comment="+strings.Repeat("x", 1000))
	}
	ended := c.start("--nodelist=n1")
	c.submit("--hold")
	c.waitSaved()

	// This leaves room for a job's script, and not for job_state.
	require.NoError(c.t, c.Controller.SetFreeBytes(48<<10))
	require.NoError(c.t, c.client.Cancel(c.ctx, ended))
	c.waitJob(ended, slurm.Cancelled)
	unsaved := c.job(c.start("--nodelist=n2"))
	c.waitProcesses("n2", unsaved.Number)
	c.waitLogged("job_state.new")

	c.load(usualLayout()...)
	require.NoError(c.t, c.Controller.SetFreeBytes(64<<20))
	assert.Zero(c.t, c.job(unsaved.ID), "a reconfigure has loaded the stale file")
	c.waitLogged(fmt.Sprintf("StepId=%d.batch reported on node n2", unsaved.Number))
	c.waitProcesses("n2")
	assert.Equal(c.t, slurm.Running, c.job(ended).State)
	assert.Equal(c.t, "n1", c.job(ended).BatchHost)
	c.waitProcesses("n1")

	missingJob(c, ended)
}

// waitProcesses waits until a node's slurmd says that it runs these batch jobs.
func (c *cluster) waitProcesses(node string, jobs ...uint32) {
	c.t.Helper()
	c.eventually(fmt.Sprint(node, " runs the jobs ", jobs), func() error {
		status, err := c.probe(node)
		return errors.Join(err, expect(slices.Equal(status.BatchJobs, jobs), "it runs %v", status.BatchJobs))
	})
}
