// A subordinate charm that requires mount_info, for the integration tests.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/mountinfo"
	"github.com/muster-hpc/muster/lib/juju"
)

// Nothing is cached, so each machine sees at once what another has written.
const service = `[Unit]
Before=remote-fs.target
Wants=remote-fs.target
[Service]
Type=forking
ExecStartPre=-mknod /dev/fuse c 10 229
ExecStartPre=mkdir -p %[2]s
ExecStart=bindfs -o attr_timeout=0,entry_timeout=0,negative_timeout=0 %[1]s %[2]s
ExecStopPost=-umount --lazy %[2]s
[Install]
WantedBy=multi-user.target
`

func main() { juju.Main(juju.ReconcileFunc(reconcile)) }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var config struct {
		Source string `juju:"source"`
	}
	relation, err := unit.Relation(ctx, "mount")
	if leaving, _ := unit.TearingDown(ctx); leaving || err != nil {
		return juju.Result{}, nil //nolint:nilerr // The mount stays.
	}
	var request mountinfo.Request
	bag, err := relation.AppData(ctx)
	if err := errors.Join(err, bag.Decode(&request), unit.Config(ctx, &config)); err != nil || request.Mountpoint == "" {
		return juju.Result{Status: juju.Waiting("waiting for a mount point")}, err
	}
	if err := mount(ctx, unit.Host(), config.Source, request.Mountpoint); err != nil {
		return juju.Result{}, err
	}
	return juju.Result{Status: juju.Active("mounted")}, relation.SetUnitData(ctx, mountinfo.State{Mounted: true})
}

// mount acts only once, so that a test can take the mount away.
func mount(ctx context.Context, h host.Host, source, mountpoint string) error {
	changed, err := h.WriteFile(host.File{Path: "/etc/systemd/system/storage.service", Data: fmt.Appendf(nil, service, source, mountpoint)})
	if changed {
		_, err = h.Run(ctx, host.Command{Name: "sh", Args: []string{"-ec",
			"apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 install bindfs fuse3; systemctl enable --now storage"}})
	}
	return err
}
