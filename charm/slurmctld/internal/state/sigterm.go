package state

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// makeSIGTERMSafe reconfigures slurmctld before a stop. In some releases of Slurm, SIGTERM kills slurmctld without a
// save unless it has been reconfigured since its start. A pass reconfigures it after each start, but a stop can come
// before any pass.
func (s Store) makeSIGTERMSafe(ctx context.Context, loaded slurm.Config) error {
	client := slurm.NewClient(s.host)
	record, _ := SettingsRecord.Load(s)
	onDisk := ReadFiles(s.host, conffile.Dir).IDs()
	if record.Reconfigured.Equal(loaded.BootTime) {
		return nil
	}
	// A reconfigure would load the files on disk, and a stop must not put new settings into force.
	if onDisk != conffile.LoadedIDs(loaded) {
		return nil
	}
	partitions, err := client.Partitions(ctx)
	if err != nil {
		return err
	}
	text, err := s.host.ReadFile(paths.SlurmConf)
	if err != nil {
		return err
	}
	// A reconfigure resets each partition to its state in slurm.conf, which would reopen one that has just been
	// closed. So the file holds the present states during the reconfigure.
	files := conffile.Files{conffile.SlurmConf: string(text)}.WithStates(partitions)
	if _, err := s.host.WriteFile(host.File{Path: paths.SlurmConf, Data: []byte(files[conffile.SlurmConf])}); err != nil {
		return err
	}
	// Only a request that never arrived is an error. slurmctld saves even if it refuses the reconfigure, and stopSaved
	// checks for a save after the stop.
	reconfigureErr := client.Reconfigure(ctx)
	lost := errors.Is(reconfigureErr, slurm.ErrUnreachable) && stillRuns(ctx, client, loaded)
	_, err = s.host.WriteFile(host.File{Path: paths.SlurmConf, Data: text})
	if err == nil && lost {
		err = juju.Waiting("slurmctld saves its jobs at a stop only after a reconfigure, and the request did not reach it")
	}
	return errors.Join(err, ctx.Err())
}

// stillRuns reports whether slurmctld answers, and has been neither restarted nor reconfigured since before.
func stillRuns(ctx context.Context, client *slurm.Client, before slurm.Config) bool {
	now, err := client.Config(ctx)
	return err == nil && now.BootTime.Equal(before.BootTime)
}
