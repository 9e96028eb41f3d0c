package slurmtest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
)

// A batch job's script lies in a folder of its own in StateSaveLocation. It is written before the job is
// acknowledged, so it can outlive a record that was never saved.

func (c *Cluster) scriptDir(number uint32) string {
	return fmt.Sprintf("%s/hash.%d/job.%d", c.config.stateDir(), number%10, number)
}

// scriptOwner returns the number under which the job's script lies.
func (j *job) scriptOwner() uint32 { return cmp.Or(j.array, j.together()[0].number) }

func (c *Cluster) writeScript(number uint32, script string) error {
	disk := c.controller.spec.FS
	if _, err := disk.Stat(c.config.stateDir()); err != nil {
		return err
	}
	if err := disk.MkdirAll(c.scriptDir(number), 0o700); err != nil {
		return err
	}
	err := afero.WriteFile(disk, c.scriptDir(number)+"/script", []byte("#!/bin/sh\n"+script+"\n"), 0o700)
	if err != nil {
		c.removeScript(number)
	}
	return err
}

func (c *Cluster) removeScript(number uint32) {
	_ = c.controller.spec.FS.Remove(c.scriptDir(number) + "/script")
	_ = c.controller.spec.FS.Remove(c.scriptDir(number))
}

// lacks reports a file that the controller's disk is known not to have.
func (c *Cluster) lacks(name string) bool {
	_, err := c.controller.spec.FS.Stat(name)
	return errors.Is(err, fs.ErrNotExist)
}

func (c *Cluster) failWithoutScript(j *job) {
	c.log(fmt.Sprintf("error: Script for JobId=%d lost, state set to FAILED", j.number))
	c.kill(j, slurm.Failed, cmp.Or(j.staleBy, StateLost))
}

// syncScripts fails each pending job that has no script, and deletes each script that has no job.
func (c *Cluster) syncScripts() {
	dirs, _ := afero.Glob(c.controller.spec.FS, c.config.stateDir()+"/hash.*/job.*")
	var numbers []uint32
	onDisk := map[uint32]bool{}
	for _, dir := range dirs {
		if number, err := strconv.ParseUint(strings.TrimPrefix(path.Base(dir), "job."), 10, 32); err == nil {
			numbers = append(numbers, uint32(number))
			onDisk[uint32(number)] = true
		}
	}
	recorded := map[uint32]bool{}
	for _, j := range c.jobs {
		recorded[j.number] = true
		if j.Batch && j.state == slurm.Pending && !onDisk[j.scriptOwner()] {
			c.failWithoutScript(j)
		}
	}
	for _, number := range numbers {
		if !recorded[number] {
			c.log(fmt.Sprint("Purged files for defunct batch JobId=", number))
			c.removeScript(number)
		}
	}
}
