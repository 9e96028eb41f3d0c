package state

import (
	"context"
	"errors"
	"regexp"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// makeSIGTERMSafe reconfigures a slurmctld that would otherwise die of that signal before it had saved. A pass
// does so after each start, but a stop can come before any
func (s Store) makeSIGTERMSafe(ctx context.Context, loaded slurm.Config) error {
	client := slurm.NewClient(s.host)
	record, _ := SettingsRecord.Load(s)
	onDisk := ReadFiles(s.host, conffile.Dir).IDs()
	// Other files than those that it runs are not for a stop to load.
	if record.Reconfigured.Equal(loaded.BootTime) || onDisk != conffile.ReadIDs(loaded.Get("SlurmctldParameters")) {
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
	// A reconfigure gives each partition the state in the file, which would open one that has just been closed.
	if _, err := s.host.WriteFile(host.File{Path: paths.SlurmConf, Data: withStates(text, partitions)}); err != nil {
		return err
	}
	// A refused reconfigure has saved the state too, and the check after the stop has the last word.
	lost := errors.Is(client.Reconfigure(ctx), slurm.ErrUnreachable) && stillRuns(ctx, client, loaded)
	_, err = s.host.WriteFile(host.File{Path: paths.SlurmConf, Data: text})
	if err == nil && lost {
		err = juju.Waiting("slurmctld saves its jobs at a stop only after a reconfigure, and the request did not reach it")
	}
	return errors.Join(err, ctx.Err())
}

// stillRuns reports a slurmctld that answers, and has not loaded its files again.
func stillRuns(ctx context.Context, client *slurm.Client, before slurm.Config) bool {
	now, err := client.Config(ctx)
	return err == nil && now.BootTime.Equal(before.BootTime)
}

var partitionUpToState = regexp.MustCompile(`(?m)^(PartitionName=(\S+)(?: Nodes=\S+)? State=)\S+`)

// withStates returns the text of slurm.conf with each partition in its present state.
func withStates(text []byte, partitions []slurm.Partition) []byte {
	states := map[string]slurm.PartitionState{}
	for _, partition := range partitions {
		states[partition.Name] = partition.State
	}
	return partitionUpToState.ReplaceAllFunc(text, func(line []byte) []byte {
		match := partitionUpToState.FindSubmatch(line)
		if state := states[string(match[2])]; state != "" {
			return []byte(string(match[1]) + string(state))
		}
		return line
	})
}
