package slurmcheck

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// CheckFile has the installed Slurm parse a whole slurm.conf, without contacting any daemon. It
// returns nil, a [Complaint] or [keyrules.ErrUnchecked].
func (r Reader) CheckFile(ctx context.Context, content string) error {
	path, err := r.scratchFile(content)
	if err != nil {
		return fmt.Errorf("%w: %w", keyrules.ErrUnchecked, err)
	}
	defer func() { _ = r.Host.FS.Remove(path) }()
	out, err := r.Host.Runner.Run(ctx, host.Command{
		Name: "scontrol", Args: []string{"show", "hostnames", "x"},
		Env: []string{"SLURM_CONF=" + path}, Timeout: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("%w: %w", keyrules.ErrUnchecked, err)
	}
	if out.ExitCode == 0 {
		return nil
	}
	if complaint := FindComplaint(strings.ReplaceAll(string(out.Stderr), path, "slurm.conf")); complaint != "" {
		return complaint
	}
	return fmt.Errorf("%w: %w", keyrules.ErrUnchecked, &host.ExitError{Name: "scontrol", Output: out})
}

// CheckRecord is like [Reader.CheckFile] for one line of slurm.conf.
func (r Reader) CheckRecord(ctx context.Context, line string) error {
	return r.CheckFile(ctx, confpolicy.Minimal("probe", "localhost", line))
}

// ListClusters asks the slurmdbd that a slurm.conf names for some fields of its clusters. slurmdbd asks
// its database, so this fails while either is down.
func (r Reader) ListClusters(ctx context.Context, slurmConf, fields string) ([]string, error) {
	path, err := r.scratchFile(slurmConf)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Host.FS.Remove(path) }()
	out, err := r.Host.Run(ctx, host.Command{
		Name: "sacctmgr", Args: []string{"--noheader", "--parsable2", "list", "cluster", "format=" + fields},
		Env: []string{"SLURM_CONF=" + path}, Timeout: 10 * time.Second,
	})
	return strings.Fields(string(out)), err
}

func (r Reader) scratchFile(content string) (string, error) {
	if err := r.Host.FS.MkdirAll(paths.BootDir, 0o755); err != nil {
		return "", err
	}
	file, err := afero.TempFile(r.Host.FS, paths.BootDir, "probe-*.conf")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	closeErr := file.Close()
	return file.Name(), errors.Join(err, closeErr)
}
