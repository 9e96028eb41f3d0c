package config

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	confDir = "/etc/slurm"
	// fallbackDir holds the files that slurmctld runs, for as long as others are on trial in their place.
	fallbackDir = confDir + "/muster-fallback"
)

const (
	cgroupConf = iota
	gresConf
	slurmConf
)

// files is in the order of writing: slurm.conf, whose tags vouch for the rest, comes last.
type files [3]string

var fileNames = files{cgroupConf: "cgroup.conf", gresConf: "gres.conf", slurmConf: "slurm.conf"}

func readFiles(h host.Host, dir string) (f files) {
	for i, name := range fileNames {
		data, _ := h.ReadFile(dir + "/" + name)
		f[i] = string(data)
	}
	return f
}

func (f files) write(h host.Host, dir string) error {
	for i, name := range fileNames {
		if _, err := h.WriteFile(host.File{Path: dir + "/" + name, Data: []byte(f[i])}); err != nil {
			return err
		}
	}
	return nil
}

func (f files) digest() string { return digest(f[:]...) }

// dropFallback takes slurm.conf first, since the others count only beside it.
func dropFallback(h host.Host) error {
	if !machine.Exists(h, fallbackDir) {
		return nil
	}
	if _, err := h.RemoveFile(fallbackDir + "/" + fileNames[slurmConf]); err != nil {
		return err
	}
	if err := h.FS.RemoveAll(fallbackDir); err != nil {
		return fmt.Errorf("cannot remove %s: %w", fallbackDir, err)
	}
	return nil
}

// install puts the files in place, with the key and the state that must agree with them.
func (c *Candidate) install(ctx context.Context, f files, v values) error {
	if _, err := c.host.WriteFile(c.in.Key); err != nil {
		return err
	}
	if err := c.quietPlugstack(); err != nil {
		return err
	}
	if err := c.settleClusterName(ctx, v); err != nil {
		return err
	}
	return f.write(c.host, confDir)
}

// quietPlugstack empties the packages' own plugstack.conf, whose include of nothing logs an error for each job.
func (c *Candidate) quietPlugstack() error {
	const path = confDir + "/plugstack.conf"
	data, _ := c.host.ReadFile(path)
	included, _ := afero.Glob(c.host.FS, path+".d/*.conf")
	if len(included) > 0 || strings.TrimSpace(string(data)) != "include "+path+".d/*.conf" {
		return nil
	}
	_, err := c.host.WriteFile(host.File{Path: path})
	return err
}
