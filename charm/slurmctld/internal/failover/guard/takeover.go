package guard

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// awaitTakeover returns an error while a slurmctld that scontrol takeover has shut down must stay down. systemd starts
// it again within seconds, and as the first controller it would take control straight back. The standby needs time to
// take over, and then its unit needs time to put itself first in slurm.conf. Both waits are limited, since the request
// may have been a plain scontrol shutdown, and Juju may be down.
func (m Machine) awaitTakeover(shared state.Shared, rivals []state.Report, index int) error {
	shutdown, found := m.lastShutdown()
	if !found {
		return nil
	}
	waited := m.Host.Clock.Now().Sub(shutdown)
	timeout := shared.Published.Files.Timeout()
	for _, rival := range rivals {
		inControl := rival.Unit == shared.Control.Unit
		switch {
		case rival.Started.After(shutdown):
			// The rival started after the shutdown, so the request to take over was not sent to it.
		case !inControl && waited < timeout/2:
			return fmt.Errorf("it was shut down, and %s may be taking over", rival.Unit)
		case inControl && index == 0 && waited < 2*timeout:
			return fmt.Errorf("%s has taken over, and has yet to list this unit as its standby", rival.Unit)
		}
	}
	return nil
}

// lastShutdown returns when slurmctld last exited cleanly without being stopped by systemd.
func (m Machine) lastShutdown() (_ time.Time, found bool) {
	text, _ := m.Host.ReadFile(service.ShutdownPath)
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return time.Unix(seconds, 0), err == nil
}
