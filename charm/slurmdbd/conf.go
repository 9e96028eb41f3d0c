package slurmdbd

import (
	"errors"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	confPath = paths.ConfDir + "/slurmdbd.conf"
	// environmentPath is how slurmdbd learns of a database's socket, for which its own file has no key.
	environmentPath = paths.MusterConfDir + "/slurmdbd.env"
)

// render returns every file that slurmdbd reads as it starts.
func render(store storage, cluster clusterKeys, typed slurmconf.Params) ([]host.File, error) {
	params := slurmconf.Params{
		{Key: "DbdHost", Value: "localhost"}, {Key: "DbdPort", Value: strconv.Itoa(port)},
		{Key: "SlurmUser", Value: "slurm"}, {Key: "PidFile", Value: "/run/slurmdbd/slurmdbd.pid"},
		{Key: "AuthType", Value: "auth/slurm"},
		// Users need no account on this machine.
		{Key: "AuthInfo", Value: "use_client_ids"},
	}
	if cluster.hasJWT {
		params = params.With("AuthAltTypes", "auth/jwt").With("AuthAltParameters", "jwt_key="+keys.JWTPath)
	}
	for _, key := range []string{"AuthInfo", "AuthAltTypes", "AuthAltParameters"} {
		ours := params.Get(key)
		theirs := typed.Get(key)
		if ours != "" && theirs != "" {
			typed = typed.With(key, scalar.MergeLists(ours, theirs))
		}
	}
	lines, err := params.Merge(store.params()).Merge(typed).Lines()
	if err != nil {
		return nil, err
	}
	const header = "# Written by Muster; changes are lost.\n"
	environment := header
	if store.Socket != "" {
		environment += "MYSQL_UNIX_PORT=" + store.Socket + "\n"
	}
	return append([]host.File{
		{Path: confPath, Data: []byte(header + lines), Mode: 0o600, Owner: cluster.files[0].Owner},
		{Path: environmentPath, Data: []byte(environment)},
	}, cluster.files...), nil
}

// removeSettings takes the database's password off the machine, unless slurmdbd is still set up.
func (p pass) removeSettings() error {
	if p.daemon.Managed() {
		return nil
	}
	_, confErr := p.unit.Host().RemoveFile(confPath)
	_, environmentErr := p.unit.Host().RemoveFile(environmentPath)
	return errors.Join(confErr, environmentErr)
}
