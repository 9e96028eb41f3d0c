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
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// startPoll limits the wait for slurmdbd to listen.
var startPoll = host.Poll{Interval: 500 * time.Millisecond, Attempts: 20}

// standbyChecks is how many checks of [startPoll] a standby must survive to count as started.
const standbyChecks = 5

// outcome is how a start of slurmdbd has ended. Neither flag is set while it is still starting.
type outcome struct {
	listening, exited bool
	// refusal is the status that says why the typed parameters are not in force, or is zero.
	refusal juju.Status
}

// run starts slurmdbd with the typed parameters, or failing that with the last good ones.
func (p pass) run(ctx context.Context, store storage, cluster clusterKeys) (outcome, error) {
	h := p.unit.Host()
	known, err := trialsFile.Load(h)
	if err != nil {
		return outcome{}, err
	}
	read := func(text string) (slurmconf.Params, error) { return slurmcheck.Reader{Host: h}.Slurmdbd(ctx, text) }
	good := lastgood.Recall(known.Good, read)
	attempt := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s %v", p.config.Parameters, p.version, store.Endpoint)))
	typed, refusal := good.Offer(p.config.Parameters, read)
	if refusal == nil && attempt != known.Refused {
		result, err := p.start(ctx, store, cluster, typed.Value)
		switch {
		case err != nil:
			return result, err
		case result.listening:
			return result, trialsFile.Save(h, trials{Good: p.config.Parameters})
		case !result.exited || p.config.Parameters == known.Good:
			return result, nil
		}
		known.Refused = attempt
		known.Complaint = p.daemon.Complaint(ctx)
	}
	if refusal == nil {
		refusal = fmt.Errorf("slurmdbd-conf-parameters: slurmdbd exits with them, saying %q", known.Complaint)
	}
	result, err := p.start(ctx, store, cluster, good.Value)
	result.refusal = juju.Blocked("%v", refusal)
	// If it fails with the last good ones too, the parameters were not the cause.
	if err != nil || result.exited {
		return result, err
	}
	return result, trialsFile.Save(h, known)
}

// start runs slurmdbd and waits a little for it to listen, which it does only once it has reached its database.
func (p pass) start(ctx context.Context, store storage, cluster clusterKeys, params slurmconf.Params) (outcome, error) {
	files, err := render(store, cluster, p.withHosts(params))
	if err != nil {
		return outcome{}, err
	}
	// slurmdbd reads its keys only as it starts, so every file restarts it. slurmctld queues its records meanwhile.
	first, err := p.daemon.Ensure(ctx, systemd.Spec{Settings: []string{"EnvironmentFile=-" + environmentPath}, Restart: files})
	if err != nil {
		return outcome{}, err
	}
	return p.awaitStart(ctx, first)
}

// awaitStart watches the process that systemd has just reported until it listens or exits.
func (p pass) awaitStart(ctx context.Context, first systemd.State) (outcome, error) {
	h := p.unit.Host()
	var result outcome
	state := first
	checks := 0
	_, err := startPoll.Until(ctx, h.Clock, func() (done bool, err error) {
		checks++
		if checks > 1 {
			state, err = p.daemon.State(ctx)
			if err != nil {
				return false, err
			}
		}
		// A standby listens only once it has taken over, so it is enough that it does not exit.
		isSteadyStandby := p.primary != "" && checks == standbyChecks
		result.exited = !state.Running() || state.PID != first.PID
		result.listening = !result.exited && (machine.Listens(h, port) || isSteadyStandby)
		return result.exited || result.listening, nil
	})
	return result, err
}

// withHosts adds the keys that depend on the unit's role and address.
func (p pass) withHosts(typed slurmconf.Params) slurmconf.Params {
	if p.primary != "" {
		typed = typed.With("DbdHost", p.primary).With("DbdAddr", p.primary).With("DbdBackupHost", "localhost")
	}
	return confpolicy.WithIPv6(typed, p.address)
}

// localConfig has Slurm's clients ask the slurmdbd on this machine, which signs their requests too.
var localConfig = confpolicy.Local("AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=127.0.0.1")

// databaseStatus returns the status of a slurmdbd that listens. It goes on listening when its database
// has gone, so it is asked a question that only the database can answer.
func (p pass) databaseStatus(ctx context.Context, store storage) juju.Status {
	if _, err := (slurmcheck.Reader{Host: p.unit.Host()}).ListClusters(ctx, localConfig, "Cluster"); err != nil {
		return juju.Waiting("the database at %s does not answer, so slurmctld keeps its records for later: %v", cmp.Or(store.Socket, store.Host), err)
	}
	if unused, _ := p.unit.OptionalRelation(ctx, databaseEndpoint); unused != nil && store.source != fromRelation {
		return juju.Active("accounting is ready; it uses %s, and not %s, unless you set database=relation", store.location, unused.App)
	}
	return juju.Active("accounting is ready")
}
