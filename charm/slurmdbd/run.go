package slurmdbd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	startPolls  = 20
	backupPolls = 4
	startPause  = 500 * time.Millisecond
)

// trials records which parameters slurmdbd has accepted or refused. Only starting it can tell.
type trials struct {
	// Good is the last text with which slurmdbd came up.
	Good string `json:"good"`
	// Refused is a digest of the text, version and database with which it last exited, and Complaint says why.
	Refused   string `json:"refused,omitempty"`
	Complaint string `json:"complaint,omitempty"`
}

var trialsFile = stored.File[trials]{Path: stored.Dir + "/slurmdbd-parameters.json", Version: 1}

type outcome struct {
	listening, exited bool
	// refusal is the status that says why the typed parameters are not in force.
	refusal error
}

// run starts slurmdbd with the typed parameters, or failing that with the last good ones.
func (a accountant) run(ctx context.Context, store storage, cluster clusterKeys) (outcome, error) {
	h := a.unit.Host()
	known, err := trialsFile.Load(h)
	if err != nil {
		return outcome{}, err
	}
	read := func(text string) (slurmconf.Params, error) { return slurmcheck.Reader{Host: h}.Slurmdbd(ctx, text) }
	good := lastgood.Recall(known.Good, read)
	attempt := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s %v", a.config.Parameters, a.version, store.Endpoint)))
	typed, refusal := good.Offer(a.config.Parameters, read)
	if refusal == nil && attempt != known.Refused {
		result, err := a.start(ctx, store, cluster, typed.Value)
		switch {
		case err != nil:
			return result, err
		case result.listening:
			return result, trialsFile.Save(h, trials{Good: a.config.Parameters})
		case !result.exited || a.config.Parameters == known.Good:
			return result, nil
		}
		known.Refused, known.Complaint = attempt, a.daemon.Complaint(ctx)
	}
	if refusal == nil {
		refusal = fmt.Errorf("slurmdbd-conf-parameters: slurmdbd exits with them, saying %q", known.Complaint)
	}
	result, err := a.start(ctx, store, cluster, good.Value)
	result.refusal = juju.Blocked("%v", refusal)
	// If it fails with the last good ones too, the parameters were not the cause.
	if err != nil || result.exited {
		return result, err
	}
	return result, trialsFile.Save(h, known)
}

// start waits a little for slurmdbd to listen, which it does only once it has reached its database.
func (a accountant) start(ctx context.Context, store storage, cluster clusterKeys, typed slurmconf.Params) (outcome, error) {
	files, err := render(store, cluster, a.withHosts(typed))
	if err != nil {
		return outcome{}, err
	}
	// slurmdbd reads its keys only as it starts. slurmctld keeps its records meanwhile.
	first, err := a.daemon.Ensure(ctx, systemd.Spec{Settings: []string{"EnvironmentFile=-" + environmentPath}, Restart: files})
	for state, poll := first, 0; err == nil && poll < startPolls; poll++ {
		if !state.Running() || state.PID != first.PID {
			return outcome{exited: true}, nil
		}
		// A backup listens only once it has taken over, so it is enough that it does not exit.
		if machine.Listens(a.unit.Host(), port) || a.primary != "" && poll == backupPolls {
			return outcome{listening: true}, nil
		}
		if err = a.unit.Host().Clock.Sleep(ctx, startPause); err == nil {
			state, err = a.daemon.State(ctx)
		}
	}
	return outcome{}, err
}

func (a accountant) withHosts(typed slurmconf.Params) slurmconf.Params {
	if a.primary != "" {
		typed = typed.With("DbdHost", a.primary).With("DbdAddr", a.primary).With("DbdBackupHost", "localhost")
	}
	return confpolicy.WithIPv6(typed, a.address)
}

// localConfig has Slurm's clients ask the slurmdbd on this machine, which signs their requests too.
const localConfig = "ClusterName=local\nSlurmctldHost=localhost\nAuthType=auth/slurm\nCredType=cred/slurm\n" +
	"AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"

// checkDatabase returns the status of a slurmdbd that listens. It goes on listening when its database
// has gone, so it is asked a question that only the database can answer.
func (a accountant) checkDatabase(ctx context.Context, store storage) error {
	if _, err := (slurmcheck.Reader{Host: a.unit.Host()}).ListClusters(ctx, localConfig, "Cluster"); err != nil {
		return juju.Waiting("the database at %s does not answer, so slurmctld keeps its records for later: %v", cmp.Or(store.Socket, store.Host), err)
	}
	return juju.Active("accounting is ready")
}
