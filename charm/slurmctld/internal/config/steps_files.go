package config

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// writeFiles puts files in place, with the keys and the saved name that must agree with them.
func (s *Load) writeFiles(ctx context.Context, env *step.Env, configuration Configuration, fallback conffile.Files) error {
	// The standbys get the files first, since one that took over with fewer nodes or partitions would lose jobs.
	if err := env.Store.Publish(state.Published{Files: configuration.Files, Fallback: fallback}); err != nil {
		return err
	}
	if _, err := env.Host.WriteFile(s.Key); err != nil {
		return err
	}
	tokenErr := env.Store.WriteTokenKey(s.TokenKey, s.Key.Owner)
	plugstackErr := service.EmptyPlugstack(env.Host)
	nameErr := s.matchClusterName(ctx, env, configuration.Values)
	if err := cmp.Or(tokenErr, plugstackErr, nameErr); err != nil {
		return err
	}
	return state.WriteFiles(env.Host, conffile.Dir, configuration.Files)
}

// matchClusterName makes the saved name and id agree with the files, since slurmctld exits if they do
// not. Without an id, slurmctld answers nobody until slurmdbd gives it one, so only a wrong id is removed.
// No load is decided while the name is another controller's.
func (s *Load) matchClusterName(ctx context.Context, env *step.Env, values conffile.Values) error {
	saved, err := env.Store.ReadSaved()
	wrongID := saved.ClusterID != "" && values.Accounting != "" && s.slurmdbdDisagrees(ctx, env, values, saved)
	if saved.ClusterName == "" || saved.ClusterName == values.ClusterName && !wrongID {
		return err
	}
	return env.Store.WriteClusterName(values.ClusterName, s.Key.Owner)
}

func (s *Load) slurmdbdDisagrees(ctx context.Context, env *step.Env, values conffile.Values, saved state.Saved) bool {
	clusters, err := listRegistrations(ctx, env.Host, values, s.Controllers)
	if err == nil {
		return clusters[saved.ClusterName].ID != saved.ClusterID
	}
	// A slurmctld that is down can sign no request, but its journal says why it exited.
	slurmctld, err := env.Daemon.State(ctx)
	return err == nil && !slurmctld.Running() && strings.Contains(env.Daemon.Complaint(ctx), "CLUSTER ID MISMATCH")
}
