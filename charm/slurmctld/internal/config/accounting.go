package config

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
)

// From 24.11 this file holds "name|id". slurmctld exits if slurmdbd gives the cluster another id,
// and without one it answers nobody until slurmdbd has given it one.
const clusterNamePath = settings.StateSaveLocation + "/clustername"

const slurmdbdTimeout = 15 * time.Second

// listClusters asks slurmdbd itself, so it fails while the database is down too. The request is
// signed by the slurmctld that is running.
func (s *Settings) listClusters(ctx context.Context, v values, fields string) ([]string, error) {
	text, err := v.globals(s.in.Machine).Lines()
	if err != nil {
		return nil, err
	}
	file := host.File{Path: settings.ScratchDir + "/accounting.conf", Data: []byte(text), Mode: 0o600}
	if _, err := s.host.WriteFile(file); err != nil {
		return nil, err
	}
	defer func() { _, _ = s.host.RemoveFile(file.Path) }()
	out, err := s.host.Run(ctx, host.Command{
		Name: "sacctmgr", Args: []string{"--noheader", "--parsable2", "list", "cluster", "format=" + fields},
		Env: []string{"SLURM_CONF=" + file.Path}, Timeout: slurmdbdTimeout,
	})
	return strings.Fields(string(out)), err
}

// checkAccounting keeps slurmctld from being pointed at a slurmdbd that it would wait for.
func (s *Settings) checkAccounting(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	next := s.values
	next.Accounting = address
	if _, err := s.listClusters(ctx, next, "Cluster"); err != nil {
		return fmt.Errorf("accounting starts once slurmdbd at %s answers: %w", address, err)
	}
	return nil
}

// settleClusterName keeps slurmctld from refusing its own state. The id goes only if it is known to be wrong.
func (c *Candidate) settleClusterName(ctx context.Context, v values) error {
	data, _ := c.host.ReadFile(clusterNamePath)
	saved := strings.TrimSpace(string(data))
	name, _, hasID := strings.Cut(saved, "|")
	wrongID := hasID && v.Accounting != "" && c.slurmdbdDisagrees(ctx, v, saved)
	if name == "" || name == v.ClusterName && !wrongID {
		return nil
	}
	owner, err := machine.SlurmUser(ctx, c.host)
	if err != nil {
		return err
	}
	_, err = c.host.WriteFile(host.File{Path: clusterNamePath, Data: []byte(v.ClusterName), Owner: &owner})
	return err
}

func (c *Candidate) slurmdbdDisagrees(ctx context.Context, v values, nameAndID string) bool {
	if clusters, err := c.listClusters(ctx, v, "Cluster,ID"); err == nil {
		return !slices.Contains(clusters, nameAndID)
	}
	// A slurmctld that is down can sign no request, but has said why it exited.
	daemon := Daemon(c.host)
	state, err := daemon.State(ctx)
	return err == nil && !state.Running() && strings.Contains(daemon.Complaint(ctx), "CLUSTER ID MISMATCH")
}
