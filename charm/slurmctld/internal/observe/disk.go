package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
)

func (o *Observer) disk(ctx context.Context, w *pass.World) (disk pass.Disk) {
	h, f := o.host, &w.Failover
	files := state.ReadFiles(h, conffile.Dir)
	if f.Joined() && !w.IsPrimary() && f.Shared.Err == nil {
		files = f.Shared.Published.Files
	}
	disk.Conf, disk.Fallback = conffile.Parse(files), state.ReadFiles(h, conffile.FallbackDir)
	if info, err := h.FS.Stat(state.SlurmConfPath); err == nil {
		disk.Written = info.ModTime()
	}
	var errs [6]error
	disk.Controller.Host, errs[0] = o.self(ctx, w.Packages.Version, disk.Conf)
	disk.Controller.SharedDir = f.Place.Directory
	if former := disk.Conf.WorkingAddress(disk.Controller.Hostname); former.Is4() && strings.Contains(disk.Controller.Address, ":") && machine.HasIPv4(h, former) {
		disk.FormerIPv4 = former.String()
	}
	disk.KeyFile, errs[1] = o.keyFile(ctx, w)
	if f.Joined() && f.Shared.Err != nil {
		disk.Err = f.Shared.Err
		return disk
	}
	store := state.Open(h, w.Store())
	saved, err := store.ReadSaved()
	disk.HasJobState, disk.SavedClusterName, errs[2] = saved.HasJobs, saved.ClusterName, err
	if saved.HasJobs && !f.Joined() && !w.IsPrimary() && o.hasRestored() {
		disk.RestoredState = state.LocalJobsDigest(h)
	}
	if w.IsPrimary() {
		// One that cannot be read counts as behind, which only skips some ids.
		disk.NextJobID, _ = store.SavedNextJobID()
	}
	if w.SeesCluster() && err == nil {
		disk.Ledger, errs[3] = o.ledger(store)
		disk.Settings, errs[4] = store.ReadSettings()
		disk.Scaling, errs[5] = store.ReadScaling()
		disk.History, disk.HistoryErr = store.ReadHistory()
		if _, asked := w.Intent.(pass.ShowHistory); asked {
			disk.Events.Value, disk.Events.Err = store.ReadEvents(disk.History.Latest)
		}
	}
	disk.Err = cmp.Or(errs[:]...)
	return disk
}

func (o *Observer) self(ctx context.Context, version string, inForce conffile.Parsed) (c conffile.Host, err error) {
	if last := o.last; last != nil && last.Disk.Controller.Address != "" && last.Packages.Version == version {
		return last.Disk.Controller.Host, nil
	}
	c.Unit, c.SlurmVersion = o.unit.Name(), version
	if c.Hostname, err = machine.Hostname(o.host); err != nil {
		return c, err
	}
	// A new address restarts every daemon, so the one in force stays for as long as the machine has it.
	address, err := o.address(ctx, pass.ComputeEndpoint, inForce.WorkingAddress(c.Hostname))
	if err != nil {
		return c, err
	}
	c.Address = address.String()
	if logins, _ := o.unit.Relations(ctx, pass.LoginEndpoint); len(logins) > 0 {
		// A space in which the machine has no address must not stop the cluster.
		login, _ := o.address(ctx, pass.LoginEndpoint, address)
		c.LoginAddress = cmp.Or(login, address).String()
	}
	return c, nil
}

func (o *Observer) address(ctx context.Context, endpoint string, like netip.Addr) (netip.Addr, error) {
	network, err := o.unit.Network(ctx, endpoint)
	return daemon.ChooseAddress(network, err, like)
}

func (o *Observer) keyFile(ctx context.Context, w *pass.World) (host.File, error) {
	owner, err := machine.SlurmUser(ctx, o.host)
	if err != nil {
		return host.File{}, err
	}
	return keys.AuthFile(w.Keys.Auth, w.Packages.Version, owner)
}

// ledger gives the zero ledger, which the planner rebuilds, for one that is missing or corrupt.
func (o *Observer) ledger(store state.Store) (pass.Ledger, error) {
	text, err := store.ReadLedger()
	if text == nil {
		return pass.Ledger{}, err
	}
	ledger, err := membership.DecodeLedger(text)
	if errors.Is(err, membership.ErrNewerLedger) {
		return pass.Ledger{}, fmt.Errorf("%w; refresh the charm to that release", err)
	} else if err != nil {
		o.unit.Log().Warn("rebuilding the ledger from Slurm", "cause", err)
	}
	return pass.Ledger{Ledger: ledger, OnDisk: text}, nil
}
