//go:build lab

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const (
	nfsMountpoint = "/srv/nfs"
	// The defaults of Linux's NFS server, and of SlurmctldTimeout in a pair.
	nfsLease               = 90 * time.Second
	defaultTakeoverTimeout = time.Minute
)

// Emulated processors are slow, so the nodes keep Slurm's own timeouts.
const nfsTimers = "MinJobAge=30\nSchedulerParameters=sched_interval=1,batch_sched_delay=0\n"

// newPairOnNFS has virtual machines for the file server and both controllers, and containers for the rest.
func newPairOnNFS(t *testing.T) (p pair, server *labtest.Machine) {
	controllerCharm := suite.Charm(t, "slurmctld")
	computeCharm := suite.Charm(t, "slurmd")
	loginCharm := suite.Charm(t, "sackd")
	server = suite.NewMachines(t, lab.FileServer, 1, lab.VM)[0]
	server.Run("sh", "-ec", `mkdir /srv/export; echo '/srv/export *(rw,sync,fsid=0,no_root_squash,no_subtree_check)' >/etc/exports
		sync; systemctl start nfs-server; exportfs -r`) //nolint:misspell // exportfs is a program.
	model := suite.NewModel(t)
	heads := model.AddMachines(lab.Slurm, 2, lab.VM, lab.Head)
	for _, head := range heads {
		// The kernel needs no helper to mount NFS, if it is given the address.
		entry := fmt.Sprintf("%s:/ %s nfs4 vers=4.2,addr=%[1]s,_netdev", server.Address, nfsMountpoint)
		head.Run("sh", "-ec", `mkdir "$0"; echo "$1" >>/etc/fstab; sync; mount "$0"`, nfsMountpoint, entry)
	}
	others := model.AddMachines(lab.Slurm, 2)

	model.Deploy(controllerCharm, labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": nfsTimers, "state-directory": nfsMountpoint}, heads[0])
	model.AddUnits(labtest.ControllerApp, heads[1])
	model.Deploy(computeCharm, "compute", labtest.Config{"default-node-state": "idle"}, others[0])
	model.Deploy(loginCharm, "login", nil, others[1])
	model.Integrate(labtest.ControllerApp, "compute")
	model.Integrate(labtest.ControllerApp, "login")
	// One wait for all of this would run out on a busy host.
	for _, file := range []string{"muster-failover/control.json", "job_state"} {
		model.Eventually("the server has "+file, func() error {
			_, err := server.Try("sh", "-c", "ls /srv/export/*/"+file)
			return err
		})
	}
	model.WaitActive("login/0")
	cluster := &labtest.Cluster{Model: model, Slurm: suite.Slurm(others[1]), Controller: heads[0]}
	cluster.WaitIdle("compute-0")
	return pair{story: story{t: t, Cluster: cluster}}, server
}

// delegations lists what the server has delegated to a machine, a file to a line.
func delegations(server, client *labtest.Machine) string {
	return server.Run("sh", "-c", `for dir in /proc/fs/nfsd/clients/*; do
		grep -qF "\"$0:" $dir/info && grep 'type: deleg' $dir/states; done; true`, client.Address)
}

func TestFailoverOnNFS(t *testing.T) {
	needsVMs(t)
	p, server := newPairOnNFS(t)
	primary, standby := p.waitEitherReady()

	p.scene("the server delegates a file that is read, and the standby holds none that the primary replaces", func() {
		stream := p.StartStream()
		server.Run("sh", "-c", "echo text >/srv/export/witness")
		p.Eventually("the witness is delegated", func() error {
			p.Machine(standby).Run("cat", nfsMountpoint+"/witness")
			held := delegations(server, p.Machine(standby))
			return labtest.Expect(strings.Contains(held, "witness"), "the standby holds %q", held)
		})
		p.Dispatch(standby, "update-status")
		for line := range strings.Lines(delegations(server, p.Machine(standby))) {
			// slurmctld reads clustername itself, and does not replace it.
			assert.Regexp(t, "witness|/clustername", line)
		}
		requireNoLoss(t, stream)
	})

	p.scene("the standby loses power", func() {
		stream := p.StartStream()
		p.Machine(standby).PowerOff()
		cut := time.Now()
		stream.WaitAcknowledged(5, cut)
		// This replaces the ledger and the published files while the dead machine's lease lasts.
		p.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": nfsTimers + "MaxArraySize=77\n"})
		p.waitSetting("MaxArraySize", "77")
		t.Logf("a change of settings was in force %.0f s after the cut", time.Since(cut).Seconds())
		stream.WaitAcknowledged(5, cut.Add(nfsLease))
		failed, longest := stream.Interruption(cut)
		assert.Zero(t, failed)
		assert.Less(t, longest, 20*time.Second)
		assert.Empty(t, p.guardSignals(primary))
		requireNoLoss(t, stream)
		p.Machine(standby).Boot()
		p.waitReady(primary, standby)
	})

	p.scene("the primary loses power", func() {
		queued := p.Submit("--hold")
		stream := p.StartStream()
		p.Machine(primary).PowerOff()
		cut := time.Now()
		outage := stream.WaitAcknowledged(5, cut).Sub(cut)
		t.Logf("sbatch worked again after %.0f s", outage.Seconds())
		assert.Less(t, outage, 2*defaultTakeoverTimeout)
		stream.Interruption(cut.Add(outage))
		assert.Equal(t, "PENDING", queued.Record().State)
		// slurmctld saves its jobs within 5 seconds, and the stream submits one in each.
		tally := stream.Stop()
		assert.LessOrEqual(t, len(tally.Lost)+len(tally.Repeated), 6)
		assert.Empty(t, p.guardSignals(standby))
		p.Machine(primary).Boot()
		primary, standby = p.waitEitherReady()
	})

	p.scene("the file server loses power", func() {
		stream := p.StartStream()
		server.PowerOff()
		cut := time.Now()
		server.Boot()
		outage := stream.WaitAcknowledged(5, time.Now()).Sub(cut)
		t.Logf("sbatch worked again after %.0f s; the guard's signals are %q", outage.Seconds(), p.guardSignals(primary))
		assert.NotContains(t, p.guardSignals(primary), "KILL")
		assert.Empty(t, stream.Stop().Lost)
		p.waitReady(primary, standby)
	})
}
