package slurmdbd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// clusterKeys is what the controller has shared.
type clusterKeys struct {
	files []host.File
	// state is what the unit publishes to acknowledge the keys.
	state  string
	hasJWT bool
	// controllerVersion is the version of the controller's Slurm, or "".
	controllerVersion string
}

func (p pass) readKeys(ctx context.Context, relation *juju.Relation) (clusterKeys, error) {
	var controller slurmctld.Controller
	if err := daemon.ReadAppData(ctx, relation, &controller); err != nil {
		return clusterKeys{}, err
	}
	auth, state, err := daemon.AuthFile(ctx, p.unit, controller.AuthSecretID, p.version)
	cluster := clusterKeys{files: []host.File{auth}, state: state, controllerVersion: controller.SlurmVersion}
	if err != nil || controller.JWTSecretID == "" {
		return cluster, err
	}
	var jwt slurmctld.JWTKey
	if err := daemon.ReadSecret(ctx, p.unit, "the controller's JWT key", controller.JWTSecretID, &jwt); err != nil {
		return clusterKeys{}, err
	}
	tokens, err := keys.JWTFile(jwt, *auth.Owner)
	cluster.files = append(cluster.files, tokens)
	cluster.hasJWT = true
	return cluster, err
}
